// CPU and waits over time. Dragging across it, or the arrow keys, choose a window.
import { Surface } from "./canvas.js";
import { themeValue } from "./colors.js";
import { element, legendEntries } from "./dom.js";
import { clock, day, decimal, shown, spanText } from "./figures.js";

/**
 * @typedef {{since: number, until: number}} Span
 * @typedef {"cores" | "waiting" | "runqueue"} Level
 * @typedef {Span & Record<Level, number | null>} Point
 * @typedef {{points: Point[], step_seconds: number, restarts: number[],
 *   marks: {at: number, text: string}[], quality: {gaps: Span[]}}} TimelineReply
 * @typedef {{reply: TimelineReply, range: Span, window?: Span, base?: Span}} Scene
 */

const AXIS_HEIGHT = 18;
const SCALE_WIDTH = 80;
const TICK_SPACING = 110;
const TICK_SECONDS = [
  1, 5, 10, 30, 60, 120, 300, 600, 1800, 3600, 7200, 21600, 43200, 86400, 172800, 604800,
];

/** @type {{unit: string, part: number, levels: [Level, string][]}[]} */
const LANES = [
  { unit: "cores", part: 0.6, levels: [["cores", "cpu"]] },
  {
    unit: "threads",
    part: 0.4,
    levels: [
      ["waiting", "waiting"],
      ["runqueue", "runqueue"],
    ],
  },
];

export class Timeline {
  /** @type {Scene | undefined} */
  #scene;
  /** @type {number | undefined} where the choice that is under way began */
  #anchor;
  /** @type {number | undefined} */
  #cursor;

  /**
   * @param {HTMLElement} parent
   * @param {(span: Span | undefined) => void} choose
   */
  constructor(parent, choose) {
    this.choose = choose;
    this.surface = new Surface(
      "Timeline. Arrow keys move, Shift extends, Enter chooses the window, and Escape clears it.",
      (pen, width, height) => this.#draw(pen, width, height),
    );
    this.controls = element("span", { class: "bar" });
    this.readout = element("span", { class: "faint readout", role: "status" });
    const legend = legendEntries([
      ["CPU", "var(--cpu)"],
      ["waiting, not idle", "var(--waiting)"],
      ["run queue", "var(--runqueue)"],
    ]);
    parent.append(
      element(
        "div",
        { class: "bar" },
        this.controls,
        this.readout,
        element("span", { class: "legend far" }, ...legend),
      ),
      this.surface.canvas,
    );
    this.#listen();
  }

  /** @param {Scene} scene */
  show(scene) {
    this.#scene = scene;
    // An answer may come in the middle of a drag.
    this.#moveTo(this.#anchor === undefined ? undefined : this.#cursor);
  }

  #listen() {
    const { canvas } = this.surface;
    const timeAt = (/** @type {PointerEvent} */ { offsetX }) => {
      const { since, until } = this.#scene?.range ?? { since: 0, until: 0 };
      return since + Math.max(0, Math.min(1, offsetX / canvas.clientWidth)) * (until - since);
    };
    canvas.addEventListener("pointerdown", (event) => {
      if (event.button !== 0) return;
      canvas.setPointerCapture(event.pointerId);
      this.#anchor = this.#cursor = timeAt(event);
    });
    canvas.addEventListener("pointermove", (event) => this.#moveTo(timeAt(event)));
    canvas.addEventListener("pointerup", () => this.#anchor !== undefined && this.#finish());
    canvas.addEventListener("pointerleave", () => this.#moveTo((this.#anchor = undefined)));

    const step = (/** @type {number} */ direction, /** @type {KeyboardEvent} */ event) => {
      if (!this.#scene) return;
      const { range, window, reply } = this.#scene;
      const from = this.#cursor ?? (window ?? range).until - reply.step_seconds / 2;
      this.#anchor = event.shiftKey ? (this.#anchor ?? from) : undefined;
      this.#moveTo(
        Math.max(range.since, Math.min(range.until, from + direction * reply.step_seconds)),
      );
    };
    this.surface.onKeys({
      ArrowLeft: (event) => step(-1, event),
      ArrowRight: (event) => step(1, event),
      Enter: () => this.#finish(),
      Escape: () => this.choose((this.#anchor = undefined)),
    });
  }

  /** The whole steps from the anchor to the cursor. */
  #pending() {
    if (!this.#scene || this.#cursor === undefined) return undefined;
    const ends = [this.#anchor ?? this.#cursor, this.#cursor],
      step = this.#scene.reply.step_seconds;
    return {
      since: Math.floor(Math.min(...ends) / step) * step,
      until: (Math.floor(Math.max(...ends) / step) + 1) * step,
    };
  }

  #finish() {
    const span = this.#pending();
    this.#anchor = undefined;
    if (span) this.choose(span);
  }

  /** @param {number | undefined} time */
  #moveTo(time) {
    this.#cursor = time;
    const span = this.#pending();
    this.readout.textContent = span ? this.#describe(span) : "Drag to choose a window";
    this.surface.redraw();
  }

  /** @param {Span} span */
  #describe(span) {
    const { points = [], marks = [] } = this.#scene?.reply ?? {};
    const inside = points.filter((point) => point.since < span.until && point.until > span.since);
    const mean = (/** @type {Level} */ level) => {
      const known = inside.filter((point) => point[level] !== null);
      return known.length
        ? decimal(known.reduce((sum, point) => sum + Number(point[level]), 0) / known.length)
        : "?";
    };
    return [
      spanText(span),
      inside.length
        ? `${mean("cores")} cores · ${mean("waiting")} waiting · ${mean("runqueue")} in the run queue`
        : "not recorded",
      ...marks
        .filter(({ at }) => span.since <= at && at < span.until)
        .map(({ text }) => shown(text)),
    ].join(" · ");
  }

  /**
   * @param {CanvasRenderingContext2D} pen
   * @param {number} width
   * @param {number} height
   */
  #draw(pen, width, height) {
    if (!this.#scene) return;
    const { reply, range, window, base } = this.#scene,
      floor = height - AXIS_HEIGHT;
    const xOf = (/** @type {number} */ time) =>
      Math.round(((time - range.since) / (range.until - range.since)) * width);

    pen.font = "11px system-ui, sans-serif";
    let top = 0;
    const scales = LANES.map((lane) => ({
      y: top + 12,
      text: drawLane(pen, lane, reply.points, xOf, top, (top += lane.part * floor)),
    }));
    drawGaps(pen, reply, xOf, width, floor);
    pen.fillStyle = themeValue("faint");
    for (const { y, text } of scales) pen.fillText(text, 2, y);
    drawAxis(pen, range, xOf, width, floor);
    for (const { at, text } of [
      ...reply.restarts.map((at) => ({ at, text: "restart" })),
      ...reply.marks,
    ]) {
      pen.fillStyle = themeValue("ink");
      pen.fillRect(xOf(at), 0, 1, floor);
      pen.fillText(shown(text).slice(0, 30), xOf(at) + 4, 12);
    }
    if (base) drawSpan(pen, xOf(base.since), xOf(base.until), floor, "faint", "base");
    if (window)
      drawSpan(pen, xOf(window.since), xOf(window.until), floor, "accent", base ? "window" : "");
    const pending = this.#pending();
    if (pending) drawSpan(pen, xOf(pending.since), xOf(pending.until), floor, "faint", "");
  }
}

/**
 * Hatches what was not recorded, even inside a step, so that it passes for neither idleness nor work.
 * @param {CanvasRenderingContext2D} pen
 * @param {TimelineReply} reply
 * @param {(time: number) => number} xOf
 * @param {number} width
 * @param {number} floor
 */
function drawGaps(pen, { points, quality }, xOf, width, floor) {
  const missing = new Path2D(),
    hatching = new Path2D();
  const miss = (/** @type {number} */ from, /** @type {number} */ to) =>
    from < to && missing.rect(from, 0, to - from, floor);
  let drawn = 0;
  for (const { since, until } of points) {
    miss(drawn, xOf(since));
    drawn = Math.max(drawn, xOf(until));
  }
  miss(drawn, width);
  for (const { since, until } of quality.gaps) miss(xOf(since), xOf(until));
  for (let x = -floor; x < width; x += 8) {
    hatching.moveTo(x, floor);
    hatching.lineTo(x + floor, 0);
  }
  pen.save();
  pen.clip(missing);
  pen.clearRect(0, 0, width, floor);
  pen.globalAlpha = 0.4;
  pen.strokeStyle = themeValue("faint");
  pen.stroke(hatching);
  pen.restore();
}

/**
 * @param {CanvasRenderingContext2D} pen
 * @param {typeof LANES[0]} lane
 * @param {Point[]} points
 * @param {(time: number) => number} xOf
 * @param {number} top
 * @param {number} bottom
 * @returns {string} what its full height stands for
 */
function drawLane(pen, { unit, levels }, points, xOf, top, bottom) {
  // One sample in a step's first moment must not set the scale, nor noise fill an empty lane.
  const sums = points
    .filter(({ since, until }) => until - since > 0.5)
    .map((point) => levels.reduce((sum, [level]) => sum + Number(point[level]), 0));
  const peak = Math.max(0.1, ...sums),
    ceiling = top + 15;
  const colors = levels.map(([, color]) => themeValue(color));

  for (const point of points) {
    const x = xOf(point.since),
      width = xOf(point.until) - x;
    let y = bottom;
    levels.forEach(([level], index) => {
      const height = Math.min((Number(point[level]) / peak) * (bottom - ceiling), y - ceiling);
      pen.fillStyle = colors[index];
      pen.fillRect(x, (y -= height), width > 4 ? width - 1 : width, height);
    });
  }
  pen.fillStyle = themeValue("line");
  pen.fillRect(0, Math.floor(bottom), pen.canvas.width, 1);
  return `${decimal(peak)} ${unit}`;
}

/**
 * @param {CanvasRenderingContext2D} pen
 * @param {Span} range
 * @param {(time: number) => number} xOf
 * @param {number} width
 * @param {number} floor
 */
function drawAxis(pen, { since, until }, xOf, width, floor) {
  const least = ((until - since) * TICK_SPACING) / width;
  const step = TICK_SECONDS.find((seconds) => seconds >= least) ?? Math.ceil(least / 86400) * 86400;
  const zone = new Date(until * 1000).getTimezoneOffset() * 60;

  pen.fillStyle = themeValue("faint");
  for (let time = Math.ceil((since - zone) / step) * step + zone; time < until; time += step) {
    const x = xOf(time),
      label = (time - zone) % 86400 ? clock(time).slice(0, step < 60 ? 8 : 5) : day(time);
    pen.fillRect(x, floor, 1, 6);
    if (x + 4 + pen.measureText(label).width <= width) pen.fillText(label, x + 4, floor + 14);
  }
}

/**
 * @param {CanvasRenderingContext2D} pen
 * @param {number} left
 * @param {number} right
 * @param {number} floor
 * @param {string} color
 * @param {string} label
 */
function drawSpan(pen, left, right, floor, color, label) {
  pen.fillStyle = pen.strokeStyle = themeValue(color);
  pen.globalAlpha = 0.16;
  pen.fillRect(left, 0, right - left, floor);
  pen.globalAlpha = 1;
  pen.strokeRect(left + 0.5, 0.5, Math.max(right - left - 1, 1), floor);
  const x = right - pen.measureText(label).width - 5;
  if (x > SCALE_WIDTH) pen.fillText(label, x, LANES[0].part * floor + 12);
}
