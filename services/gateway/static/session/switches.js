// Turns keys and mouse buttons into presses of two switches, "select" and "next".

const CONTROLS = "a[href], button, input, select, textarea, summary";

/** The name under which a key or mouse button is stored as a switch. */
export function inputName(event) {
  return event.type.startsWith("key") ? event.code : `Mouse${event.button}`;
}

/**
 * Calls `onDown(name)` once a switch has been held for the hold time, and then `onUp(name)` on its
 * release or `onCancel()` if the window loses it. Presses within the dead time are ignored.
 */
export class Switches {
  enabled = true;
  #held = null;
  #deafUntil = 0;

  constructor(settings, listener) {
    this.settings = settings;
    this.listener = listener;
    for (const type of ["keydown", "pointerdown"]) addEventListener(type, (e) => this.#down(e));
    for (const type of ["keyup", "pointerup"]) addEventListener(type, (e) => this.#up(e));
    for (const type of ["blur", "pointercancel"]) addEventListener(type, () => this.#cancel());
    for (const type of ["contextmenu", "mousedown"]) addEventListener(type, (e) => this.#switchFor(e) && e.preventDefault());
  }

  #switchFor(event) {
    // A control keeps its usual keys and its left click, and the browser keeps its shortcuts.
    const isForControl = !event.button && event.target instanceof Element && event.target.closest(CONTROLS);
    if (!this.enabled || isForControl || event.ctrlKey || event.metaKey || event.altKey) return;
    return ["select", "next"].find((name) => this.settings[name] === inputName(event));
  }

  #down(event) {
    const name = this.#switchFor(event);
    if (!name) return;
    if (event.type === "keydown") event.preventDefault();
    if (event.repeat || this.#held || performance.now() < this.#deafUntil) return;
    const held = (this.#held = { name, input: inputName(event), counts: false, timer: 0 });
    const count = () => {
      held.counts = true;
      this.listener.onDown(name);
    };
    if (this.settings.holdSeconds > 0) held.timer = setTimeout(count, this.settings.holdSeconds * 1000);
    else count();
  }

  #up(event) {
    if (this.#held?.input !== inputName(event)) return;
    event.preventDefault();
    const { name, counts } = this.#release();
    if (!counts) return;
    this.#deafUntil = performance.now() + this.settings.deadSeconds * 1000;
    this.listener.onUp(name);
  }

  #cancel() {
    if (this.#held && this.#release().counts) this.listener.onCancel();
  }

  #release() {
    const held = this.#held;
    clearTimeout(held.timer);
    this.#held = null;
    return held;
  }
}
