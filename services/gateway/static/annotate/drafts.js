// A worker's unfinished and unsent work, kept in this browser.

import { remembered } from "../shared/remembered.js";

/** The name last typed in this browser. It is offered again, so that it is spelt the same. */
export const lastName = remembered("maskwright:name");

export class Drafts {
  /** `{task, edits, seconds, isInSession}` for each task on lease. The first is being worked on. */
  held = [];
  /** The same, with an `answer`, until the server has acknowledged it. */
  unsent = [];
  /** The body and Idempotency-Key of a lease call that has had no reply yet. */
  leaseCall = null;
  answered = 0;
  /** Someone who answers by switch goes from one yes/no session to the next, past the editor. */
  usesSwitches = false;
  /** A link's switch settings, as a query, until a session's page has been given them. */
  switchSettings = "";
  /** The ids of the tasks that they gave up in a session. */
  givenUp = [];

  #key;
  #isStored = true;

  /** `onTakeover` is called if another tab opens the same drafts. This one must then stop. */
  constructor(name, onTakeover) {
    this.#key = `maskwright:work:${name}`;
    try {
      Object.assign(this, JSON.parse(localStorage.getItem(this.#key)));
    } catch {
      this.#isStored = false;
    }
    this.openedAt = Date.now();
    this.save();
    addEventListener("storage", ({ key, newValue }) => {
      if (key !== this.#key || !newValue || JSON.parse(newValue).openedAt <= this.openedAt) return;
      this.#key = null;
      onTakeover();
    });
    addEventListener("beforeunload", (event) => {
      if (this.unsent.length || (!this.#isStored && this.held[0]?.edits.length)) event.preventDefault();
    });
  }

  save() {
    if (!this.#key) return;
    try {
      localStorage.setItem(this.#key, JSON.stringify(this));
      this.#isStored = true;
    } catch {
      // Storage is blocked or full. Work goes on in memory, and leaving the page asks first.
      this.#isStored = false;
    }
  }
}
