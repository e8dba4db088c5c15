// A canvas that stays sharp, and draws once a frame at most.
import { element } from "./dom.js";

export class Surface {
  #isDue = false;

  /**
   * @param {string} label
   * @param {(pen: CanvasRenderingContext2D, width: number, height: number) => void} draw
   */
  constructor(label, draw) {
    this.canvas = element("canvas", { tabindex: "0", role: "application", "aria-label": label });
    this.draw = draw;
    new ResizeObserver(() => this.redraw()).observe(this.canvas);
    addEventListener("theme", () => this.redraw());
  }

  redraw() {
    if (this.#isDue) return;
    this.#isDue = true;
    requestAnimationFrame(() => {
      const { canvas } = this,
        { clientWidth, clientHeight } = canvas;
      const pen = /** @type {CanvasRenderingContext2D} */ (canvas.getContext("2d"));
      this.#isDue = false;
      canvas.width = clientWidth * devicePixelRatio;
      canvas.height = clientHeight * devicePixelRatio;
      pen.scale(devicePixelRatio, devicePixelRatio);
      this.draw(pen, clientWidth, clientHeight);
    });
  }

  /**
   * @param {Record<string, (event: KeyboardEvent) => void>} actions by the key's name
   */
  onKeys(actions) {
    this.canvas.addEventListener("keydown", (event) => {
      if (event.ctrlKey || event.metaKey || event.altKey || !Object.hasOwn(actions, event.key))
        return;
      event.preventDefault();
      actions[event.key](event);
      this.redraw();
    });
  }
}
