// Turns clicks and boxes into masks, by asking the server about one edit after another. The person
// goes on working meanwhile, also while the server is out of reach.

import { pause } from "../shared/api.js";
import { Mask } from "../shared/mask.js";

/** Posts to an `assist` route. @typedef {(body: {clicks: number[][], mask?: any, [more: string]: any}) => Promise<{mask: any, parts?: any[]}>} Assist */

const FIRST_PAUSE_MS = 100;
const LONGEST_PAUSE_MS = 2000;

export class Assistant {
  /** Why the last call failed, while it is being tried again. @type {import("../shared/api.js").ApiError | null} */
  trouble = null;
  #isAsking = false;
  #isStopped = false;

  /**
   * @param {import("./sketch.js").Sketch} sketch
   * @param {Assist} assist
   * @param {{mayBeEmpty: boolean, onChange: () => void, onFailure: (text: string) => void}} options
   */
  constructor(sketch, assist, options) {
    this.sketch = sketch;
    this.assist = assist;
    this.options = options;
  }

  stop() {
    this.#isStopped = true;
  }

  /** Get the replies that the sketch is waiting for. */
  async catchUp() {
    if (this.#isAsking) return;
    this.#isAsking = true;
    for (let wait = FIRST_PAUSE_MS; this.sketch.waiting && !this.#isStopped; ) {
      await this.#ask(this.sketch.waiting);
      if (!this.trouble) continue;
      await pause(wait);
      wait = Math.min(2 * wait, LONGEST_PAUSE_MS);
    }
    this.#isAsking = false;
    this.trouble = null;
  }

  /** @param {import("./sketch.js").Sketch["waiting"]} waiting */
  async #ask({ edit, question: { clicks, box, start, side, split } }) {
    const { mayBeEmpty, onChange, onFailure } = this.options;
    const question = { clicks, box, split, mask: start?.toRle(), object_side: side };
    const { reply, error } = await this.assist(question).then(
      (reply) => ({ reply, error: null }),
      (error) => ({ reply: null, error }),
    );
    if (this.#isStopped) return;
    this.trouble = error?.temporary ? error : null;
    if (!this.trouble) {
      const isUseless = reply && !mayBeEmpty && !start && Mask.fromRle(reply.mask).isEmpty;
      this.sketch.settle(edit, isUseless ? null : reply);
      if (isUseless) onFailure("No object was found there. Try a box around it, or draw it.");
      if (error) onFailure(`That click gave no mask, but you can draw by hand. ${error.message}`);
    }
    onChange();
  }
}
