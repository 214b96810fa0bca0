// The image of any task but a `check`: it shows the sketch, and turns gestures into edits with the tool in hand.

import { all, byId, element } from "../shared/dom.js";
import { colourOf, drawLabel, Outlines, setLabelFont } from "../shared/outlines.js";
import { drawImage, drawMask, MASK_STYLE } from "../shared/overlay.js";
import { Stage } from "../shared/stage.js";
import { apply, THE_OBJECT } from "./edits.js";
import { KINDS, maskOf } from "./kinds.js";
import { drawBox, drawBrush, drawClick, drawCrosshair, drawHint, drawLine, drawRing, shadeAround } from "./marks.js";
import { Selection } from "./selection.js";
import { boxBetween, TOOLS } from "./tools.js";

/** @import { Edit, State } from "./edits.js" */

const ZOOM_STEP = 1.5;
const SELECTED = { fill: "rgb(255 255 255 / 15%)", line: "#fff", halo: MASK_STYLE.halo, lineWidth: 2 };

/** @param {number[]} box or a point */
const cornersOf = ([x, y, width = 0, height = 0]) => [[x, y], [x + width, y + height]];

/** A box around all of `boxes`, with some of the picture around it. */
function surround(boxes, image) {
  const corners = boxes.filter(Boolean).flatMap(cornersOf);
  if (!corners.length) return undefined;
  const [low, high] = [Math.min, Math.max].map((end) => [0, 1].map((axis) => end(...corners.map((c) => c[axis]))));
  const room = Math.max(image.width / 16, (high[0] - low[0]) / 3, (high[1] - low[1]) / 3);
  return boxBetween(low.map((at) => at - room), high.map((at) => at + room), image);
}

export class Easel {
  #stage = new Stage(byId("stage"), {
    paint: (context, index) => this.#paint(context, index),
    onGesture: (gesture) => this.#finish(gesture),
  });
  #outlines = new Outlines(() => this.#stage.redraw());
  #stroke = null;

  /** What the toolbar's buttons do, by their ids. */
  actions = {
    "zoom-in": () => this.#stage.zoom(ZOOM_STEP),
    "zoom-out": () => this.#stage.zoom(1 / ZOOM_STEP),
    fit: () => this.#stage.frame(this.task.view ?? undefined),
    clear: () => this.#add({ type: "clear" }),
    none: () => this.#add({ type: "choose", choice: null }),
    ...Object.fromEntries(Object.keys(TOOLS).map((name) => [`tool-${name}`, () => this.#choose(name)])),
  };

  /** @param {import("./editor.js").Host} host */
  constructor(host) {
    this.host = host;
    this.selection = new Selection(host, this.#stage);
    byId("brush-size").addEventListener("input", () => this.#stage.redraw());
  }

  get advice() {
    return (this.toolName === "find" && this.selection.advice) || this.#tool.advice;
  }

  /** @param {import("./kinds.js").Task} task */
  open(task, picture) {
    const { kind, image } = task;
    const { ring, ringAdds, objects } = this.host.state;
    this.task = task;
    this.picture = picture;
    this.candidates = kind === "pick" ? task.candidates.map(maskOf) : [];
    this.toolName = ring.length && kind !== "box" ? (ringAdds ? "polygon" : "cut") : KINDS[kind].tools[0];
    this.selection.open(task);
    byId("stage").replaceChildren(...(kind === "pick" ? this.candidates.map((_, i) => this.#panel(i)) : [element("canvas")]));
    byId("stage").dataset.panels = this.candidates.length || 1;
    // One object among many may be tiny, so the view starts close to it.
    const near = kind === "click" || task.hint?.box ? [task.hint?.box, objects[0].mask.box] : [];
    this.#stage.open(image, task.view ?? surround([...near, ...this.candidates.map(({ box }) => box)], image));
  }

  focus() {
    byId("stage").focus();
  }

  refresh() {
    const { choice } = this.host.state;
    for (const name of Object.keys(TOOLS)) byId(`tool-${name}`)?.setAttribute("aria-pressed", name === this.toolName);
    all("#stage button").forEach((button, index) => button.setAttribute("aria-pressed", index === choice));
    byId("none").setAttribute("aria-pressed", choice === null);
    byId("brush-size").disabled = !this.#tool.isRound;
    byId("stage").dataset.tool = this.toolName;
    this.#stage.dragPans = Boolean(this.#tool.dragPans);
    this.#stage.redraw();
  }

  /** Finish or drop whatever is half done, and say so. Null if nothing is. */
  settle() {
    const { ring, splitting } = this.host.state;
    if (!ring.length && splitting?.clicks.length !== 1) return null;
    if (ring.length > 2) this.#add({ type: "close" });
    if (this.host.state.ring.length || splitting) this.#add({ type: "abandon" });
    return "This is your answer as it stands. Submit to send it.";
  }

  /** Whether the key was one of the easel's. */
  key(key) {
    const { ring, splitting } = this.host.state;
    if (key === "escape" && (ring.length || splitting)) this.#add({ type: "abandon" });
    else if (key === "[" || key === "]") byId("brush-size").stepUp(key === "[" ? -2 : 2);
    else return this.#hasMany && this.selection.key(key);
    this.#stage.redraw();
    return true;
  }

  get #tool() {
    return TOOLS[this.toolName];
  }

  get #hasMany() {
    return this.task.kind === "find";
  }

  #panel(index) {
    const number = index + 1;
    const onclick = () => this.#add({ type: "choose", choice: index });
    const button = element("button", { "aria-keyshortcuts": number, "aria-label": `Mask ${number}`, onclick }, number);
    return element("div", { class: "panel" }, element("canvas"), button);
  }

  #choose(name) {
    this.toolName = name;
    // Other tools cannot finish a shape. Undo brings it back.
    if (!this.#tool.keepsRing && this.host.state.ring.length) this.#add({ type: "abandon" });
    this.host.refresh();
  }

  /** The brush keeps its size on the screen, so zooming in makes it finer. */
  get #brushRadius() {
    return Math.max(0.71, (byId("brush-size").valueAsNumber * devicePixelRatio) / 2 / this.#stage.view.scale);
  }

  #editFor(gesture) {
    if (gesture.isRight && !this.#tool.takesRight) return null;
    return this.#tool.edit(gesture, this.host.state, { radius: this.#brushRadius, selected: this.selection.thing });
  }

  /** @param {Edit | null} edit */
  #aimed(edit) {
    return edit && this.#hasMany ? this.selection.aim(edit) : edit;
  }

  #finish(gesture) {
    const edit = this.#editFor(gesture);
    if (edit?.type === "select") this.selection.pick(edit.among);
    else if (edit?.isNew && !this.#isInView(edit)) this.host.notify("Only the bright part of the image is yours to mark.");
    else this.#add(edit);
  }

  #isInView(/** @type {Edit} */ { click, box }) {
    const [low, high] = cornersOf(this.task.view ?? [0, 0, Infinity, Infinity]);
    const [from, to] = cornersOf(box ?? click.slice(0, 2));
    return [0, 1].every((axis) => to[axis] >= low[axis] && from[axis] <= high[axis]);
  }

  #add(edit) {
    const aimed = this.#aimed(edit);
    if (!aimed) return;
    this.host.add(aimed);
    if (this.#hasMany) this.selection.follow(aimed);
  }

  /** The sketch as it would be if the gesture under way ended now, and the object that it is on. */
  get #preview() {
    const { gesture } = this.#stage;
    const { state } = this.host;
    const key = this.#hasMany ? this.selection.thing?.key : THE_OBJECT;
    const edit = gesture && !this.#tool.trail && this.#editFor(gesture);
    if (edit?.type === "stroke") return this.#strokeSoFar(gesture, edit) ?? { state, key };
    const aimed = edit && edit.type !== "prompt" && this.#aimed(edit);
    return aimed ? { state: apply(state, aimed), key: aimed.object ?? key } : { state, key };
  }

  /** Paints only what is new since the last frame, or long strokes would slow down. */
  #strokeSoFar(gesture, edit) {
    const aimed = this.#aimed(edit);
    if (!aimed) return null;
    const key = aimed.object ?? THE_OBJECT;
    const { state } = this.host;
    const last = this.#stroke;
    const isNew = !state.objects.some((thing) => thing.key === key);
    const done = last?.gesture === gesture && last.from === state && (last.key === key || (isNew && last.isNew)) ? last : { state, key, count: 1 };
    const rest = { ...edit, object: done.key, points: edit.points.slice(done.count - 1) };
    this.#stroke = { gesture, from: state, key: done.key, isNew, state: apply(done.state, rest), count: edit.points.length };
    return this.#stroke;
  }

  #paint(context, panel) {
    if (this.task !== this.host.task) return; // a frame that was asked for before a check opened
    const stage = this.#stage;
    const { view, cursor, gesture } = stage;
    const { state, key } = this.#preview;
    this.host.notePainted(gesture ? null : state);
    drawImage(context, this.picture, this.task.image, view);
    if (this.#hasMany && this.task.view) shadeAround(context, ...this.#onCanvas(cornersOf(this.task.view)));
    if (this.host.showsMask) this.#paintSketch(context, state, key, panel);

    const trail = gesture?.dragged && this.#tool.trail?.(gesture);
    if (trail === "line") drawLine(context, this.#onCanvas(gesture.points));
    if (trail === "box") drawBox(context, ...this.#onCanvas([gesture.points[0], gesture.points.at(-1)]));
    if (!cursor || stage.dragPans) return;
    if (this.#tool.isRound) drawBrush(context, cursor, this.#brushRadius * view.scale);
    else if (this.toolName === "box" || stage.cursorByKeys) drawCrosshair(context, cursor);
  }

  #onCanvas(points) {
    return points.map((point) => this.#stage.toCanvas(point));
  }

  /** @param {State} state */
  #paintSketch(context, state, key, panel) {
    const { view, cursor } = this.#stage;
    const { objects, ring, ringAdds, box, splitting } = state;
    const thing = objects.find((other) => other.key === key);
    const isBox = this.task.kind === "box";
    if (this.#hasMany) this.#paintObjects(context, thing);
    else if (this.toolName !== "box") drawMask(context, this.candidates[panel] ?? thing.mask, view);

    const hint = this.task.hint?.box ?? this.task.hint?.point;
    if (hint) drawHint(context, ...this.#onCanvas(cornersOf(hint)));
    const corners = this.#onCanvas(ring);
    if (ring.length && isBox) drawBox(context, corners[0], cursor ?? corners[0]);
    else if (ring.length) drawRing(context, corners, cursor, ringAdds);
    else if (isBox && box) drawBox(context, ...this.#onCanvas(cornersOf(box)));

    for (const { prompt, isWaiting } of objects.filter((other) => other.prompt && (other === thing || other.isWaiting))) {
      if (prompt.box && isWaiting) drawHint(context, ...this.#onCanvas(cornersOf(prompt.box)));
      for (const click of prompt.clicks) drawClick(context, this.#stage.toCanvas(click), click[2], isWaiting);
    }
    for (const click of splitting?.clicks ?? []) drawClick(context, this.#stage.toCanvas(click), true, Boolean(state.question));
  }

  /** The selected object is left out of the layer, which then stays as it is while that is worked on. */
  #paintObjects(context, selected) {
    const { view, gesture } = this.#stage;
    const { names } = this.selection.categories;
    const outlined = ({ mask, category }) => ({ mask, index: Math.max(0, names.indexOf(category)), name: names.length > 1 ? category : undefined });
    this.#outlines.draw(context, this.host.state.objects.filter(({ key, mask }) => key !== selected?.key && !mask.isEmpty).map(outlined), view);

    const hovered = !gesture && this.selection.hovered;
    setLabelFont(context);
    for (const thing of new Set([hovered, selected])) {
      if (!thing || thing.mask.isEmpty) continue;
      const marked = outlined(thing);
      drawMask(context, thing.mask, view, thing === selected ? SELECTED : { line: colourOf(marked.index), lineWidth: 3 });
      if (marked.name) drawLabel(context, marked, view, true);
    }
  }
}
