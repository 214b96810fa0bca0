// Lets one or two switches work a panel of buttons.
//
//   two     a switch each for yes and no; holding either opens the menu
//   step    one switch moves the highlight and the other selects, with no timing at all
//   press   one switch: a short press is no, a long one yes, and a longer one opens the menu
//   scan    one switch: the highlight moves by itself and a press selects
//
// In a panel with no yes and no, such as the menu, "no" moves the highlight and "yes" selects.

import { Switches } from "./switches.js";

const SCAN_PASSES = 3;
const MENU_HOLD = 2.5; // in long presses

export class Chooser {
  #buttons = [];
  #position = 0;
  #scanTimer = null;
  #scanStepsLeft = 0;
  #holdTimers = [];
  #armed = null; // what releasing the switch will do

  constructor(settings, onRest) {
    this.settings = settings;
    this.onRest = onRest;
    this.switches = new Switches(settings, this);
  }

  /** Work these buttons from now on. A press that began on the previous ones is dropped. */
  offer(buttons) {
    this.onCancel();
    this.#buttons.forEach((button) => button.classList.remove("highlighted"));
    this.#buttons = buttons;
    this.#highlight(0);
    this.#scan();
  }

  onDown(name) {
    const { mode, longSeconds } = this.settings;
    const after = (seconds, signal) =>
      this.#holdTimers.push(setTimeout(() => this.#arm(signal), seconds * 1000));
    if (mode === "scan") {
      clearInterval(this.#scanTimer);
      this.#arm(this.#scanStepsLeft > 0 ? "select" : null);
      return;
    }
    this.#arm(mode === "press" ? "next" : name);
    if (mode === "press") after(longSeconds, "select");
    if (this.#isDirect) after(longSeconds * MENU_HOLD, "menu");
  }

  onUp() {
    const armed = this.#armed;
    this.onCancel();
    if (armed?.button) armed.button.click();
    else if (armed) this.#highlight(this.#position + 1);
  }

  onCancel() {
    this.#holdTimers.splice(0).forEach(clearTimeout);
    this.#arm(null);
    this.#scan();
  }

  get #isDirect() {
    return ["two", "press"].includes(this.settings.mode) && Boolean(this.#buttonFor("select"));
  }

  #buttonFor(signal) {
    return this.#buttons.find((button) => button.dataset.signal === signal);
  }

  #arm(signal) {
    this.#armed?.button?.classList.remove("armed");
    if (!signal || this.#buttons.length === 0) this.#armed = null;
    else if (this.#isDirect) this.#armed = { button: this.#buttonFor(signal) };
    else this.#armed = { button: signal === "select" ? this.#buttons[this.#position] : null };
    this.#armed?.button?.classList.add("armed");
  }

  #highlight(position) {
    this.#position = position % Math.max(this.#buttons.length, 1);
    this.#buttons.forEach((button, index) => {
      button.classList.toggle("highlighted", !this.#isDirect && index === this.#position);
    });
    const button = this.#buttons[this.#position];
    if (!button || this.#isDirect) return;
    button.scrollIntoView({ block: "nearest" });
    button.dispatchEvent(new Event("highlight", { bubbles: true }));
  }

  #scan() {
    clearInterval(this.#scanTimer);
    this.onRest(false);
    if (this.settings.mode !== "scan" || this.#buttons.length === 0) return;
    this.#scanStepsLeft = SCAN_PASSES * this.#buttons.length;
    this.#scanTimer = setInterval(() => {
      this.#highlight(this.#position + 1);
      if (--this.#scanStepsLeft > 0) return;
      clearInterval(this.#scanTimer);
      this.onRest(true);
    }, this.settings.scanSeconds * 1000);
  }
}
