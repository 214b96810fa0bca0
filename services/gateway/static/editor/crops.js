// The grid of a `check` task: a crop for each object, which is good until it is marked.

import { all, byId, element } from "../shared/dom.js";
import { drawMask, fitView, MASK_STYLE, matchScreen } from "../shared/overlay.js";
import { maskOf } from "./kinds.js";

/** @import { Host } from "./editor.js" */

const NEXT_VERDICT = { good: "poor", poor: "wrong", wrong: "good" };
const WORDS = { good: "", poor: "Poor", wrong: "Wrong" };
const KEYS = { g: "good", p: "poor", w: "wrong" };
const OUTLINE = { ...MASK_STYLE, fill: "rgb(0 224 255 / 10%)" };
const SMALLEST_TILE = 104; // CSS pixels

export class Crops {
  advice = "Tap once for a poor outline, and twice if it is not what its label says. Leave the good ones.";
  #root = byId("crops");
  #tiles = [];
  #columns = 1;
  #showsMask = true;
  /** The tiles that have not yet been on the screen. */
  #unseen = new Set();
  #watcher = new IntersectionObserver((entries) => this.#noteInView(entries), { threshold: 0.7 });

  /** @param {Host} host */
  constructor(host) {
    this.host = host;
    new ResizeObserver(() => this.#root.hidden || this.#layOut()).observe(this.#root);
  }

  open(task, crops) {
    this.objects = task.objects;
    this.crops = crops;
    this.#tiles = task.objects.map((object) => this.#tile(object));
    this.#root.replaceChildren(...this.#tiles);
    this.#root.scrollTop = 0;
    this.#showsMask = true;
    this.#layOut();
    this.#unseen = new Set(this.#tiles);
    this.#watcher.disconnect();
    for (const tile of this.#tiles) this.#watcher.observe(tile);
  }

  focus() {
    if (!this.#root.contains(document.activeElement)) this.#tiles[0].focus({ preventScroll: true });
  }

  refresh() {
    const { state, showsMask } = this.host;
    this.#tiles.forEach((tile, index) => {
      tile.dataset.verdict = state.verdicts[this.objects[index].id] ?? "good";
      tile.querySelector("strong").textContent = WORDS[tile.dataset.verdict];
    });
    if (showsMask !== this.#showsMask) {
      this.#showsMask = showsMask;
      this.#paint();
    }
    if (!this.#unseen.size) requestAnimationFrame(() => this.host.notePainted(state));
  }

  /** Bring into view what has not been seen, and say so. Null if all has been. */
  settle() {
    const [next] = this.#unseen;
    if (!next) return null;
    next.scrollIntoView({ block: "start" });
    next.focus({ preventScroll: true });
    return "Here are more. Submit when you have seen them all.";
  }

  /** Whether the key was one of the grid's. */
  key(key) {
    const index = this.#tiles.indexOf(document.activeElement);
    const step = { arrowleft: -1, arrowright: 1, arrowup: -this.#columns, arrowdown: this.#columns }[key];
    if (step) this.#tiles[index < 0 ? 0 : index + step]?.focus();
    else if (key in KEYS && index >= 0) this.#judge(this.objects[index].id, () => KEYS[key]);
    else return false;
    return true;
  }

  #tile({ id, category }) {
    const onclick = ({ shiftKey }) => this.#judge(id, (verdict) => (shiftKey ? "wrong" : NEXT_VERDICT[verdict]));
    const oncontextmenu = (event) => {
      event.preventDefault();
      this.#judge(id, (verdict) => (verdict === "wrong" ? "good" : "wrong"));
    };
    const caption = [element("span", { class: "truncate" }, category), " ", element("strong")];
    return element("button", { class: "crop", "data-object": id, onclick, oncontextmenu }, element("canvas"), ...caption);
  }

  #judge(id, next) {
    this.host.add({ type: "judge", id, verdict: next(this.host.state.verdicts[id] ?? "good") });
  }

  #noteInView(entries) {
    // With the masks hidden there is nothing to judge, so those are looked at again.
    for (const { target, intersectionRatio } of entries) if (intersectionRatio >= 0.7 && this.#showsMask) this.#unseen.delete(target);
    this.refresh();
  }

  /** As few columns as put all the tiles on the screen. If they would be too small, the grid scrolls. */
  #layOut() {
    const { clientWidth: width, clientHeight: height } = this.#root;
    const most = Math.max(1, Math.floor(width / SMALLEST_TILE));
    const side = (columns) => Math.min(width / columns, height / Math.ceil(this.#tiles.length / columns));
    this.#columns = Array.from({ length: most }, (_, i) => i + 1).reduce((best, columns) => (side(columns) > side(best) ? columns : best));
    this.#root.style.setProperty("--columns", this.#columns);
    this.#root.style.setProperty("--side", `${Math.floor(Math.max(side(this.#columns), Math.min(width / most, height)))}px`);
    this.#paint();
  }

  #paint() {
    const canvases = all("#crops canvas");
    canvases.forEach(matchScreen);
    canvases.forEach((canvas, index) => {
      const { view: box, mask } = this.objects[index];
      const view = fitView(canvas, box);
      const [x, y, width, height] = box.map((length) => length * view.scale);
      const context = canvas.getContext("2d");
      context.drawImage(this.crops[index], view.x + x, view.y + y, width, height);
      if (this.#showsMask) drawMask(context, maskOf(mask), view, OUTLINE);
    });
    for (const tile of this.#unseen) {
      this.#watcher.unobserve(tile);
      this.#watcher.observe(tile);
    }
  }
}
