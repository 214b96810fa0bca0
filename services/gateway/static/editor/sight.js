// What a person has had the chance to see. No answer leaves the editor without passing here.

// Longer than the gap in a double press, and shorter than anyone takes to judge a mask.
const LOOK_MS = 400;

export class Sight {
  #painted = null;
  #isNew = true;
  #timer = null;

  /** `onChange()` is called whenever `hasSeen` may have changed. */
  constructor(onChange) {
    this.onChange = onChange;
  }

  /** What is painted next is not the person's own stroke, so they need time to look at it. */
  expectNew() {
    clearTimeout(this.#timer);
    [this.#painted, this.#isNew, this.#timer] = [null, true, null];
    this.onChange();
  }

  /** This state of the sketch is now on the screen. */
  notePainted(state) {
    this.#painted = state;
    this.#timer ??= setTimeout(() => {
      this.#isNew = false;
      this.onChange();
    }, LOOK_MS);
    this.onChange();
  }

  hasSeen(state) {
    return !this.#isNew && state === this.#painted;
  }
}
