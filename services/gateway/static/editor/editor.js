// The editor for every kind of task: it shows one, and turns the person's work into an answer.
// Its markup is templates/editor/editor.html. It knows nothing of leases, so any page can use it.

import { all, byId, setText } from "../shared/dom.js";
import { Mask } from "../shared/mask.js";
import { Assistant } from "./assistant.js";
import { Crops } from "./crops.js";
import { Easel } from "./easel.js";
import { KINDS, maskOf, presentIn, startOf } from "./kinds.js";
import { Sight } from "./sight.js";
import { Sketch } from "./sketch.js";

/** @import { Edit, State } from "./edits.js" */
/** @import { Task } from "./kinds.js" */

/**
 * What the easel and the grid of crops know of the editor.
 * @typedef {Pick<Editor, "task" | "state" | "showsMask" | "add" | "refresh" | "notify" | "notePainted">} Host
 */

const NOTICE_MS = 12_000;
const REPEATING_KEYS = /^(arrow.+|[-+=[\]jk])$/; // holding any other does its thing once
const SHOWN_AGAIN = "This is your answer as it stands. Submit to send it.";
const USED_UP = "This task’s allowance is used up. More work on it is kept, but not paid for.";
const SAY_SO = "If some is left, choose “Submit, with more to do”.";
const WAITING = "One moment: a mask is on its way.";
const OUT_OF_REACH = "A click is waiting for the server. You can go on, or undo it and draw by hand.";

/** All that must be done before a task can be shown at once. `load(url)` gives an ImageBitmap. */
export async function prepare(/** @type {Task} */ task, load) {
  for (const { mask } of task.objects ?? []) maskOf(mask);
  return task.kind === "check" ? Promise.all(task.objects.map(({ crop_url: url }) => load(url))) : load(task.image.url);
}

function offerWholeInstruction() {
  const { scrollHeight, clientHeight } = byId("task-instruction");
  byId("read-instruction").hidden = scrollHeight <= clientHeight + 1;
}

const asJson = (answer) => JSON.parse(JSON.stringify(answer, (_, value) => (value instanceof Mask ? value.toRle() : value)));

export class Editor {
  showsMask = true;
  #easel = new Easel(this);
  #crops = new Crops(this);
  /** @type {Easel | Crops} */
  #surface;
  /** @type {Assistant} */
  #assistant;
  #sight = new Sight(() => this.#showSeen());
  #noticeTimer = 0;

  /**
   * `onChange(edits)` follows every edit, and `onAnswer(answer)` ends the task.
   * @param {{onChange?: (edits: Edit[]) => void, onAnswer: (answer: any) => void}} listeners
   */
  constructor({ onChange = () => {}, onAnswer }) {
    this.onChange = onChange;
    this.onAnswer = onAnswer;
    const actions = {
      ...this.#easel.actions,
      undo: () => this.#change(() => this.sketch.undo()),
      redo: () => this.#change(() => this.sketch.redo()),
      peek: () => this.#showMask(!this.showsMask),
      "no-object": () => this.#isSeen && byId("no-object-dialog").showModal(),
      // The second click of a slow double click is not meant for the next task.
      submit: (event) => event.detail < 2 && this.#submit(false),
      unfinished: (event) => event.detail < 2 && this.#submit(true),
    };
    for (const [id, action] of Object.entries(actions)) {
      byId(id)?.addEventListener("click", (event) => {
        // After a click with a pointer, Enter should submit and not press this button again.
        if (event.detail) this.#surface.focus();
        action(event);
      });
    }
    byId("no-object-confirm").addEventListener("click", () => {
      byId("no-object-dialog").close();
      this.#send({ no_object: true });
    });
    addEventListener("keydown", (event) => this.#key(event));
    byId("read-instruction").addEventListener("click", () => byId("instruction-dialog").showModal());
    for (const id of ["help-dialog", "instruction-dialog"]) byId(id).addEventListener("close", () => this.focus());
    new ResizeObserver(offerWholeInstruction).observe(byId("task-instruction"));
  }

  /**
   * Show a task, in an `#editor` that is not hidden.
   * @param {Task} task
   * @param {{picture: any, assist: import("./assistant.js").Assist, edits?: Edit[]}} work `picture` is from `prepare`
   */
  open(task, { picture, assist, edits }) {
    const { kind } = task;
    const { title, tools } = KINDS[kind];
    this.task = task;
    this.sketch = new Sketch(startOf(task), edits);
    this.showsMask = true;
    this.#sight.expectNew();
    this.#assistant?.stop();
    this.#assistant = new Assistant(this.sketch, assist, {
      mayBeEmpty: kind !== "find",
      onChange: () => this.#noteReply(),
      onFailure: (text) => this.notify(text),
    });

    setText("task-title", title(task.category || "object", task));
    for (const id of ["task-instruction", "whole-instruction"]) setText(id, task.instruction ?? "");
    for (const part of all("[data-kinds]")) part.hidden = !part.dataset.kinds.split(" ").includes(kind);
    for (const button of all("[id^=tool-]")) button.hidden = !tools.includes(button.id.slice("tool-".length));
    byId("allowance").hidden = !this.#hasLimit;
    byId("unfinished").hidden ||= !this.#hasLimit;
    Object.assign(byId("editor").dataset, { kind, task: task.id });
    offerWholeInstruction();

    this.#surface = kind === "check" ? this.#crops : this.#easel;
    this.#surface.open(task, picture);
    this.refresh();
    this.focus();
    this.#assistant.catchUp();
  }

  get state() {
    return this.sketch.state;
  }

  focus() {
    this.#surface?.focus();
  }

  notify(text) {
    setText("task-notice", text);
    clearTimeout(this.#noticeTimer);
    this.#noticeTimer = setTimeout(() => setText("task-notice", ""), NOTICE_MS);
  }

  /** @param {Edit} edit */
  add(edit) {
    const hadSome = this.#hasLimit && this.#clicksLeft > 0;
    this.#change(() => this.sketch.add(edit));
    if (hadSome && this.#clicksLeft <= 0) this.notify(this.task.kind === "find" ? `${USED_UP} ${SAY_SO}` : USED_UP);
  }

  /** @param {State | null} state null while what is on the screen is no state of the sketch */
  notePainted(state) {
    this.#sight.notePainted(state);
  }

  refresh() {
    const { sketch, state } = this;
    byId("peek").setAttribute("aria-pressed", !this.showsMask);
    byId("undo").disabled = !sketch.canUndo;
    byId("redo").disabled = !sketch.canRedo;
    byId("submit").disabled = !this.#answer && state.ring.length < 3;
    byId("editor").toggleAttribute("data-waiting", Boolean(sketch.waiting));
    setText("advice", sketch.waiting && this.#assistant.trouble ? OUT_OF_REACH : this.#surface.advice);
    this.#showCounts();
    this.#showSeen();
    this.#surface.refresh();
  }

  get #hasLimit() {
    return Boolean(KINDS[this.task.kind].seconds) && this.task.allowance_seconds != null;
  }

  get #clicksLeft() {
    const { kind, allowance_seconds: allowance, prices } = this.task;
    return Math.floor((allowance - KINDS[kind].seconds(this.state, this.sketch.start, prices)) / prices.click + 1e-6);
  }

  #showCounts() {
    const { task, state } = this;
    const plural = (count, noun) => `${count} ${noun}${count === 1 ? "" : "s"}`;
    const marked = Object.values(state.verdicts).filter((verdict) => verdict !== "good").length;
    const counts = { find: plural(presentIn(state).length, "object"), check: `${marked} of ${state.objects.length} marked` };
    setText("count", counts[task.kind] ?? "");
    if (!this.#hasLimit) return;
    const left = Math.max(0, this.#clicksLeft);
    Object.assign(byId("allowance-left"), { max: task.allowance_seconds || 1, value: left * task.prices.click });
    setText("allowance-text", `${plural(left, "click")} left`);
  }

  #showMask(shown) {
    if (shown && !this.showsMask) this.#sight.expectNew();
    this.showsMask = shown;
    this.refresh();
  }

  #change(change) {
    change();
    this.#showMask(true);
    this.onChange(this.sketch.edits);
    this.#assistant.catchUp();
  }

  /** The server's mask is not the person's own stroke, so they need time to look at it. */
  #noteReply() {
    if (!this.#assistant.trouble) this.#sight.expectNew();
    this.refresh();
    this.onChange(this.sketch.edits);
  }

  /** The sketch's answer, or null while it has none. An open shape is no part of it. */
  get #answer() {
    return KINDS[this.task.kind].answer(this.state, this.sketch.start);
  }

  get #isSeen() {
    return this.#sight.hasSeen(this.state);
  }

  #showSeen() {
    byId("editor").toggleAttribute("data-seen", this.#isSeen && !this.sketch.waiting);
  }

  /** If the screen shows anything other than the answer, this puts the answer there and sends nothing. */
  #submit(isUnfinished) {
    if (this.sketch.waiting) return setText("advice", this.#assistant.trouble ? OUT_OF_REACH : WAITING);
    const news = this.#surface.settle() ?? (this.showsMask ? null : SHOWN_AGAIN);
    if (news) {
      this.#sight.expectNew();
      this.#showMask(true);
      if (this.#answer) setText("advice", news);
    } else if (this.#answer) {
      this.#send({ ...this.#answer, unfinished: isUnfinished || undefined });
    }
  }

  /** The only way out for an answer. */
  #send(answer) {
    if (!this.#isSeen) return;
    this.#sight.expectNew();
    this.#assistant.stop();
    setText("task-notice", "");
    this.onAnswer(asJson(answer));
  }

  #key(event) {
    const isTyping = event.target.matches("select, textarea, input:not([type=range])");
    if (!this.task || byId("editor").hidden || byId("editor").inert || all("dialog[open]").length || event.altKey) return;
    const key = event.key.toLowerCase();
    if (isTyping) {
      if (key === "escape" || key === "enter") setTimeout(() => this.focus());
      return;
    }
    if (event.ctrlKey || event.metaKey) {
      if (key !== "z" && key !== "y") return;
      byId(key === "y" || event.shiftKey ? "redo" : "undo").click();
    } else if (key === "enter") {
      // On a button, Enter presses it. Masks and crops are chosen with Space.
      if (event.target.matches("a, summary, button:not(.panel button, .crop)")) return;
      if (!event.repeat) byId("submit").click();
    } else if (key === "backspace") {
      byId("undo").click();
    } else if (event.repeat && !REPEATING_KEYS.test(key)) {
      return;
    } else if (!this.#surface.key(key)) {
      const bound = (control) => control.getAttribute("aria-keyshortcuts").toLowerCase().split(" ").includes(key);
      const control = all("#editor [aria-keyshortcuts]").find((control) => !control.closest("[hidden]") && bound(control));
      if (!control) return;
      if (control.matches("select")) control.focus();
      else {
        this.focus(); // the arrows and Space that follow are for the image
        control.click();
      }
    }
    event.preventDefault();
  }
}
