// Canvases that show one image under one view. The stage zooms and pans by itself, and reports
// every other use of mouse, pen, finger or arrow keys as a gesture (see editor/tools.js).

import { fitView, matchScreen } from "./overlay.js";

// In CSS pixels.
const TAP_SLACK = { mouse: 4, pen: 6, touch: 10 };
const REACH = { mouse: 9, pen: 12, touch: 22 };
const MARGIN = 20;
const KEY_STEP = 12;
const LARGEST_PIXEL = 48;

const LONG_PRESS_MS = 500;
const RIGHT_BUTTON = 2;

const ARROWS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };
const distance = (a, b) => Math.hypot(a[0] - b[0], a[1] - b[1]);
const middle = (a, b) => [(a[0] + b[0]) / 2, (a[1] + b[1]) / 2];
const clamp = (value, low, high) => Math.min(high, Math.max(low, value));

export class Stage {
  view = { x: 0, y: 0, scale: 1 };
  /** Where the pointer is, in canvas pixels, or null. */
  cursor = null;
  cursorByKeys = false;
  /** The gesture under way, or null. */
  gesture = null;
  dragPans = false;

  #canvases = [];
  #pointers = new Map();
  #spaceHeld = false;
  #framed = null;
  #frameRequest = 0;
  #sizes = new ResizeObserver(() => this.#resize());

  /** `paint(context, index)` draws one canvas, and `onGesture` gets each finished gesture. */
  constructor(root, { paint, onGesture }) {
    this.root = root;
    this.paint = paint;
    this.onGesture = onGesture;
    root.addEventListener("pointerdown", (event) => this.#press(event));
    root.addEventListener("pointermove", (event) => this.#move(event));
    root.addEventListener("pointerup", (event) => this.#lift(event));
    root.addEventListener("pointercancel", (event) => this.#lift(event));
    root.addEventListener("pointerleave", () => this.#point(null));
    root.addEventListener("wheel", (event) => this.#wheel(event), { passive: false });
    root.addEventListener("contextmenu", (event) => event.preventDefault());
    root.addEventListener("keydown", (event) => this.#key(event));
    addEventListener("keyup", (event) => (this.#spaceHeld &&= event.key !== " "));
    addEventListener("blur", () => (this.#spaceHeld = false));
  }

  /** Start on the canvases now in the root, which are all one size, with `box` in view. */
  open(image, box) {
    this.image = image;
    this.gesture = null;
    this.#pointers.clear();
    this.#canvases = [...this.root.querySelectorAll("canvas")];
    this.#canvases.forEach(matchScreen);
    this.#sizes.disconnect();
    this.#sizes.observe(this.#canvases[0]);
    this.frame(box);
  }

  frame(box = [0, 0, this.image.width, this.image.height]) {
    this.#setView(this.#fit(box));
    this.#framed = box;
  }

  zoom(factor, around = this.#centre) {
    const [x, y] = around;
    const whole = this.#fit([0, 0, this.image.width, this.image.height]).scale;
    const scale = clamp(this.view.scale * factor, whole / 2, Math.max(whole, LARGEST_PIXEL * devicePixelRatio));
    const change = scale / this.view.scale;
    this.#setView({ x: x - (x - this.view.x) * change, y: y - (y - this.view.y) * change, scale });
  }

  /** Paint once before the next frame, however often this is called. */
  redraw() {
    this.#frameRequest ||= requestAnimationFrame(() => this.#paintAll());
  }

  /** @param {number[]} point */
  toImage([x, y]) {
    const hundredths = (value) => Math.round(value * 100) / 100;
    return [hundredths((x - this.view.x) / this.view.scale), hundredths((y - this.view.y) / this.view.scale)];
  }

  /** @param {number[]} point */
  toCanvas([x, y]) {
    return [this.view.x + x * this.view.scale, this.view.y + y * this.view.scale];
  }

  /** Put the keyboard's cursor on a point of the image, and bring that into view. */
  visit(point) {
    const at = this.toCanvas(point);
    const [dx, dy] = this.#centre.map((centre, axis) => centre - at[axis]);
    if (Math.abs(dx) > 0.9 * this.#centre[0] || Math.abs(dy) > 0.9 * this.#centre[1]) this.#pan(dx, dy);
    this.#point(this.toCanvas(point), true);
  }

  get #centre() {
    return [this.#canvases[0].width / 2, this.#canvases[0].height / 2];
  }

  #fit(box) {
    const margin = this.#canvases.length > 1 ? 0 : MARGIN * devicePixelRatio;
    return fitView(this.#canvases[0], box, margin);
  }

  #paintAll() {
    this.#frameRequest = 0;
    this.#canvases.forEach((canvas, index) => {
      const context = canvas.getContext("2d");
      context.reset();
      this.paint(context, index);
    });
  }

  /** Some of the image always stays under the centre, so that it cannot be lost. */
  #setView({ x, y, scale }) {
    const [centreX, centreY] = this.#centre;
    this.view = {
      x: clamp(x, centreX - this.image.width * scale, centreX),
      y: clamp(y, centreY - this.image.height * scale, centreY),
      scale,
    };
    this.#framed = null;
    this.redraw();
  }

  #pan(dx, dy) {
    this.#setView({ ...this.view, x: this.view.x + dx, y: this.view.y + dy });
  }

  #resize() {
    if (!this.#canvases[0].clientWidth) return;
    this.#canvases.forEach(matchScreen);
    if (this.#framed) this.frame(this.#framed);
    this.#paintAll();
  }

  #locate({ clientX, clientY }, canvas) {
    const { left, top, width, height } = canvas.getBoundingClientRect();
    return [((clientX - left) * canvas.width) / width, ((clientY - top) * canvas.height) / height];
  }

  #point(at, byKeys = false) {
    this.cursor = at;
    this.cursorByKeys = byKeys;
    this.redraw();
  }

  /** @returns {import("../editor/tools.js").Gesture} */
  #begin(at, pointerType, panel, { shiftKey, altKey, ctrlKey, metaKey, button = 0 }) {
    const reach = (REACH[pointerType] * devicePixelRatio) / this.view.scale;
    const isModified = shiftKey || altKey || ctrlKey || metaKey;
    return { points: [this.toImage(at)], dragged: false, reach, panel, isModified, isRight: button === RIGHT_BUTTON, isLong: false };
  }

  #press(event) {
    const { target: canvas, pointerId } = event;
    const type = event.pointerType || "mouse";
    const panel = this.#canvases.indexOf(canvas);
    const isPalm = type === "touch" && [...this.#pointers.values()].some((held) => held.type === "pen");
    if (panel < 0 || isPalm) return;
    if (type === "pen") this.#pointers.clear();
    canvas.setPointerCapture(pointerId);
    const at = this.#locate(event, canvas);
    this.#pointers.set(pointerId, { canvas, type, start: at, at, since: event.timeStamp });
    // A second finger turns whatever the first one began into a pinch.
    const draws = this.#pointers.size === 1 && [0, RIGHT_BUTTON].includes(event.button) && !this.#spaceHeld;
    this.gesture = draws ? this.#begin(at, type, panel, event) : null;
    this.#point(at);
  }

  #move(event) {
    const pointer = this.#pointers.get(event.pointerId);
    if (!pointer) {
      if (this.#canvases.includes(event.target)) this.#point(this.#locate(event, event.target));
      return;
    }
    const [from, to] = [pointer.at, this.#locate(event, pointer.canvas)];
    const other = [...this.#pointers.values()].find((held) => held !== pointer);
    pointer.at = to;
    if (other) {
      this.#pan((to[0] - from[0]) / 2, (to[1] - from[1]) / 2);
      this.zoom(distance(to, other.at) / (distance(from, other.at) || 1), middle(to, other.at));
    } else if (this.gesture) {
      this.gesture.points.push(this.toImage(to));
      this.gesture.dragged ||= distance(pointer.start, to) > TAP_SLACK[pointer.type] * devicePixelRatio;
      if (this.gesture.dragged && (this.dragPans || this.gesture.isRight)) {
        this.gesture = null;
        this.#pan(to[0] - pointer.start[0], to[1] - pointer.start[1]);
      }
    } else {
      this.#pan(to[0] - from[0], to[1] - from[1]);
    }
    this.#point(to);
  }

  #lift(event) {
    const pointer = this.#pointers.get(event.pointerId);
    if (!this.#pointers.delete(event.pointerId)) return;
    const { gesture } = this;
    this.gesture = null;
    const isLong = pointer.type !== "mouse" && event.timeStamp - pointer.since > LONG_PRESS_MS;
    if (gesture && event.type === "pointerup") this.onGesture({ ...gesture, isLong });
    this.redraw();
  }

  #wheel(event) {
    if (!this.#canvases.includes(event.target)) return;
    event.preventDefault();
    // A trackpad pinch arrives as small steps with Ctrl held.
    const pixels = event.deltaY * (event.deltaMode ? 30 : 1) * (event.ctrlKey ? 5 : 1);
    this.zoom(2 ** (-clamp(pixels, -200, 200) / 400), this.#locate(event, event.target));
  }

  /** The arrows move a cursor, pushing the image at the edges, and Space then taps there. */
  #key(event) {
    if (event.target !== this.root || !(event.key in ARROWS || event.key === " ")) return;
    event.preventDefault();
    if (event.key in ARROWS) {
      const step = (event.shiftKey ? 1 : KEY_STEP) * devicePixelRatio;
      const wanted = (this.cursor ?? this.#centre).map((at, axis) => at + ARROWS[event.key][axis] * step);
      const allowed = wanted.map((at, axis) => clamp(at, 0, 2 * this.#centre[axis]));
      if (this.dragPans) return this.#pan(...ARROWS[event.key].map((sign) => -4 * sign * step));
      this.#pan(allowed[0] - wanted[0], allowed[1] - wanted[1]);
      this.#point(allowed, true);
    } else if (!this.cursorByKeys) {
      this.#spaceHeld = true;
    } else if (!event.repeat && !this.dragPans) {
      this.onGesture(this.#begin(this.cursor, "mouse", 0, event));
    }
  }
}
