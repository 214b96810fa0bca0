// Drawing an image and its masks on a canvas. A view `{x, y, scale}` puts the image's pixel
// (u, v) at the canvas pixel (x + u * scale, y + v * scale).

import { toggle } from "./mask.js";

export const MASK_STYLE = { fill: "rgb(0 224 255 / 30%)", line: "#5cf2ff", halo: "#00262b" };

/** Resolves with the picture at `url` once it can be drawn. */
export function loadImage(url) {
  return new Promise((resolve, reject) => {
    const image = new Image();
    image.onload = () => resolve(image);
    image.onerror = () => reject(new Error("The image could not be loaded."));
    image.src = url;
  });
}

/** Give a canvas one pixel for each device pixel that it covers. This clears it. */
export function matchScreen(canvas) {
  canvas.width = Math.max(1, Math.round(canvas.clientWidth * devicePixelRatio));
  canvas.height = Math.max(1, Math.round(canvas.clientHeight * devicePixelRatio));
}

/** The view that centres the image's box `[x, y, width, height]` in a canvas, as large as fits. */
export function fitView(canvas, [x, y, width, height], margin = 0) {
  const room = (side) => Math.max(1, side - 2 * margin);
  const scale = Math.min(room(canvas.width) / width, room(canvas.height) / height);
  return {
    x: canvas.width / 2 - (x + width / 2) * scale,
    y: canvas.height / 2 - (y + height / 2) * scale,
    scale,
  };
}

/** Draw `picture`, which may be a smaller copy, over the true `{width, height}` of the image. */
export function drawImage(context, picture, { width, height }, { x, y, scale }) {
  // Far enough in, people want to see the pixels that they are labelling.
  context.imageSmoothingEnabled = (scale * width) / picture.width < 6 * devicePixelRatio;
  context.imageSmoothingQuality = "medium";
  context.drawImage(picture, x, y, width * scale, height * scale);
}

/** Calls `visit(top, height)` for each run between a pair of edges. */
function eachRun(edges, visit) {
  for (let i = 0; i < edges.length; i += 2) {
    if (edges[i] < edges[i + 1]) visit(edges[i], edges[i + 1] - edges[i]);
  }
}

/** A mask as it falls on a canvas. It paints with any `fillRect(x, y, width, height)`. */
export class Silhouette {
  /** The mask's edges under each of the canvas's columns from `#left` on, in canvas rows. */
  #columns = [];
  #left = 0;
  /** x, y, width and height of each piece of the border, one after another. */
  #border = [];

  constructor(canvas, mask, view) {
    this.canvas = canvas;
    const [x, y, width, height] = mask.box ?? [0, 0, 0, 0];
    if (view.y + y * view.scale > canvas.height || view.y + (y + height) * view.scale < 0) return;
    this.#left = Math.max(0, Math.floor(view.x + x * view.scale) - 1);
    const right = Math.min(canvas.width, Math.ceil(view.x + (x + width) * view.scale) + 1);
    for (let at = this.#left, source, edges = []; at < right; at++) {
      const column = mask.columns[Math.floor((at + 0.5 - view.x) / view.scale)];
      if (column !== source) {
        const before = edges;
        [source, edges] = [column, []];
        for (const row of column ?? []) toggle(edges, Math.min(canvas.height + 8, Math.max(-8, Math.round(view.y + row * view.scale))));
        // Merging two columns' edges gives the rows in which they differ.
        if (at) eachRun(edges.concat(before).sort((a, b) => a - b), (top, length) => this.#border.push(at, top, 0, length));
      }
      for (const edge of edges) this.#border.push(at, edge, 1, 0);
      this.#columns.push(edges);
    }
  }

  fill(brush) {
    this.#columns.forEach((edges, i) => eachRun(edges, (top, height) => brush.fillRect(this.#left + i, top, 1, height)));
  }

  fillAround(brush) {
    for (let x = 0; x < this.canvas.width; x++) {
      const edges = [-8, ...(this.#columns[x - this.#left] ?? []), this.canvas.height + 8];
      eachRun(edges, (top, height) => brush.fillRect(x, top, 1, height));
    }
  }

  trace(brush, thickness) {
    const [border, half] = [this.#border, thickness >> 1];
    for (let i = 0; i < border.length; i += 4) {
      brush.fillRect(border[i] - half, border[i + 1] - half, border[i + 2] + thickness, border[i + 3] + thickness);
    }
  }
}

/** A line's width in CSS pixels, as whole pixels of a canvas. */
export const thicknessOf = (lineWidth) => Math.max(1, Math.floor(lineWidth * devicePixelRatio));

/**
 * Tint a Mask and trace its border, light on dark so that it shows on any picture. Each of the
 * style's colours is optional: `fill` inside, `outside` around it, `line`, and `halo` behind the line.
 * @param {{fill?: string, outside?: string, line?: string, halo?: string, lineWidth?: number}} [style]
 */
export function drawMask(context, mask, view, style = MASK_STYLE) {
  const { fill, outside, line, halo, lineWidth = 1.5 } = style;
  const shape = new Silhouette(context.canvas, mask, view);
  const inColour = (fillStyle) => Object.assign(context, { fillStyle });
  if (fill) shape.fill(inColour(fill));
  if (outside) shape.fillAround(inColour(outside));
  if (halo) shape.trace(inColour(halo), thicknessOf(lineWidth) + 2);
  if (line) shape.trace(inColour(line), thicknessOf(lineWidth));
}
