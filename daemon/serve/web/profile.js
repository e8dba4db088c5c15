// The flame graph of the window, and its table of functions.
import { complain } from "./alerts.js";
import { Refusal } from "./api.js";
import { element, faint } from "./dom.js";
import { Feed } from "./feed.js";
import { decimal, rate, rateUnit, shown } from "./figures.js";
import { FlamePanel } from "./flame-panel.js";
import { groupingOf } from "./groups.js";
import { makePart } from "./part.js";
import {
  functionLinks,
  nothing,
  openFunction,
  shareColumn,
  showMore,
  table,
  USUAL_ROWS,
} from "./tables.js";
import { spanKeys } from "./times.js";
import { currentView, go, without } from "./view.js";

/**
 * @typedef {import("./scope.js").Scope} Scope
 * @typedef {import("./tree.js").TreeReply} TreeReply
 * @typedef {import("./tables.js").Listing<any>} Listing
 * @typedef {{base_cores: number, cores: number, significant: boolean, displaced?: true}} Rates
 */

/** @type {Record<string, string>} */
const TITLES = { wall: "Where the threads were", memory: "Where new memory was first touched" };

const title = element("h2");
const empty = nothing("");
const drawing = element("div", { hidden: true });
const section = element(
  "section",
  { id: "flame", "aria-label": "Flame graph" },
  title,
  empty,
  drawing,
);
const panel = new FlamePanel(drawing, go, openFunction);
const coarseFeed = new Feed(section);
const detail = element("p", { class: "faint pending" }, "The narrowest boxes are on their way.");
const fullFeed = new Feed(detail, (problem) => {
  section.removeAttribute("aria-busy");
  // The coarse tree is drawn after all, since the graph on screen may be another window's.
  if (needsFullTree(currentView()) && !(problem instanceof Refusal))
    go(without(["search", "invert", "zoom"]));
  complain(problem);
});
section.append(detail);

/** @type {WeakMap<TreeReply, TreeReply>} the full tree that has followed a coarse one */
const fullTrees = new WeakMap();

/** @param {URLSearchParams} view */
function needsFullTree(view) {
  return view.has("search") || view.has("invert");
}

/**
 * The kind of profile, or "" for CPU time.
 * @param {URLSearchParams} view
 */
export function kindOf(view) {
  return view.has("tab") || view.get("kind") === "cpu" ? "" : (view.get("kind") ?? "");
}

/** @param {Scope} scope */
export function flameParams(scope) {
  const { params, view, base } = scope;
  return { ...params, kind: kindOf(view), by: groupingOf(scope), ...spanKeys("base-", base) };
}

/** Of the flame graph that is on screen, if one is. */
export function samplesInFlame() {
  return section.isConnected && !drawing.hidden ? panel.reply?.samples : undefined;
}

/**
 * @param {TreeReply} reply
 * @param {URLSearchParams} view
 */
function draw(reply, view) {
  const isEmpty = reply.nodes.caller.length < 2;
  title.textContent = TITLES[reply.kind] ?? "";
  empty.textContent =
    reply.kind === "memory"
      ? "Nothing here kept growing. profd samples memory only while a process does."
      : "There are no stacks to draw.";
  empty.hidden = !isEmpty;
  drawing.hidden = isEmpty;
  if (!isEmpty) panel.show(reply, view);
}

/**
 * A large tree comes without the boxes that are too narrow to see. Those are fetched for a zoom, a
 * search or the inverted graph. The last two would be wrong without them, and so wait.
 * @type {import("./part.js").Part}
 */
export const flamePart = {
  section,
  method: "tree",
  stop() {
    coarseFeed.stop();
    fullFeed.stop();
    drawing.hidden = empty.hidden = true;
  },
  show(scope, answered) {
    const { view } = scope,
      params = flameParams(scope);
    coarseFeed.load("tree", { ...params, coarse: 1 }, (/** @type {TreeReply} */ first) => {
      const reply = fullTrees.get(first) ?? first;
      answered(reply);
      const waits = needsFullTree(view);
      if (!(waits || view.has("zoom")) || !reply.frames.some(({ kind }) => kind === "narrow")) {
        fullFeed.stop();
        draw(reply, view);
        return;
      }
      if (waits) section.setAttribute("aria-busy", "true");
      else draw(reply, view);
      fullFeed.load("tree", params, (full) => {
        fullTrees.set(first, full);
        go({});
      });
    });
  },
};

/**
 * Wall time goes by its total, since all of a wait's self time is in the kernel's scheduler.
 * @param {URLSearchParams} view
 */
function sortOf(view) {
  return view.get("sort") ?? (kindOf(view) === "wall" ? "total" : "self");
}

/**
 * @param {string} measure
 * @param {URLSearchParams} view
 */
function sorting(measure, view) {
  return { isChosen: sortOf(view) === measure, choose: () => go({ sort: measure }) };
}

/**
 * @param {import("./names.js").Named[]} rows
 * @returns {import("./tables.js").Column<any>[]}
 */
function nameColumns(rows) {
  return [
    { title: "Function", cell: functionLinks(rows, "") },
    { title: "Object", style: "object", cell: (row) => shown(row.object) },
  ];
}

/** @param {Scope} scope */
function tableParams(scope) {
  const { view } = scope;
  return {
    ...flameParams(scope),
    by: "",
    sort: sortOf(view),
    limit: view.get("rows") ?? USUAL_ROWS,
  };
}

export const functionsPart = makePart({
  id: "functions",
  title: "Functions",
  method: "top",
  params: tableParams,
  /** @param {Listing} reply */
  draw(reply, { view }) {
    const amount = (/** @type {any} */ row) =>
      row[`${sortOf(view)}_events`] ?? row[`${sortOf(view)}_seconds`];
    if (!reply.rows.length) return [nothing("No function was sampled.")];
    return [
      table(
        [
          { ...shareColumn("Self", (row) => row.self_share), sorting: sorting("self", view) },
          { ...shareColumn("Total", (row) => row.total_share), sorting: sorting("total", view) },
          { title: rateUnit(reply), style: "number", cell: (row) => rate(amount(row), reply) },
          ...nameColumns(reply.rows),
        ],
        reply.rows,
      ),
      showMore(reply.rows.length, reply.total_rows, "rows"),
    ];
  },
});

/** @param {Rates} rates */
function changeOf({ base_cores: base, cores, significant, displaced }) {
  const amount = decimal(Math.abs(cores - base));
  const sign = cores === base || amount.startsWith("<") ? "" : cores > base ? "+" : "−";
  const style = !significant || displaced ? "faint" : cores > base ? "more" : "less";
  const mark = displaced ? "~" : significant ? "*" : "";
  return element("span", { class: style }, `${sign}${amount}${mark}`);
}

/**
 * @param {string} title
 * @param {URLSearchParams} view
 * @returns {import("./tables.js").Column<any>[]}
 */
function changeColumns(title, view) {
  const measure = title.toLowerCase();
  return [
    {
      title,
      style: "number",
      sorting: sorting(measure, view),
      cell: (row) => `${decimal(row[measure].base_cores)} → ${decimal(row[measure].cores)}`,
    },
    { title: "Change", style: "number", cell: (row) => changeOf(row[measure]) },
  ];
}

export const differencesPart = makePart({
  id: "differences",
  title: "Functions, against the base",
  method: "diff",
  params: tableParams,
  /** @param {Listing & {significant: boolean | null, displaced?: boolean}} reply */
  draw(reply, { view }) {
    if (reply.significant === null || !reply.rows.length)
      return [nothing("There is nothing to compare.")];
    return [
      faint(
        reply.significant
          ? `In ${rateUnit(reply)}. * marks changes that are larger than sampling noise.`
          : "Nothing significant changed: all of this is within sampling noise.",
        reply.displaced && " ~ marks what fell only because others rose.",
      ),
      table(
        [
          ...changeColumns("Self", view),
          ...changeColumns("Total", view),
          ...nameColumns(reply.rows),
        ],
        reply.rows,
      ),
      showMore(reply.rows.length, reply.total_rows, "rows"),
    ];
  },
});
