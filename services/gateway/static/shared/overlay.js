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

/** The mask's column under each column of the canvas, in canvas rows. */
function screenColumns({ width, height }, mask, view) {
  return Array.from({ length: width }, (_, x) => {
    const edges = [];
    for (const row of mask.columns[Math.floor((x + 0.5 - view.x) / view.scale)] ?? []) {
      toggle(edges, Math.min(height + 8, Math.max(-8, Math.round(view.y + row * view.scale))));
    }
    return edges;
  });
}

/** Calls `visit(top, height)` for each run between a pair of edges. */
function eachRun(edges, visit) {
  for (let i = 0; i < edges.length; i += 2) {
    if (edges[i] < edges[i + 1]) visit(edges[i], edges[i + 1] - edges[i]);
  }
}

/**
 * Tint a Mask and trace its border, light on dark so that it shows on any picture. Each of the
 * style's colours is optional: `fill` inside, `outside` around it, `line`, and `halo` behind the line.
 * @param {{fill?: string, outside?: string, line?: string, halo?: string, lineWidth?: number}} [style]
 */
export function drawMask(context, mask, view, style = MASK_STYLE) {
  const { fill, outside, line, halo, lineWidth = 1.5 } = style;
  const columns = screenColumns(context.canvas, mask, view);
  const tint = (colour, edgesOf) => {
    context.fillStyle = colour;
    columns.forEach((edges, x) => eachRun(edgesOf(edges), (top, height) => context.fillRect(x, top, 1, height)));
  };
  if (fill) tint(fill, (edges) => edges);
  if (outside) tint(outside, (edges) => [-8, ...edges, context.canvas.height + 8]);

  const border = [];
  columns.forEach((edges, x) => {
    for (const y of edges) border.push([x, y, 1, 0]);
    // Merging two columns' edges gives the rows in which they differ.
    const changes = edges.concat(columns[x - 1] ?? edges).sort((a, b) => a - b);
    eachRun(changes, (top, height) => border.push([x, top, 0, height]));
  });
  const trace = (colour, thickness) => {
    const half = thickness >> 1;
    context.fillStyle = colour;
    for (const [x, y, w, h] of border) context.fillRect(x - half, y - half, w + thickness, h + thickness);
  };
  const thickness = Math.max(1, Math.floor(lineWidth * devicePixelRatio));
  if (halo) trace(halo, thickness + 2);
  if (line) trace(line, thickness);
}
