// A person's switch settings: kept in this browser, and edited in a dialog.

import { inputName } from "./switches.js";

const STORAGE_KEY = "maskwright.switches";
const DEFAULTS = {
  mode: "two",
  select: "Enter",
  next: "Space",
  holdSeconds: 0,
  deadSeconds: 0.2,
  longSeconds: 0.6,
  scanSeconds: 1.2,
};
const MOUSE_BUTTONS = { Mouse0: "Left click", Mouse1: "Middle click", Mouse2: "Right click" };

export const settings = { ...DEFAULTS, ...JSON.parse(localStorage.getItem(STORAGE_KEY)) };

export function inputLabel(name) {
  return MOUSE_BUTTONS[name] ?? name.replace(/^(Key|Digit)/, "").replace(/([a-z])([A-Z\d])/g, "$1 $2");
}

/** Keeps the dialog's form and the settings in step. */
export function bindSettings(form) {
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
  }

  function change(values) {
    localStorage.setItem(STORAGE_KEY, JSON.stringify(Object.assign(settings, values)));
    show();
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
    change({ [other]: settings[other] === input ? settings[name] : settings[other], [name]: input });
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
    change({ [target.name]: target.type === "number" ? target.valueAsNumber : target.value });
  });
  form.addEventListener("reset", (event) => {
    event.preventDefault();
    change(DEFAULTS);
  });
  show();
}
