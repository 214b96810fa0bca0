// A person's switch settings: kept in this browser, and set by a dialog, by switch or by a link.

import { byId } from "../shared/dom.js";
import { remembered } from "../shared/remembered.js";
import { inputName } from "./switches.js";

const stored = remembered("maskwright.switches");
const DEFAULTS = {
  mode: "two",
  select: "Enter",
  next: "Space",
  holdSeconds: 0,
  deadSeconds: 0.2,
  longSeconds: 0.6,
  scanSeconds: 1.2,
  hasSecondSwitch: false,
};
const TIMES = ["holdSeconds", "deadSeconds", "longSeconds", "scanSeconds"];
const PACE_STEP = 1.3;
const MOUSE_BUTTONS = { Mouse0: "Left click", Mouse1: "Middle click", Mouse2: "Right click" };

export const settings = { ...DEFAULTS, ...JSON.parse(stored.read()) };

const form = byId("settings").querySelector("form");

/** Whether nothing at all is known of this person's switches. */
export const isNewcomer = () => stored.read() === null;

export function changeSettings(values) {
  stored.write(JSON.stringify(Object.assign(settings, values)));
  form.dispatchEvent(new Event("settings"));
}

function withinLimits(name, seconds) {
  const { min, max } = form.elements[name];
  return Math.min(Math.max(Math.round(100 * seconds) / 100, Number(min)), Number(max));
}

/** Make scanning and long presses slower by one step, or with -1 faster. */
export function changePace(steps) {
  const paced = (name) => [name, withinLimits(name, settings[name] * PACE_STEP ** steps)];
  changeSettings(Object.fromEntries(["longSeconds", "scanSeconds"].map(paced)));
}

/** Take what the address says, such as `?mode=scan&scanSeconds=2`, once: a reload keeps later changes. */
export function takeLinkSettings() {
  const given = new URLSearchParams(location.search);
  const mode = given.get("mode");
  if ([...form.elements.mode].some(({ value }) => value === mode)) changeSettings({ mode });
  for (const name of TIMES) {
    const seconds = Number.parseFloat(given.get(name));
    if (Number.isFinite(seconds)) changeSettings({ [name]: withinLimits(name, seconds) });
  }
  history.replaceState(history.state, "", location.pathname + location.hash);
}

export function inputLabel(name) {
  return MOUSE_BUTTONS[name] ?? name.replace(/^(Key|Digit)/, "").replace(/([a-z])([A-Z\d])/g, "$1 $2");
}

/** Keeps the dialog's form and the settings in step. */
export function bindSettings() {
  const remapButtons = [...form.querySelectorAll("[data-remap]")];
  let remapping = null;
  let captured = null;

  function show() {
    for (const [name, value] of Object.entries(settings)) {
      if (form.elements[name]) form.elements[name].value = value;
    }
    for (const button of remapButtons) {
      const name = button.dataset.remap;
      button.textContent = name === remapping ? "Press the switch now" : inputLabel(settings[name]);
    }
    // A left click that is a switch must not also press the button that the pointer rests on.
    byId("panels").classList.toggle("no-pointing", [settings.select, settings.next].includes("Mouse0"));
  }

  function capture(event) {
    if (event.type === "keydown" && event.repeat && captured) event.preventDefault();
    if (!remapping || event.repeat) return;
    const [name, other] = remapping === "select" ? ["select", "next"] : ["next", "select"];
    const input = inputName(event);
    remapping = null;
    if (input === "Tab") return show(); // Tab stays free, so that the keyboard is never trapped.
    event.preventDefault();
    if (input === "Escape") return show();
    captured = input;
    changeSettings({ [other]: settings[other] === input ? settings[name] : settings[other], [name]: input });
  }

  addEventListener("keydown", capture, true);
  addEventListener("pointerdown", capture, true);
  // The release of the captured switch must not also press whatever lies under it.
  for (const type of ["click", "contextmenu"]) {
    addEventListener(type, (event) => {
      if (!captured) return;
      event.preventDefault();
      event.stopPropagation();
    }, true);
  }
  for (const type of ["keyup", "pointerup"]) {
    addEventListener(type, () => captured && setTimeout(() => (captured = null)), true);
  }
  for (const button of remapButtons) {
    button.addEventListener("click", () => {
      remapping = button.dataset.remap;
      show();
    });
  }
  form.addEventListener("change", ({ target }) => {
    if (!target.reportValidity()) return;
    changeSettings({ [target.name]: target.type === "number" ? target.valueAsNumber : target.value });
  });
  form.addEventListener("reset", (event) => {
    event.preventDefault();
    changeSettings(DEFAULTS);
  });
  form.addEventListener("settings", show);
  show();
}
