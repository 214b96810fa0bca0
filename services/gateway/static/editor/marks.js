// What the editor draws over the image while a person works: corners, boxes, clicks and the cursor.

import { MASK_STYLE } from "../shared/overlay.js";

const CUT_COLOUR = "#ff9d8f";

/** Stroke a path light on dark, so that it shows on any picture. */
function trace(context, colour, build, width = 1.5) {
  context.beginPath();
  build();
  context.lineJoin = "round";
  for (const [style, extra] of [[MASK_STYLE.halo, 2], [colour, 0]]) {
    context.strokeStyle = style;
    context.lineWidth = (width + extra) * devicePixelRatio;
    context.stroke();
  }
}

function dot(context, [x, y], radius, colour) {
  trace(context, colour, () => context.arc(x, y, radius * devicePixelRatio, 0, 2 * Math.PI));
  context.fillStyle = colour;
  context.fill();
}

/** An unfinished polygon, with a loose end that follows the cursor. Points are in canvas pixels. */
export function drawRing(context, corners, cursor, adds) {
  const colour = adds ? MASK_STYLE.line : CUT_COLOUR;
  const path = cursor ? [...corners, cursor] : corners;
  trace(context, colour, () => path.forEach((point) => context.lineTo(...point)));
  // A traced line has a corner every few pixels, and those need no handles.
  corners.forEach(([x, y], index) => {
    const [lastX, lastY] = corners.at(index - 1);
    if (Math.hypot(x - lastX, y - lastY) > 14 * devicePixelRatio) dot(context, [x, y], 2, colour);
  });
  dot(context, corners[0], 5, "#fff");
}

/** @type {(context: CanvasRenderingContext2D, ...corners: number[][]) => void} */
export function drawBox(context, [left, top], [right, bottom]) {
  trace(context, MASK_STYLE.line, () => context.rect(left, top, right - left, bottom - top));
  for (const x of [left, right]) for (const y of [top, bottom]) dot(context, [x, y], 3, "#fff");
}

/** Where the operator said that the object is: a box, or a point if both corners are the same. */
export function drawHint(context, [left, top], [right, bottom]) {
  if (left === right && top === bottom) return dot(context, [left, top], 5, "#ffd75e");
  context.setLineDash([6 * devicePixelRatio, 6 * devicePixelRatio]);
  trace(context, "#ffd75e", () => context.rect(left, top, right - left, bottom - top));
  context.setLineDash([]);
}

export function drawCrosshair(context, [x, y]) {
  context.globalAlpha = 0.55;
  trace(context, "#fff", () => {
    context.moveTo(0, y);
    context.lineTo(context.canvas.width, y);
    context.moveTo(x, 0);
    context.lineTo(x, context.canvas.height);
  }, 1);
  context.globalAlpha = 1;
}

/** A plus for a click on the object and a minus for one off it. It is hollow until its mask has come. */
export function drawClick(context, point, isOn, isWaiting) {
  const [x, y] = point;
  const colour = isOn ? "#7dffa8" : CUT_COLOUR;
  const [radius, arm] = [5, 3].map((length) => length * devicePixelRatio);
  trace(context, colour, () => context.arc(x, y, radius, 0, 2 * Math.PI), 1);
  context.fillStyle = colour;
  if (!isWaiting) context.fill();
  context.fillStyle = isWaiting ? colour : MASK_STYLE.halo;
  context.fillRect(x - arm, y - arm / 4, 2 * arm, arm / 2);
  if (isOn) context.fillRect(x - arm / 4, y - arm, arm / 2, 2 * arm);
}

export function drawLine(context, points) {
  trace(context, "#fff", () => points.forEach((point) => context.lineTo(...point)));
}

/** Darken all but the part of the image that the task is about. */
export function shadeAround(context, [left, top], [right, bottom]) {
  context.beginPath();
  context.rect(0, 0, context.canvas.width, context.canvas.height);
  context.rect(left, top, right - left, bottom - top);
  context.fillStyle = "rgb(27 35 34 / 65%)";
  context.fill("evenodd");
}

export function drawBrush(context, [x, y], radius) {
  trace(context, "#fff", () => context.arc(x, y, radius, 0, 2 * Math.PI), 1);
}
