// The editor for all four kinds of task: it shows one, and turns the person's work into an answer.

import { all, byId, element, setText } from "../shared/dom.js";
import { drawBox, drawBrush, drawCrosshair, drawHint, drawRing } from "./marks.js";
import { Mask } from "../shared/mask.js";
import { drawImage, drawMask } from "../shared/overlay.js";
import { Sight } from "./sight.js";
import { apply, Sketch } from "./sketch.js";
import { Stage } from "../shared/stage.js";
import { boxBetween, TOOLS } from "./tools.js";

const KINDS = {
  pick: { tools: ["pick"], title: (thing) => `Pick the mask that fits the ${thing}` },
  box: { tools: ["box", "pan"], title: (thing) => `Draw a tight box around the ${thing}` },
  outline: { tools: ["polygon", "pan"], title: (thing) => `Outline the ${thing} roughly` },
  draw: { tools: ["polygon", "cut", "brush", "eraser", "pan"], title: (thing) => `Mark the ${thing} exactly` },
};
const ADVICE = {
  pick: "Press a mask’s number or tap it, then submit. Scroll or pinch to look closer.",
  box: "Drag from corner to corner, or tap two corners. Drag a side to adjust it.",
  polygon: "Tap corners or trace the edge. Return to the first point to close the shape.",
  cut: "Go around what does not belong. Return to the first point to remove it.",
  brush: "Paint over what is missing.",
  eraser: "Paint over what does not belong.",
  pan: "Drag to move the image. Scroll or pinch to zoom.",
};
const SETTLED = "This is your answer as it stands. Submit to send it.";
const ZOOM_STEP = 1.5;

const cornersOf = ([x, y, width = 0, height = 0]) => [[x, y], [x + width, y + height]];

/** A box around all the masks, with some of the picture around it. */
function surround(masks, image) {
  const corners = masks.filter((mask) => !mask.isEmpty).flatMap((mask) => cornersOf(mask.box));
  if (!corners.length) return undefined;
  const [low, high] = [Math.min, Math.max].map((end) => [0, 1].map((axis) => end(...corners.map((c) => c[axis]))));
  const room = Math.max(image.width / 16, (high[0] - low[0]) / 3, (high[1] - low[1]) / 3);
  return boxBetween(low.map((at) => at - room), high.map((at) => at + room), image);
}

function offerWholeInstruction() {
  const { scrollHeight, clientHeight } = byId("task-instruction");
  byId("read-instruction").hidden = scrollHeight <= clientHeight + 1;
}

export class Editor {
  #stage = new Stage(byId("stage"), {
    paint: (context, index) => this.#paint(context, index),
    onGesture: (gesture) => this.#add(this.#editFor(gesture)),
  });
  #sight = new Sight(() => this.#showSeen());
  #showsMask = true;
  #stroke = null;

  /** `onChange(edits)` follows every edit, and `onAnswer(answer)` ends the task. */
  constructor({ onChange, onAnswer }) {
    this.onChange = onChange;
    this.onAnswer = onAnswer;
    const actions = {
      undo: () => this.#change(() => this.sketch.undo()),
      redo: () => this.#change(() => this.sketch.redo()),
      clear: () => this.#add({ type: "clear" }),
      "zoom-in": () => this.#stage.zoom(ZOOM_STEP),
      "zoom-out": () => this.#stage.zoom(1 / ZOOM_STEP),
      fit: () => this.#stage.frame(),
      peek: () => this.#showMask(!this.#showsMask),
      none: () => this.#add({ type: "choose", choice: null }),
      "no-object": () => this.#isSeen && byId("no-object-dialog").showModal(),
      // The second click of a slow double click is not meant for the next task.
      submit: (event) => event.detail < 2 && this.#submit(),
    };
    for (const tool of Object.keys(TOOLS)) actions[`tool-${tool}`] = () => this.#choose(tool);
    for (const [id, action] of Object.entries(actions)) {
      byId(id)?.addEventListener("click", (event) => {
        // After a click with a pointer, Enter should submit and not press this button again.
        if (event.detail) byId("stage").focus();
        action(event);
      });
    }
    byId("no-object-confirm").addEventListener("click", () => {
      byId("no-object-dialog").close();
      this.#send({ no_object: true });
    });
    byId("brush-size").addEventListener("input", () => this.#stage.redraw());
    addEventListener("keydown", (event) => this.#key(event));
    byId("read-instruction").addEventListener("click", () => byId("instruction-dialog").showModal());
    new ResizeObserver(offerWholeInstruction).observe(byId("task-instruction"));
  }

  open(task, picture, edits) {
    const { kind, image } = task;
    const start = kind === "draw" && task.mask ? Mask.fromRle(task.mask) : new Mask(image.width, image.height);
    this.task = task;
    this.picture = picture;
    this.sketch = new Sketch(start, edits);
    this.candidates = kind === "pick" ? task.candidates.map(Mask.fromRle) : [];
    this.#sight.expectNew();

    setText("task-title", KINDS[kind].title(task.category || "object"));
    for (const id of ["task-instruction", "whole-instruction"]) setText(id, task.instruction ?? "");
    offerWholeInstruction();
    for (const tool of Object.keys(TOOLS)) byId(`tool-${tool}`)?.toggleAttribute("hidden", !KINDS[kind].tools.includes(tool));
    byId("none").hidden = kind !== "pick";
    byId("clear").hidden = kind === "pick";
    byId("stage").replaceChildren(...(kind === "pick" ? this.candidates.map((_, i) => this.#panel(i)) : [element("canvas")]));
    Object.assign(byId("stage").dataset, { kind, task: task.id, panels: this.candidates.length || 1 });

    const { ring, ringAdds } = this.sketch.state;
    if (ring.length && !ringAdds) this.#choose("cut");
    else this.#choose(kind === "draw" && !start.isEmpty && !ring.length ? "brush" : KINDS[kind].tools[0]);
    this.#showMask(true);
    this.#stage.open(image, surround(this.candidates, image));
    byId("stage").focus();
  }

  #panel(index) {
    const number = index + 1;
    const onclick = () => this.#add({ type: "choose", choice: index });
    const button = element("button", { "aria-keyshortcuts": number, "aria-label": `Mask ${number}`, onclick }, number);
    return element("div", { class: "panel" }, element("canvas"), button);
  }

  #choose(tool) {
    this.tool = tool;
    this.#stage.dragPans = Boolean(TOOLS[tool].dragPans);
    byId("stage").dataset.tool = tool;
    // A brush cannot finish a shape. Undo brings it back.
    if (TOOLS[tool].round && this.sketch.state.ring.length) this.#add({ type: "abandon" });
    this.#refresh();
  }

  #showMask(shown) {
    if (shown && !this.#showsMask) this.#sight.expectNew();
    this.#showsMask = shown;
    this.#refresh();
  }

  /** The brush keeps its size on the screen, so zooming in makes it finer. */
  get #brushRadius() {
    return Math.max(0.71, (byId("brush-size").valueAsNumber * devicePixelRatio) / 2 / this.#stage.view.scale);
  }

  #editFor(gesture) {
    return TOOLS[this.tool].edit(gesture, this.sketch.state, this.#brushRadius);
  }

  #add(edit) {
    if (edit) this.#change(() => this.sketch.add(edit));
  }

  #change(change) {
    change();
    this.#showMask(true);
    this.onChange(this.sketch.edits);
  }

  /** The sketch's answer, or null while it has none. An open shape is no part of it. */
  get #answer() {
    const { state } = this.sketch;
    if (this.task.kind === "pick") return state.choice === undefined ? null : { choice: state.choice };
    if (this.task.kind === "box") return state.box && { box: state.box };
    return state.mask.isEmpty ? null : { mask: state.mask };
  }

  get #isSeen() {
    return this.#sight.hasSeen(this.sketch.state);
  }

  #showSeen() {
    byId("stage").toggleAttribute("data-seen", this.#isSeen);
  }

  /** If the screen shows anything other than the answer, this puts the answer there and sends nothing. */
  #submit() {
    const { ring } = this.sketch.state;
    const answer = this.#answer;
    if (ring.length || !this.#showsMask) {
      if (ring.length) this.#add({ type: ring.length > 2 ? "close" : "abandon" });
      this.#showMask(true);
      this.#sight.expectNew();
      if (this.#answer) setText("advice", SETTLED);
    } else if (answer) {
      this.#send(answer.mask ? { mask: answer.mask.toRle() } : answer);
    }
  }

  /** The only way out for an answer. */
  #send(answer) {
    if (!this.#isSeen) return;
    this.#sight.expectNew();
    this.onAnswer(answer);
  }

  #refresh() {
    const { choice, ring } = this.sketch.state;
    const press = (button, pressed) => button?.setAttribute("aria-pressed", pressed);
    for (const tool of Object.keys(TOOLS)) press(byId(`tool-${tool}`), tool === this.tool);
    byId("stage").querySelectorAll("button").forEach((button, index) => press(button, index === choice));
    press(byId("none"), choice === null);
    press(byId("peek"), !this.#showsMask);
    byId("undo").disabled = !this.sketch.canUndo;
    byId("redo").disabled = !this.sketch.canRedo;
    byId("submit").disabled = !this.#answer && ring.length < 3;
    byId("brush-control").hidden = this.task.kind !== "draw";
    byId("brush-size").disabled = !TOOLS[this.tool].round;
    setText("advice", ADVICE[this.tool]);
    this.#showSeen();
    this.#stage.redraw();
  }

  #key(event) {
    if (byId("editor").hidden || byId("editor").inert || document.querySelector("dialog[open]") || event.altKey) return;
    const key = event.key.toLowerCase();
    const { ring } = this.sketch.state;
    if (event.ctrlKey || event.metaKey) {
      if (key !== "z" && key !== "y") return;
      byId(key === "y" || event.shiftKey ? "redo" : "undo").click();
    } else if (key === "enter") {
      // On a button, Enter presses it. The mask buttons are chosen with Space or their number.
      if (event.target.matches("a, button:not(.panel button)")) return;
      if (!event.repeat && !byId("submit").disabled) this.#submit();
    } else if (key === "escape" && ring.length) {
      this.#add({ type: "abandon" });
    } else if (key === "backspace") {
      byId("undo").click();
    } else if (key === "[" || key === "]") {
      byId("brush-size").stepUp(key === "[" ? -2 : 2);
      this.#stage.redraw();
    } else {
      const bound = (button) => button.getAttribute("aria-keyshortcuts").toLowerCase().split(" ").includes(key);
      const button = all("[aria-keyshortcuts]:not([hidden])").find(bound);
      if (!button) return;
      byId("stage").focus(); // the arrows and Space that follow are for the image
      button.click();
    }
    event.preventDefault();
  }

  /** The sketch as it would be if the gesture under way ended now. */
  get #preview() {
    const { gesture } = this.#stage;
    const { state } = this.sketch;
    const edit = gesture && this.#editFor(gesture);
    if (edit?.type !== "stroke") return edit ? apply(state, edit) : state;
    // Paint only what is new since the last frame, or long strokes would slow down.
    const done = this.#stroke?.gesture === gesture ? this.#stroke : { state, count: 1 };
    const rest = { ...edit, points: edit.points.slice(done.count - 1) };
    this.#stroke = { gesture, state: apply(done.state, rest), count: edit.points.length };
    return this.#stroke.state;
  }

  #paint(context, panel) {
    const stage = this.#stage;
    const { view, cursor } = stage;
    const state = this.#preview;
    const { mask, ring, ringAdds, box } = state;
    this.#sight.notePainted(state);
    const onCanvas = (points) => points.map((point) => stage.toCanvas(point));
    drawImage(context, this.picture, this.task.image, view);

    if (this.#showsMask) {
      const hint = this.task.hint?.box ?? this.task.hint?.point;
      drawMask(context, this.candidates[panel] ?? mask, view);
      if (hint) drawHint(context, ...onCanvas(cornersOf(hint)));
      if (this.task.kind !== "box") {
        if (ring.length) drawRing(context, onCanvas(ring), cursor, ringAdds);
      } else if (ring.length) {
        drawBox(context, stage.toCanvas(ring[0]), cursor ?? stage.toCanvas(ring[0]));
      } else if (box) {
        drawBox(context, ...onCanvas(cornersOf(box)));
      }
    }
    if (!cursor || stage.dragPans) return;
    if (TOOLS[this.tool].round) drawBrush(context, cursor, this.#brushRadius * view.scale);
    else if (this.tool === "box" || stage.cursorByKeys) drawCrosshair(context, cursor);
  }
}
