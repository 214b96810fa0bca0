// A session's three pictures: the zoomed question, the whole image, and the selection so far.

import { byId } from "../shared/dom.js";
import { Mask } from "../shared/mask.js";
import { drawImage, drawMask, fitView, matchScreen } from "../shared/overlay.js";
import { centreAreas } from "./ellipse_order.js";

const AREA = { fill: "rgb(255 214 0 / 20%)", outside: "rgb(8 14 14 / 36%)", line: "#ffe14d", halo: "#1a1400", lineWidth: 2.5 };
const SELECTION = { outside: "rgb(8 14 14 / 68%)", line: "#5cf2ff", halo: "#00262b", lineWidth: 2 };
// Dimming all but a spot would hide the very object that the person is looking for.
const SPOT = { ...AREA, fill: "rgb(255 214 0 / 40%)", outside: null };
const JUDGED = { ...AREA, outside: null }; // what lies outside matters as much
const ELLIPSE = { line: SELECTION.line, halo: SELECTION.halo, lineWidth: 2 };
const KEPT = { fill: "rgb(255 255 255 / 30%)", line: "#fff", lineWidth: 1 };
const HINT = "#ff8ad8";
const THIN = { lineWidth: 1 };
const GLIDE_MS = 280;
const EASILY_MISSED = 48; // CSS pixels; a smaller area gets marks that point at it

function padded(box, share) {
  const [x, y, width, height] = box;
  const margin = share * Math.max(width, height, 24);
  return [x - margin, y - margin, width + 2 * margin, height + 2 * margin];
}

/** Strokes light on dark, so that it shows on any picture. */
function stroke(context, colour, trace) {
  for (const [style, width] of [["#000", 4], [colour, 2]]) {
    context.strokeStyle = style;
    context.lineWidth = width * devicePixelRatio;
    context.beginPath();
    trace();
    context.stroke();
  }
}

function frame(context, [left, top, width, height], { x, y, scale }, colour, margin) {
  const corner = [x + left * scale - margin, y + top * scale - margin];
  stroke(context, colour, () => context.roundRect(...corner, width * scale + 2 * margin, height * scale + 2 * margin, margin));
}

function pointAt(context, [x, y, width, height], view) {
  const size = Math.max(width, height) * view.scale;
  if (size > EASILY_MISSED * devicePixelRatio) return;
  const [centreX, centreY] = [view.x + (x + width / 2) * view.scale, view.y + (y + height / 2) * view.scale];
  const [near, far] = [8, 24].map((gap) => size / 2 + gap * devicePixelRatio);
  stroke(context, AREA.line, () => {
    for (const [dx, dy] of [[1, 0], [0, 1], [-1, 0], [0, -1]]) {
      context.moveTo(centreX + dx * near, centreY + dy * near);
      context.lineTo(centreX + dx * far, centreY + dy * far);
    }
  });
}

/** Tints the places where a centre means yes, dims those where it means no, and names each. */
function shadeCentres(context, { earlier, later }, { x, y, scale }) {
  context.font = `700 ${20 * devicePixelRatio}px system-ui, sans-serif`;
  Object.assign(context, { textBaseline: "middle", lineWidth: 4 * devicePixelRatio, lineJoin: "round", strokeStyle: "#000" });
  for (const [word, boxes, tint, ink] of [["No", earlier, "rgb(8 14 14 / 58%)", "#fff"], ["Yes", later, "rgb(255 214 0 / 26%)", AREA.line]]) {
    const shown = boxes.map(([left, top, width, height]) => [x + left * scale, y + top * scale, width * scale, height * scale]);
    context.fillStyle = tint;
    for (const box of shown) context.fillRect(...box);
    const [[left, top, , height]] = shown;
    if (height < 24 * devicePixelRatio) continue;
    context.fillStyle = ink;
    for (const write of ["strokeText", "fillText"]) context[write](word, left + 10 * devicePixelRatio, top + height / 2);
  }
}

function questionLayers(question, size) {
  const { region, view, kind } = question;
  const mask = Mask.fromRle(region);
  if (kind === "order") return { mask, style: ELLIPSE, box: view, centres: centreAreas(question, size) };
  if (kind === "judge") return { mask: mask.box && mask, style: JUDGED, box: view };
  const [, , width, height] = mask.box ?? view;
  const isSpot = kind === "region" && width < view[2] / 3 && height < view[3] / 3;
  return { mask, style: isSpot ? SPOT : AREA, box: view };
}

export class SessionPictures {
  #layers = null;
  #box = null; // the part of the image that the zoom shows at this moment
  #frame = 0;

  constructor(picture, size) {
    this.picture = picture;
    this.size = size;
    this.whole = [0, 0, size.width, size.height];
    this.resizing = new ResizeObserver(() => this.#layers && this.#drawAll());
    for (const id of ["zoom", "overview", "estimate"]) this.resizing.observe(byId(id));
  }

  close() {
    this.resizing.disconnect();
    cancelAnimationFrame(this.#frame);
  }

  /** Show the question or, with `reviewing`, the selection in its place. */
  show({ question, estimate, outcome, answers, marked, objects }, reviewing) {
    const hasSelection = estimate && (outcome ? outcome !== "given_up" : answers > 0 || reviewing || question.kind === "confirm");
    const selection = hasSelection ? Mask.fromRle(estimate.mask) : null;
    const selectionBox = selection?.box ? this.#clipped(padded(selection.box, 0.3)) : this.whole;
    const asks = question && !reviewing;
    const shown = asks ? questionLayers(question, this.size) : { mask: selection, style: SELECTION, box: selectionBox };
    this.#layers = { ...shown, selection, selectionBox, hint: marked, kept: objects.map(({ mask }) => Mask.fromRle(mask)) };
    byId("zoom").setAttribute("aria-label", this.#describe(asks ? "The highlighted area" : "The selection"));
    this.#drawInsets();
    this.#glide();
  }

  #describe(subject) {
    const box = this.#layers.mask?.box;
    if (!box) return "The image";
    const span = (from, length, size) => [from, from + length].map((at) => Math.round((100 * at) / size)).join(" to ");
    const [across, down] = [span(box[0], box[2], this.size.width), span(box[1], box[3], this.size.height)];
    return `${subject} lies within ${across} percent from the left of the image, and ${down} percent from the top.`;
  }

  #clipped(box) {
    const [x, y, width, height] = box;
    const [left, top] = [Math.max(x, 0), Math.max(y, 0)];
    return [left, top, Math.min(x + width, this.size.width) - left, Math.min(y + height, this.size.height) - top];
  }

  /** Move smoothly to the new view, so that people keep track of their object. */
  #glide() {
    cancelAnimationFrame(this.#frame);
    const to = this.#layers.box;
    const from = matchMedia("(prefers-reduced-motion)").matches ? to : (this.#box ?? to);
    const started = performance.now();
    const advance = () => {
      const time = String(from) === String(to) ? 1 : Math.min((performance.now() - started) / GLIDE_MS, 1);
      this.#box = to.map((value, index) => value + (from[index] - value) * (1 - time) ** 3);
      this.#drawZoom();
      if (time < 1) this.#frame = requestAnimationFrame(advance);
    };
    advance();
  }

  #drawAll() {
    this.#drawZoom();
    this.#drawInsets();
  }

  #drawZoom() {
    const { mask, style, centres, hint } = this.#layers;
    const [context, view] = this.#draw("zoom", this.#box, mask, style, centres);
    if (hint) frame(context, hint, view, HINT, 7 * devicePixelRatio);
    if (centres) frame(context, centres.cell, view, "#fff", 0);
    if (centres || style === SPOT) pointAt(context, centres?.cell ?? mask.box, view);
  }

  #drawInsets() {
    const { mask, style, box, selection, selectionBox, hint } = this.#layers;
    this.#draw("estimate", selectionBox, selection, { ...SELECTION, ...THIN });
    const [context, view] = this.#draw("overview", this.whole, mask, { ...style, ...THIN });
    if (box[2] * box[3] < 0.9 * this.size.width * this.size.height) frame(context, box, view, "#fff", 0);
    if (hint) frame(context, hint, view, HINT, 5 * devicePixelRatio);
  }

  #draw(id, box, mask, style, centres) {
    const canvas = byId(id);
    matchScreen(canvas);
    const [context, view] = [canvas.getContext("2d"), fitView(canvas, box)];
    drawImage(context, this.picture, this.size, view);
    context.globalCompositeOperation = "source-atop"; // leaves the margins clear
    for (const kept of this.#layers.kept) drawMask(context, kept, view, KEPT);
    if (centres) shadeCentres(context, centres, view);
    if (mask) drawMask(context, mask, view, style);
    context.globalCompositeOperation = "source-over";
    return [context, view];
  }
}
