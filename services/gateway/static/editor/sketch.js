// What a person has done on one task, as a list of edits. The list is plain JSON, with the server's
// replies in it, so it is both the undo history and what survives a reload.

import { apply } from "./edits.js";

/** @import { Edit, State } from "./edits.js" */

export class Sketch {
  /** @type {Edit[]} */
  edits = [];
  /** @type {State[]} */
  #states;
  /** @type {Edit[]} */
  #undone = [];

  /** @param {State} start @param {Edit[]} edits */
  constructor(start, edits = []) {
    this.#states = [start];
    for (const edit of edits) this.#push(edit);
  }

  get start() {
    return this.#states[0];
  }

  get state() {
    return this.#states.at(-1);
  }

  get canUndo() {
    return this.edits.length > 0;
  }

  get canRedo() {
    return this.#undone.length > 0;
  }

  /** The first edit that needs a reply from the server, and its question. Null if none does. */
  get waiting() {
    const index = this.#states.findIndex((state) => state.question);
    return index < 0 ? null : { edit: this.edits[index - 1], question: this.#states[index].question };
  }

  /** @param {Edit} edit */
  add(edit) {
    this.#push(edit);
    this.#undone = [];
  }

  undo() {
    if (!this.canUndo) return;
    this.#undone.push(this.edits.pop());
    this.#states.pop();
  }

  redo() {
    if (this.canRedo) this.#push(this.#undone.pop());
  }

  /** Give an edit its reply or, without one, take it out. What was done since is done again on top. */
  settle(/** @type {Edit} */ edit, reply) {
    const index = this.edits.indexOf(edit);
    if (index < 0) return;
    const [, ...later] = this.edits.splice(index);
    this.#states.length = index + 1;
    for (const next of reply ? [{ ...edit, reply }, ...later] : later) this.#push(next);
  }

  #push(edit) {
    this.#states.push(apply(this.state, edit));
    this.edits.push(edit);
  }
}
