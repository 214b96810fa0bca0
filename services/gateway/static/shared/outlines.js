// Many objects at once, each outlined in its category's colour. They are painted pixel by pixel into
// one layer, since a canvas takes ten times as long over as many small rectangles.

import { MASK_STYLE, Silhouette, thicknessOf } from "./overlay.js";

/**
 * @typedef {object} Outlined
 * @property {import("./mask.js").Mask} mask
 * @property {number} index its category's place in the list, which gives its colour and its number
 * @property {string} [name] its category, if it is to be labelled
 */

// Light, so that they stand out from the dark line behind them, and dark text can be read on them.
const COLOURS = ["#5cf2ff", "#ffb000", "#ff8ad8", "#9dff6b", "#fff35c", "#b9a4ff", "#ff8a70", "#38d9a9", "#8ab8ff", "#e6d3b3"];
const TINT = 40;
const FRAME_MS = 12;
const AT_REST_MS = 80;

export const colourOf = (index) => COLOURS[index % COLOURS.length];

/** A colour as one of an ImageData's 32-bit pixels. */
function packed(colour, alpha = 255) {
  const bytes = [1, 3, 5].map((at) => Number.parseInt(colour.slice(at, at + 2), 16));
  return new Uint32Array(Uint8Array.of(...bytes, alpha).buffer)[0];
}

/** Pixels that lie on their side, so that a run down a column is one stretch of memory. */
class Columns {
  colour = 0;

  constructor({ width, height }) {
    this.width = width;
    this.height = height;
    this.image = new ImageData(height, width);
    this.pixels = new Uint32Array(this.image.data.buffer);
  }

  fillRect(x, y, width, height) {
    const [top, bottom, right] = [Math.max(0, y), Math.min(this.height, y + height), Math.min(this.width, x + width)];
    for (let column = Math.max(0, x); column < right; column++) {
      for (let at = column * this.height + top, end = at + bottom - top; at < end; at++) this.pixels[at] = this.colour;
    }
  }
}

function drawNumber(context, index, middle, baseline) {
  const text = String(index + 1);
  const left = middle - context.measureText(text).width / 2;
  context.fillStyle = MASK_STYLE.halo;
  for (const shift of [-1, 1]) context.fillText(text, left + shift, baseline + shift);
  context.fillStyle = colourOf(index);
  context.fillText(text, left, baseline);
}

/** An object's category: its name if there is room, or else its number. A label never hides much, so specks have none. */
export function drawLabel(context, /** @type {Outlined} */ { mask, index, name }, view, isInFull = false) {
  const [x, y, width, height] = mask.box.map((length) => length * view.scale);
  const [middle, top] = [view.x + x + width / 2, view.y + y];
  if (middle < -width || middle > context.canvas.width + width || top < -height || top > context.canvas.height) return;
  const size = 10 * devicePixelRatio;
  if (!isInFull && Math.max(width, height) < 2.5 * size) {
    if (Math.min(width, height) >= size) drawNumber(context, index, middle, top + height / 2 + size / 3);
    return;
  }
  const text = isInFull || name.length * size * 0.6 < width ? name : String(index + 1);
  const room = context.measureText(text).width + size / 2;
  context.fillStyle = colourOf(index);
  context.fillRect(middle - room / 2, top - size, room, 1.2 * size);
  context.fillStyle = MASK_STYLE.halo;
  context.fillText(text, middle - room / 2 + size / 4, top - size / 20);
}

export function setLabelFont(context) {
  context.font = `600 ${10 * devicePixelRatio}px system-ui, sans-serif`;
}

export class Outlines {
  #layer = document.createElement("canvas");
  #onSide = document.createElement("canvas");
  /** @type {Columns} */
  #columns;
  #painted = { objects: null, view: null, ms: 0 };
  #timer = 0;

  /**
   * With `redraw`, a layer that is slow to paint is only stretched while the view moves, and
   * `redraw()` is called when it has come to rest.
   * @param {() => void} [redraw]
   */
  constructor(redraw) {
    this.redraw = redraw;
  }

  /** The layer is painted again only for another list or view. @param {Outlined[]} objects */
  draw(context, objects, view) {
    const { width, height } = context.canvas;
    const isSame = objects === this.#painted.objects && width === this.#layer.width && height === this.#layer.height;
    clearTimeout(this.#timer);
    if (isSame && view !== this.#painted.view && this.redraw && this.#painted.ms > FRAME_MS) {
      this.#timer = setTimeout(() => {
        this.#painted.objects = null;
        this.redraw();
      }, AT_REST_MS);
    } else if (!isSame || view !== this.#painted.view) {
      const start = performance.now();
      this.#paint(context.canvas, objects, view);
      this.#painted = { objects, view, ms: performance.now() - start };
    }
    const { x, y, scale } = this.#painted.view;
    const stretch = view.scale / scale;
    context.drawImage(this.#layer, view.x - x * stretch, view.y - y * stretch, width * stretch, height * stretch);
  }

  #paint({ width, height }, objects, view) {
    if (width !== this.#columns?.width || height !== this.#columns.height) {
      this.#columns = new Columns({ width, height });
      Object.assign(this.#layer, { width, height });
      Object.assign(this.#onSide, { width: height, height: width });
    }
    const columns = this.#columns;
    columns.pixels.fill(0);
    const shapes = objects.map(({ mask }) => new Silhouette(columns, mask, view));
    const pass = (colours, alpha, paint) => {
      const pixels = colours.map((colour) => packed(colour, alpha));
      shapes.forEach((shape, at) => {
        columns.colour = pixels[objects[at].index % pixels.length];
        paint(shape);
      });
    };
    pass(COLOURS, TINT, (shape) => shape.fill(columns));
    pass([MASK_STYLE.halo], 170, (shape) => shape.trace(columns, thicknessOf(1.25) + 2));
    pass(COLOURS, 255, (shape) => shape.trace(columns, thicknessOf(1.25)));
    this.#onSide.getContext("2d").putImageData(columns.image, 0, 0);

    const context = this.#layer.getContext("2d");
    context.reset();
    context.setTransform(0, 1, 1, 0, 0, 0);
    context.drawImage(this.#onSide, 0, 0);
    context.resetTransform();
    setLabelFont(context);
    for (const object of objects) if (object.name && !object.mask.isEmpty) drawLabel(context, object, view);
  }
}
