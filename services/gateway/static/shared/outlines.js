// Many objects at once, each outlined in its category's colour. They are painted pixel by pixel into
// one layer, which is kept from one frame to the next.

import { drawMask, MASK_STYLE, Silhouette, thicknessOf } from "./overlay.js";

/**
 * @typedef {object} Outlined
 * @property {import("./mask.js").Mask} mask
 * @property {number} index its category's place in the list, which gives its colour and its number
 * @property {string} [name] its category, if it is to be labelled
 */

// Light, so that they stand out from the dark line behind them, and dark text can be read on them.
const COLOURS = ["#5cf2ff", "#ffb000", "#ff8ad8", "#9dff6b", "#fff35c", "#b9a4ff", "#ff8a70", "#38d9a9", "#8ab8ff", "#e6d3b3"];
const [TINT, OPAQUE] = ["28", "ff"];
const LINE_WIDTH = 1.25;
const FEW = 4;
const FRAME_MS = 12;
const AT_REST_MS = 80;

export const colourOf = (index) => COLOURS[index % COLOURS.length];

/** `#rrggbbaa` as one of an ImageData's 32-bit pixels. */
function packed(colour) {
  const bytes = [1, 3, 5, 7].map((at) => Number.parseInt(colour.slice(at, at + 2), 16));
  return new Uint32Array(Uint8Array.of(...bytes).buffer)[0];
}

/** Takes `fillRect` as a canvas's context does, and writes straight to memory. */
class Pixels {
  colour = 0;

  constructor({ width, height }) {
    this.width = width;
    this.height = height;
    this.image = new ImageData(width, height);
    this.words = new Uint32Array(this.image.data.buffer);
  }

  fillRect(x, y, width, height) {
    const { words, colour, width: stride } = this;
    const [left, right, bottom] = [Math.max(0, x), Math.min(stride, x + width), Math.min(this.height, y + height)];
    for (let row = Math.max(0, y); row < bottom; row++) {
      for (let column = left; column < right; column++) words[row * stride + column] = colour;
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
  /** @type {Pixels} */
  #pixels;
  #painted = { objects: [], view: null, ms: 0 };
  #timer = 0;

  /**
   * With `redraw`, a layer that is slow to paint is only stretched while the view moves, and
   * `redraw()` is called when it has come to rest.
   * @param {() => void} [redraw]
   */
  constructor(redraw) {
    this.redraw = redraw;
  }

  /** Of a list that has only grown since the last call, only the new objects are painted. @param {Outlined[]} objects */
  draw(context, objects, view) {
    const { width, height } = context.canvas;
    const painted = this.#painted;
    const isSame = ({ mask, index, name }, at) => mask === objects[at]?.mask && index === objects[at].index && name === objects[at].name;
    const isKept = painted.view && width === this.#layer.width && height === this.#layer.height && painted.objects.every(isSame);
    const added = objects.slice(painted.objects.length);
    clearTimeout(this.#timer);
    if (isKept && view === painted.view && added.length <= FEW) {
      this.#add(added, view);
      painted.objects = objects;
    } else if (isKept && !added.length && this.redraw && painted.ms > FRAME_MS && objects.length > FEW) {
      this.#timer = setTimeout(() => {
        painted.view = null;
        this.redraw();
      }, AT_REST_MS);
    } else {
      const start = performance.now();
      this.#paint(context.canvas, objects, view);
      this.#painted = { objects, view, ms: performance.now() - start };
    }
    const { x, y, scale } = this.#painted.view;
    const stretch = view.scale / scale;
    context.drawImage(this.#layer, view.x - x * stretch, view.y - y * stretch, width * stretch, height * stretch);
  }

  #paint({ width, height }, objects, view) {
    if (width !== this.#pixels?.width || height !== this.#pixels.height) {
      this.#pixels = new Pixels({ width, height });
      Object.assign(this.#layer, { width, height });
    }
    const pixels = this.#pixels;
    pixels.words.fill(0);
    const shapes = objects.map(({ mask }) => new Silhouette(pixels, mask, view));
    const pass = (colours, alpha, paint) => {
      const words = colours.map((colour) => packed(colour + alpha));
      shapes.forEach((shape, at) => {
        pixels.colour = words[objects[at].index % words.length];
        paint(shape);
      });
    };
    pass(COLOURS, TINT, (shape) => shape.fill(pixels));
    pass([MASK_STYLE.halo], OPAQUE, (shape) => shape.trace(pixels, thicknessOf(LINE_WIDTH) + 2));
    pass(COLOURS, OPAQUE, (shape) => shape.trace(pixels, thicknessOf(LINE_WIDTH)));
    this.#layer.getContext("2d").putImageData(pixels.image, 0, 0);
    this.#label(objects, view);
  }

  #add(objects, view) {
    for (const { mask, index } of objects) {
      const style = { fill: colourOf(index) + TINT, line: colourOf(index), halo: MASK_STYLE.halo, lineWidth: LINE_WIDTH };
      drawMask(this.#layer.getContext("2d"), mask, view, style);
    }
    this.#label(objects, view);
  }

  #label(objects, view) {
    const context = this.#layer.getContext("2d");
    setLabelFont(context);
    for (const object of objects) if (object.name && !object.mask.isEmpty) drawLabel(context, object, view);
  }
}
