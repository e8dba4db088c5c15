// All that began or ended in the window, whether or not it did harm.
import { element, faint } from "./dom.js";
import { decimal, percent, processText, spanText } from "./figures.js";
import { findingLink } from "./incidents.js";
import { makePart } from "./part.js";
import { nothing, showMore } from "./tables.js";

/**
 * @typedef {{cause: string, base: number, value: number, changed: boolean}} HostFigure
 * @typedef {import("./incidents.js").Finding & {pid?: number, outside: HostFigure[]}} Change
 * @typedef {import("./figures.js").Envelope & {changes: Change[], total_rows: number,
 *   outside: HostFigure[], incidents: import("./incidents.js").Incident[],
 *   total_incidents: number}} WhyReply
 */

/** @param {HostFigure} figure */
function figureText({ cause, base, value }) {
  if (cause.endsWith("_pressure"))
    return `${cause.replace("_", " ")} ${percent(base)} → ${percent(value)}`;
  const unit = cause === "runqueue" ? "threads" : "cores";
  return `${cause} ${decimal(base)} → ${decimal(value)} ${unit}`;
}

/** @param {HostFigure[]} figures */
function hostChanges(figures) {
  const changed = figures.filter((figure) => figure.changed).map(figureText);
  return changed.length > 0 && faint(`On the whole host: ${changed.join(", ")}`);
}

/**
 * @param {Change[]} changes
 * @param {import("./scope.js").Scope} scope
 */
export function changeList(changes, scope) {
  const items = changes.map((change) =>
    element(
      "li",
      {},
      element(
        "div",
        {},
        findingLink(change, scope, `${processText(change, change.pid)}: `),
        element(
          "div",
          { class: "bar details" },
          faint(spanText(change)),
          hostChanges(change.outside),
        ),
      ),
    ),
  );
  return element("ol", { class: "findings" }, ...items);
}

/**
 * Why there is nothing to list.
 * @param {WhyReply} reply
 */
export function calmText({ warnings, quality }) {
  const codes = warnings.map(({ code }) => code);
  if (!quality.recorded_seconds) return "Nothing was recorded then.";
  if (codes.includes("no_samples")) return "Nothing that matches was seen then.";
  if (codes.includes("no_base")) return "That time is too short to compare with anything.";
  return codes.includes("nothing_before")
    ? "Nothing significant changed within that time."
    : "Nothing significant changed, in that time or since the time before it.";
}

export const changesPart = makePart({
  id: "changes",
  title: "What changed",
  method: "why",
  /** @param {WhyReply} reply */
  draw: (reply, scope) =>
    reply.changes.length
      ? [
          changeList(reply.changes, scope),
          showMore(reply.changes.length, reply.total_rows, "changes-rows"),
        ]
      : [nothing(calmText(reply)), hostChanges(reply.outside)],
});
