// The controls that choose the range, the window and its base.
import { ask } from "./api.js";
import { button, choice, element } from "./dom.js";
import { clock, day, shown } from "./figures.js";
import { go } from "./view.js";

/** @typedef {import("./timeline.js").Span} Span */

/** @type {Record<string, number>} */
export const RANGE_SECONDS = {
  "5m": 300,
  "30m": 1800,
  "2h": 7200,
  "12h": 43200,
  "1d": 86400,
  "7d": 604800,
  "30d": 2592000,
};
export const USUAL_RANGE = "30m";

/** What the page passes on from its URL to every question. Only some have a control. */
export const SELECTORS = (
  "pid children comm thread user cgroup unit container " +
  "through mode kind whole fleet host label"
).split(" ");

const FILE_ENDINGS = {
  html: "html",
  svg: "svg",
  pprof: "pprof",
  speedscope: "speedscope.json",
  folded: "folded",
};

/**
 * @param {string} prefix of the view's keys
 * @param {Span} [span]
 */
export function spanKeys(prefix, span) {
  return { [`${prefix}since`]: span?.since, [`${prefix}until`]: span?.until };
}

/**
 * @param {Span} range
 * @param {keyof Span} end
 */
function timeInput(range, end) {
  const input = element("input", {
    type: "datetime-local",
    step: "1",
    "aria-label": end === "since" ? "From" : "To",
  });
  input.value = `${day(range[end])}T${clock(range[end])}`;
  const apply = () => {
    const changed = { ...range, [end]: Date.parse(input.value) / 1000 };
    if (changed[end] !== range[end] && changed.since < changed.until) {
      go({ range: "", ...spanKeys("range-", changed), ...spanKeys("") });
    }
  };
  input.addEventListener("blur", () => setTimeout(apply));
  input.addEventListener("keydown", (event) => event.key === "Enter" && input.blur());
  return input;
}

/**
 * @param {import("./api.js").Params} params
 * @param {(problem: Error) => void} complain
 */
function exportMenu(params, complain) {
  const menu = element(
    "select",
    { "aria-label": "Export" },
    element("option", { value: "" }, "Export…"),
    ...Object.entries(FILE_ENDINGS).map(([format, ending]) =>
      element("option", { value: ending }, format),
    ),
  );
  menu.addEventListener("change", () => {
    const output = `profile.${menu.value}`;
    menu.value = "";
    ask("export", { ...params, output }).then(({ base64 }) => {
      const href = URL.createObjectURL(
        new Blob([Uint8Array.from(atob(base64), (byte) => byte.charCodeAt(0))]),
      );
      element("a", { href, download: output }).click();
      URL.revokeObjectURL(href);
    }, complain);
  });
  return menu;
}

/**
 * @param {URLSearchParams} view
 * @param {Span} range
 * @param {import("./api.js").Params} params of the window
 * @param {{refresh: () => void, complain: (problem: Error) => void}} page
 */
export function toolbar(view, range, params, { refresh, complain }) {
  const chosenRange = view.has("range-since") ? "" : (view.get("range") ?? USUAL_RANGE);
  const filters = SELECTORS.filter((key) => key !== "kind" && view.has(key));
  return [
    choice(
      "Range",
      Object.keys(RANGE_SECONDS).map((name) => [name, name]),
      chosenRange,
      (name) => go({ range: name, ...spanKeys("range-"), ...spanKeys(""), ...spanKeys("base-") }),
    ),
    timeInput(range, "since"),
    timeInput(range, "until"),
    button("Refresh", refresh),
    choice(
      "Kind of time",
      [
        ["", "CPU"],
        ["wall", "Wall"],
      ],
      view.get("kind") ?? "",
      (kind) => go({ kind, zoom: "" }),
    ),
    ...filters.map((key) =>
      button(`${key} ${shown(view.getAll(key).join(", "))} ×`, () => go({ [key]: "" }), {
        "aria-pressed": "true",
        title: "Remove this filter",
      }),
    ),
    element("span", { class: "far" }),
    exportMenu(params, complain),
  ];
}

/**
 * @param {URLSearchParams} view
 * @param {Span | undefined} window
 * @param {Span} range
 */
export function timelineControls(view, window, range) {
  const compares = view.has("base-since");
  // With no window chosen, the second half of the range is compared with the first.
  const now = window ?? { since: Math.round((range.since + range.until) / 2), until: range.until };
  const before = { since: 2 * now.since - now.until, until: now.since };
  return [
    button(
      "Compare",
      () =>
        go(
          compares
            ? { ...spanKeys("base-"), drag: "" }
            : { ...spanKeys("", now), ...spanKeys("base-", before) },
        ),
      { "aria-pressed": String(compares) },
    ),
    compares &&
      choice(
        "Dragging chooses",
        [
          ["", "Drag: window"],
          ["base", "Drag: base"],
        ],
        view.get("drag") ?? "",
        (drag) => go({ drag }, { replace: true }),
      ),
    button(
      "Zoom to window",
      () => go({ range: "", ...spanKeys("range-", window), ...spanKeys("") }),
      { disabled: !window },
    ),
    button("Clear", () => go({ ...spanKeys(""), ...spanKeys("base-"), drag: "" }), {
      disabled: !window,
    }),
  ];
}
