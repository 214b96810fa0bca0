// What lets someone with one switch work this page, between one yes/no session and the next.

import { all, byId } from "../shared/dom.js";

const SWITCH_KEYS = ["Enter", " "];
const LINK_SETTINGS = ["mode", "holdSeconds", "deadSeconds", "longSeconds", "scanSeconds"];
const SCAN_STEP_MS = 3000;

const OTHER_INPUT = "maskwright:other-input";

// It outlasts a reload, after which a mouse user's Enter must still submit.
let hasOtherInput = false;
try {
  hasOtherInput = Boolean(sessionStorage.getItem(OTHER_INPUT));
} catch {} // storage is blocked
for (const type of ["pointermove", "pointerdown", "keydown"]) {
  addEventListener(type, (/** @type {Event & {key?: string}} */ { key }) => {
    if (hasOtherInput || SWITCH_KEYS.includes(key)) return;
    hasOtherInput = true;
    byId("switch-hint").hidden = true;
    try {
      sessionStorage.setItem(OTHER_INPUT, "1");
    } catch {} // as above
  }, { capture: true, passive: true });
}

/** The switch settings in the address, as a query. They are taken once, so later changes last. */
export function takeLinkSettings() {
  const address = new URL(location.href);
  const given = [...address.searchParams].filter(([name]) => LINK_SETTINGS.includes(name));
  if (!address.searchParams.has("mode")) return "";
  for (const [name] of given) address.searchParams.delete(name);
  history.replaceState(null, "", address);
  return String(new URLSearchParams(given));
}

/** While `isWanted`, and until a pointer or another key is used, a switch in the editor calls `offer`. */
export function inviteSwitches(isWanted, offer) {
  byId("switch-hint").hidden = hasOtherInput || !isWanted;
  addEventListener("keydown", (event) => {
    const isElsewhere = byId("editor").hidden || document.querySelector("dialog[open]");
    if (byId("switch-hint").hidden || isElsewhere) return;
    event.preventDefault();
    event.stopPropagation();
    offer();
  }, true);
}

/** While `isWanted()`, the focus goes round a message and its buttons, for a switch to press. */
export function scanMessages(isWanted) {
  let isTabbing = false;
  addEventListener("keydown", ({ key }) => (isTabbing ||= key === "Tab"));
  setInterval(() => {
    if (isTabbing || !isWanted()) return;
    const stops = all("[data-scanned]").filter((node) => node.offsetParent);
    stops[(stops.indexOf(document.activeElement) + 1) % stops.length]?.focus({ focusVisible: true });
  }, SCAN_STEP_MS);
}
