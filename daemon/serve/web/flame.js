// Draws a tree's boxes from the top down, and follows the pointer and the keys. Only the rows in
// sight are painted, and only boxes that are wide enough to be seen are opened.
import { Surface } from "./canvas.js";
import { changeColor, kindColor, themeValue } from "./colors.js";
import { element } from "./dom.js";
import { shown } from "./figures.js";
import { hashOf } from "./tree.js";

/**
 * @typedef {import("./tree.js").Box} Box
 * @typedef {{box: Box, x: number, width: number}} Place
 * @typedef {object} FlameEvents
 * @property {(box: Box) => void} zoom
 * @property {(box: Box) => void} point
 * @property {(box: Box) => void} open
 */

const ROW = 19;
const NARROWEST_BOX = 0.6;

export class Flame {
  /** @type {{tree: import("./tree.js").Tree, zoomed: Box, matches: boolean[] | null} | undefined} */
  #scene;
  /** @type {Place[][]} */
  #rows = [];
  #laidOutWidth = 0;
  /** @type {Box | undefined} */
  #pointed;

  /** @param {FlameEvents} events */
  constructor(events) {
    this.events = events;
    this.surface = new Surface(
      "Flame graph. Arrow keys move, Enter zooms in, and Escape zooms out.",
      (pen, width, height) => this.#draw(pen, width, height),
    );
    this.spacer = element("div", {}, this.surface.canvas);
    this.element = element("div", { class: "scroller", tabindex: "-1" }, this.spacer);
    this.element.addEventListener("scroll", () => this.surface.redraw());
    new ResizeObserver(() => this.surface.redraw()).observe(this.element);
    this.#listen();
  }

  /**
   * @param {import("./tree.js").Tree} tree
   * @param {Box} zoomed
   * @param {boolean[] | null} matches by frame
   */
  show(tree, zoomed, matches) {
    if (zoomed !== this.#scene?.zoomed) {
      this.#laidOutWidth = 0;
      this.#point(zoomed);
    }
    this.#scene = { tree, zoomed, matches };
    this.surface.redraw();
  }

  #listen() {
    const { canvas } = this.surface;
    canvas.addEventListener("pointermove", (event) =>
      this.#point(this.#boxAt(event) ?? this.#scene?.zoomed),
    );
    canvas.addEventListener("pointerleave", () => this.#point(this.#scene?.zoomed));
    canvas.addEventListener("click", (event) => {
      const box = this.#boxAt(event);
      if (box) this.events.zoom(box);
    });
    this.surface.onKeys({
      ArrowUp: () => this.#step(this.#pointed?.parent),
      ArrowDown: () => this.#step(this.#widestBelow()),
      ArrowLeft: () => this.#step(this.#beside(-1)),
      ArrowRight: () => this.#step(this.#beside(1)),
      Enter: () => this.#pointed && this.events.zoom(this.#pointed),
      Escape: () => this.#scene && this.events.zoom(this.#scene.zoomed.lineage[0]),
      a: () => this.#pointed && this.events.open(this.#pointed),
    });
  }

  /** @param {Box | undefined} box */
  #point(box) {
    if (!box || box === this.#pointed) return;
    this.#pointed = box;
    this.events.point(box);
    this.surface.redraw();
  }

  /** @param {Box | null | undefined} box */
  #step(box) {
    if (!box) return;
    this.#point(box);
    this.#reveal(box.depth, 1);
  }

  /**
   * @param {number} depth
   * @param {number} rows that should be in sight, from there down
   */
  #reveal(depth, rows) {
    const { scrollTop, clientHeight } = this.element;
    this.element.scrollTop = Math.min(
      depth * ROW,
      Math.max(scrollTop, (depth + rows) * ROW - clientHeight),
    );
  }

  #widestBelow() {
    const below = this.#rows[(this.#pointed?.depth ?? 0) + 1] ?? [];
    return below
      .filter(({ box }) => box.parent === this.#pointed)
      .sort((a, b) => b.width - a.width)[0]?.box;
  }

  /** @param {number} direction */
  #beside(direction) {
    const row = this.#rows[this.#pointed?.depth ?? 0] ?? [];
    return row[row.findIndex(({ box }) => box === this.#pointed) + direction]?.box;
  }

  /** @param {MouseEvent} event */
  #boxAt({ offsetX, offsetY }) {
    const row = this.#rows[Math.floor((offsetY + this.element.scrollTop) / ROW)];
    return row?.find(({ x, width }) => x <= offsetX && offsetX < x + width)?.box;
  }

  /**
   * @param {Box} zoomed
   * @param {number} width
   */
  #layOut(zoomed, width) {
    this.#rows = zoomed.lineage.map((box) => [{ box, x: 0, width }]);
    for (let row = this.#rows[zoomed.depth]; row.length;) {
      /** @type {Place[]} */
      const below = [];
      for (const place of row) {
        let { x } = place;
        for (const box of place.box.children) {
          const boxWidth = (box.size / zoomed.size) * width;
          if (boxWidth >= NARROWEST_BOX) below.push({ box, x, width: boxWidth });
          x += boxWidth;
        }
      }
      if (below.length) this.#rows.push(below);
      row = below;
    }
    this.#laidOutWidth = width;
    this.spacer.style.height = `${this.#rows.length * ROW}px`;
    this.#reveal(zoomed.depth, 12);
  }

  /**
   * @param {CanvasRenderingContext2D} pen
   * @param {number} width
   * @param {number} height
   */
  #draw(pen, width, height) {
    if (!this.#scene || !width) return;
    const { tree, zoomed, matches } = this.#scene;
    if (width !== this.#laidOutWidth) this.#layOut(zoomed, width);
    this.surface.canvas.style.height = `${Math.min(this.element.clientHeight, this.#rows.length * ROW)}px`;

    const top = this.element.scrollTop,
      ink = themeValue("ink");
    pen.font = `12px ${themeValue("mono")}`;
    pen.strokeStyle = ink;
    const letterWidth = pen.measureText("m").width;

    for (const row of this.#rows.slice(Math.floor(top / ROW), Math.ceil((top + height) / ROW))) {
      for (const { box, x, width: boxWidth } of row) {
        const frame = tree.frames[box.frame],
          y = box.depth * ROW - top;
        const letters = Math.floor((boxWidth - 6) / letterWidth);

        pen.globalAlpha = matches
          ? matches[box.frame]
            ? 1
            : 0.25
          : box.depth < zoomed.depth
            ? 0.55
            : 1;
        pen.fillStyle = tree.compares
          ? changeColor(tree.change(box))
          : kindColor(frame.kind, hashOf(frame.function));
        pen.fillRect(x, y, boxWidth > 3 ? boxWidth - 1 : boxWidth, ROW - 1);
        if (letters >= 3) {
          const name = shown(frame.function.slice(0, letters + 1));
          pen.globalAlpha = Math.max(pen.globalAlpha, 0.55);
          pen.fillStyle = ink;
          pen.fillText(
            name.length > letters ? `${name.slice(0, letters - 1)}…` : name,
            x + 3,
            y + ROW - 6,
            boxWidth - 6,
          );
        }
        pen.globalAlpha = 1;
        if (box === this.#pointed && box.parent)
          pen.strokeRect(x + 0.5, y + 0.5, Math.max(boxWidth - 2, 1), ROW - 2);
      }
    }
  }
}
