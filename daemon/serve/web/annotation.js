// A function's lines and instructions, with their shares of its time. Source text is not here: the
// daemon opens no source file.
import { button, choice, element } from "./dom.js";
import { counted, percent, shown } from "./figures.js";
import { note } from "./notes.js";
import { cell, heading, shareCell, table } from "./tables.js";
import { go } from "./view.js";

/**
 * @typedef {{seconds: number, events?: number, beneath_seconds?: number, beneath_events?: number}} Cost
 * @typedef {{function: string, file: string, line: number, copy?: number}} Position
 * @typedef {Cost & Position & {instructions: number[], inlined: Line[]}} Line
 * @typedef {Cost & {address: string, text: string, file: string, line: number, inlined: Position[],
 *   symbol?: string, target_name?: string, callee?: string, likely_cost?: {what: string, address: string}}} Instruction
 * @typedef {import("./figures.js").Envelope & {function: any, instructions: Instruction[], lines: Line[]}} Annotation
 */

/** @param {Cost} cost */
const isCostly = (cost) =>
  Boolean(cost.events || cost.seconds || cost.beneath_events || cost.beneath_seconds);

/** @param {{file: string, line: number}} position */
const placeOf = ({ file, line }) => (line ? `${file.split("/").pop()}:${line}` : "no line");

/**
 * @param {Annotation} reply
 * @param {Cost | null} cost
 * @param {string} text
 * @param {string} [style]
 */
function costRow(reply, cost, text, style) {
  const total = reply.function.total_events ?? reply.function.total_seconds;
  const amounts = [cost?.events ?? cost?.seconds, cost?.beneath_events ?? cost?.beneath_seconds];
  return element(
    "tr",
    { class: style },
    ...amounts.map((amount) => (amount ? shareCell(amount / total) : cell("number"))),
    element("td", { class: "code", title: shown(text.trim()) }, shown(text)),
  );
}

/** @param {Instruction} instruction */
function instructionText({ address, text, target_name: target, callee, likely_cost: likely }) {
  return (
    `${address}  ${text}${target ? ` <${target}>` : callee ? `  # mostly into ${callee}` : ""}` +
    (likely ? `  # likely the cost of the ${likely.what} at ${likely.address}` : "")
  );
}

/**
 * The lines that have any time, with inlined code under its call.
 * @param {Annotation} reply
 * @param {Line[]} lines
 * @param {string} indent
 * @returns {HTMLElement[]}
 */
function sourceRows(reply, lines, indent) {
  return lines.filter(isCostly).flatMap((line) => [
    costRow(
      reply,
      line,
      `${indent}${placeOf(line)}${indent ? `  in ${line.function} #${line.copy}` : ""}`,
      "place",
    ),
    ...line.instructions
      .map((index) => reply.instructions[index])
      .filter(isCostly)
      .map((instruction) =>
        costRow(reply, instruction, `${indent}    ${instructionText(instruction)}`),
      ),
    ...sourceRows(reply, line.inlined, `${indent}    `),
  ]);
}

/** @param {Annotation} reply */
function assemblyRows(reply) {
  const own = (/** @type {Cost} */ cost) => cost.events ?? cost.seconds;
  const most = reply.instructions.reduce((most, one) => Math.max(most, own(one)), 0);
  let before = "no line";
  return reply.instructions.flatMap((instruction) => {
    const place =
      instruction.inlined.map((call) => `${placeOf(call)} in ${call.function}`).join(", at ") ||
      placeOf(instruction);
    const titles = [instruction.symbol && `${instruction.symbol}:`, place !== before && place];
    before = place;
    return [
      ...titles.map((title) => title && costRow(reply, null, title, "place")),
      costRow(
        reply,
        instruction,
        `    ${instructionText(instruction)}`,
        most && own(instruction) === most ? "hottest" : undefined,
      ),
    ];
  });
}

/**
 * @param {URLSearchParams} view
 * @param {import("./dom.js").Child[]} controls
 */
export function annotationBar(view, ...controls) {
  return element(
    "div",
    { class: "bar" },
    element("h2", {}, shown(view.get("function") ?? "")),
    element("span", { class: "far" }),
    ...controls,
    button("Close", () => go({ function: "", object: "" })),
  );
}

/**
 * @param {Annotation} reply
 * @param {URLSearchParams} view
 */
export function annotation(reply, view) {
  const subject = reply.function,
    warnings = reply.warnings.map(({ message }) => note("warning", message));
  if (!subject) return [annotationBar(view), ...warnings];

  const byLine = reply.lines.length > 0 && !view.has("asm");
  return [
    annotationBar(
      view,
      reply.lines.length > 0 &&
        choice(
          "Order",
          [
            ["", "Hot lines"],
            ["1", "Assembly"],
          ],
          byLine ? "" : "1",
          (asm) => go({ asm }, { replace: true }),
        ),
      choice(
        "Syntax",
        [
          ["", "AT&T"],
          ["intel", "Intel"],
        ],
        view.get("syntax") ?? "",
        (syntax) => go({ syntax }, { replace: true }),
      ),
    ),
    element(
      "p",
      {},
      `${percent(subject.self_share)} self, ${percent(subject.total_share)} total ` +
        `(${counted(subject.total_samples, "sample")}); the shares below are of this total`,
    ),
    element(
      "p",
      { class: "faint" },
      shown(
        `${subject.path} · build id ${subject.build_id ?? "none"} · debug info: ${subject.debug_file ?? subject.debug_info}`,
      ),
    ),
    ...warnings,
    table(
      [heading("number", "Self"), heading("number", "Beneath"), heading("", "")],
      byLine ? sourceRows(reply, reply.lines, "") : assemblyRows(reply),
    ),
  ];
}
