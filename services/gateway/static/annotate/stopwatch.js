// The time that a person really spends on a task.

// A longer gap between two inputs is a break, and only this much of it counts.
const LONGEST_THOUGHT_S = 60;

export class Stopwatch {
  #seconds = 0;
  #lastInput = performance.now();
  #watched = !document.hidden;

  constructor() {
    for (const input of ["pointermove", "pointerdown", "keydown", "wheel"]) {
      addEventListener(input, () => this.#count(), { capture: true, passive: true });
    }
    document.addEventListener("visibilitychange", () => {
      this.#count();
      this.#watched = !document.hidden;
    });
  }

  get idleSeconds() {
    return (performance.now() - this.#lastInput) / 1000;
  }

  start(secondsSoFar) {
    this.#count();
    this.#seconds = secondsSoFar;
  }

  read() {
    this.#count();
    return Math.round(this.#seconds * 100) / 100;
  }

  #count() {
    if (this.#watched) this.#seconds += Math.min(this.idleSeconds, LONGEST_THOUGHT_S);
    this.#lastInput = performance.now();
  }
}
