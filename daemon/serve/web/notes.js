// What every answer says about itself: its headline, gaps and warnings.
import { element } from "./dom.js";
import {
  counted,
  percent,
  processText,
  rate,
  rateUnit,
  shown,
  spanText,
  whole,
} from "./figures.js";

const MAX_GAPS_SHOWN = 3;

/** @type {Record<string, string>} */
const GAP_CAUSES = {
  not_scanned: "profd was held up, and saw no waits",
  not_running: "profd was not running, or was reloading",
  interrupted: "the machine was suspended, its clock jumped, or its disk failed",
  damaged: "the history is damaged",
};

/**
 * @typedef {import("./figures.js").Envelope} Envelope
 * @typedef {(warning: import("./figures.js").Warning) => import("./dom.js").Child} Advise
 */

/** @param {Envelope} reply */
function totals(reply) {
  const { quality } = reply;
  const user = Math.round((100 * quality.user_seconds) / reply.seconds);
  return [
    `${rate(reply.events ?? reply.seconds, reply)} ${rateUnit(reply)}` +
      (reply.kind === "cpu" && reply.seconds ? ` (user ${user}%, kernel ${100 - user}%)` : ""),
    counted(reply.samples, "sample"),
    quality.lost > 0 && `${whole(quality.lost)} lost`,
    quality.shown < 1 && `${percent(quality.shown)} of the time shown`,
  ];
}

/**
 * @param {Envelope} reply
 * @param {string} prefix
 * @param {boolean} hasTotals
 */
function headline(reply, prefix, hasTotals) {
  const { pid, comm = "", processes, hosts } = reply.subject;
  const who =
    (pid === undefined ? counted(processes, "process", "processes") : processText({ comm }, pid)) +
    (hosts === undefined ? "" : ` in ${counted(hosts, "host")}`);
  const parts =
    reply.quality.recorded_seconds || reply.samples
      ? [prefix + who, spanText(reply.window), ...(hasTotals ? totals(reply) : [])]
      : [`${prefix}Not recorded`, spanText(reply.window)];
  return element(
    "p",
    { class: "headline" },
    ...parts.map((part) => part && element("span", {}, part)),
  );
}

/**
 * @param {string} sort
 * @param {string} text
 * @param {import("./dom.js").Child} [remedy]
 */
export function note(sort, text, remedy) {
  return element("p", { class: "note" }, element("b", {}, `${sort}: `), shown(text), remedy);
}

/**
 * Advice that names profctl's options is left out. `advise` may offer a control in its place.
 * @param {import("./figures.js").Warning[]} warnings
 * @param {Advise} [advise]
 */
export function warningNotes(warnings, advise) {
  return warnings.map((one) => note("warning", one.fact ?? one.message, advise?.(one)));
}

/**
 * @param {Envelope} reply
 * @param {{advise?: Advise, hasTotals?: boolean}} [how]
 */
export function summary(reply, { advise, hasTotals = true } = {}) {
  const { gaps } = reply.quality;
  return [
    headline(reply, "", hasTotals),
    reply.base && headline(reply.base, "against ", hasTotals),
    ...gaps
      .slice(0, MAX_GAPS_SHOWN)
      .map((gap) =>
        note("gap", `${spanText(gap)}: ${GAP_CAUSES[gap.cause] ?? "nothing was recorded"}`),
      ),
    gaps.length > MAX_GAPS_SHOWN && note("gap", `and ${gaps.length - MAX_GAPS_SHOWN} more`),
    ...warningNotes(reply.warnings, advise),
  ];
}
