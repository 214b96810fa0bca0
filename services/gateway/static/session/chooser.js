// Lets one or two switches work a panel of buttons.
//
//   two     a switch each for yes and no; holding either opens the menu
//   step    one switch moves the highlight and the other selects, with no timing at all
//   press   one switch: a short press is no, a long one yes, and a longer one opens the menu
//   scan    one switch: the highlight moves by itself and a press selects
//
// In a panel with no yes and no, such as the menu, "no" moves the highlight and "yes" selects.
// Until a second switch has been pressed there may be none, so such a panel scans slowly.

import { changeSettings, settings } from "./switch_settings.js";
import { Switches } from "./switches.js";

const SCAN_PASSES = 3;
const MENU_HOLD = 2.5; // in long presses
const LEAST_LEAD_IN_MS = 1000;
const INVITATION_MS = { dark: 5000, lit: 2500 };
const NOWHERE = -1;

export class Chooser {
  #buttons = [];
  #position = 0;
  #scanTimer = null;
  #scanStepsLeft = 0;
  #holdTimers = [];
  #armed = null; // what releasing the switch will do
  #hasBeenPressed = false;
  #hasJustChosen = false;
  #invitation = null;
  #invitationTimer = null;

  constructor(onRest) {
    this.onRest = onRest;
    this.switches = new Switches(settings, this);
  }

  /** Whether the highlight moves by itself. */
  get scans() {
    const mayLackSecond = settings.mode === "two" && this.#hasBeenPressed && !settings.hasSecondSwitch;
    return settings.mode === "scan" || (mayLackSecond && !this.#isDirect);
  }

  /**
   * Work these buttons from now on. A press that began on the previous ones is dropped.
   * An `invitation` lights up now and then, for someone who cannot hold their only switch down.
   */
  offer(buttons, invitation = null) {
    this.onCancel();
    this.#buttons.forEach((button) => button.classList.remove("highlighted"));
    this.#buttons = buttons;
    // A press that was meant for the last panel must find nothing lit on this one.
    this.#highlight(this.scans && this.#hasJustChosen ? NOWHERE : 0);
    if (buttons.length) this.#hasJustChosen = false;
    this.#scan();
    this.#invite(invitation, false);
  }

  onDown(name) {
    const { mode, longSeconds } = settings;
    const after = (seconds, signal) =>
      this.#holdTimers.push(setTimeout(() => this.#arm(signal), seconds * 1000));
    this.#hasBeenPressed = true;
    if (name === "next" && ["two", "step"].includes(mode)) changeSettings({ hasSecondSwitch: true });
    clearTimeout(this.#scanTimer);
    clearTimeout(this.#invitationTimer);
    if (this.scans) return this.#arm(this.#scanStepsLeft > 0 && this.#position !== NOWHERE ? "select" : null);
    if (name === "select" && this.#invitation?.classList.contains("highlighted")) return this.#arm("invitation");
    this.#arm(mode === "press" ? "next" : name);
    if (mode === "press") after(longSeconds, "select");
    if (this.#isDirect) after(longSeconds * MENU_HOLD, "menu");
  }

  onUp() {
    const armed = this.#armed;
    this.onCancel();
    if (armed?.button) {
      this.#hasJustChosen = true;
      armed.button.click();
    } else if (armed) this.#highlight(this.#position + 1);
  }

  onCancel() {
    this.#holdTimers.splice(0).forEach(clearTimeout);
    this.#arm(null);
    this.#scan();
    this.#invite(this.#invitation, false);
  }

  get #isDirect() {
    return ["two", "press"].includes(settings.mode) && Boolean(this.#buttonFor("select"));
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
    this.#position = position === NOWHERE ? NOWHERE : position % Math.max(this.#buttons.length, 1);
    this.#buttons.forEach((button, index) => {
      button.classList.toggle("highlighted", !this.#isDirect && index === this.#position);
    });
    this.#buttons[Math.max(this.#position, 0)]?.scrollIntoView({ block: "nearest" });
    if (!this.#isDirect) this.#buttons[this.#position]?.dispatchEvent(new Event("highlight", { bubbles: true }));
  }

  #scan(stepsLeft = SCAN_PASSES * this.#buttons.length + Number(this.#position === NOWHERE)) {
    clearTimeout(this.#scanTimer);
    this.#scanStepsLeft = stepsLeft;
    const isOn = this.scans && this.#buttons.length > 0;
    this.onRest(isOn && stepsLeft === 0);
    if (!isOn || stepsLeft === 0) return;
    const stepMs = settings.scanSeconds * (settings.mode === "scan" ? 1000 : 2000);
    this.#scanTimer = setTimeout(() => {
      this.#highlight(this.#position + 1);
      this.#scan(stepsLeft - 1);
    }, this.#position === NOWHERE ? Math.max(stepMs, LEAST_LEAD_IN_MS) : stepMs);
  }

  #invite(button, isLit) {
    clearTimeout(this.#invitationTimer);
    this.#invitation?.classList.remove("highlighted");
    this.#invitation = button;
    if (!button) return;
    button.classList.toggle("highlighted", isLit);
    if (isLit) button.dispatchEvent(new Event("highlight", { bubbles: true }));
    this.#invitationTimer = setTimeout(() => this.#invite(button, !isLit), INVITATION_MS[isLit ? "lit" : "dark"]);
  }
}
