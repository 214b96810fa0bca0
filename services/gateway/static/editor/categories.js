// The bar in which a category is chosen: by its button, by its number, or from a list if there are many.

import { all, byId, element } from "../shared/dom.js";
import { colourOf } from "../shared/outlines.js";

const BUTTONS = 9;
const NEXT_DIGIT_MS = 800;

export class Categories {
  /** @type {string[]} */
  names = [];
  /** What the next object will be. */
  current = "";
  #typed = { digits: "", at: 0 };

  /** @param {(name: string, isCorrection: boolean) => void} onChoose a correction takes the place of the choice just made */
  constructor(onChoose) {
    this.onChoose = onChoose;
    // Typing a name passes through other names on the way.
    let changes = 0;
    byId("category-list").addEventListener("focus", () => (changes = 0));
    byId("category-list").addEventListener("change", ({ target }) => this.#choose(target.value, changes++ > 0));
  }

  /** Those that are `present`, the commonest first, are sure of a button. The category in hand stays, if it can. */
  open(names = [], present = []) {
    this.names = names;
    const buttons = new Set([...new Set([...present, ...names])].slice(0, BUTTONS));
    byId("categories").hidden = names.length < 2;
    byId("category-buttons").replaceChildren(...names.filter((name) => buttons.has(name)).map((name) => this.#button(name)));
    byId("category-list").hidden = names.length <= BUTTONS;
    byId("category-list").replaceChildren(...names.map((name, index) => element("option", { value: name }, `${name} (${index + 1})`)));
    this.#show(names.includes(this.current) ? this.current : (present[0] ?? names[0]));
  }

  /** 1 and then 2 is the twelfth category, where there is one. */
  type(digit) {
    const joined = this.#typed.digits + digit;
    const goesOn = performance.now() - this.#typed.at < NEXT_DIGIT_MS && Number(joined) <= this.names.length;
    this.#typed = { digits: goesOn ? joined : digit, at: performance.now() };
    const name = this.names[Number(this.#typed.digits) - 1];
    if (name !== undefined) this.#choose(name, goesOn);
  }

  #button(name) {
    const index = this.names.indexOf(name);
    const number = element("kbd", {}, index + 1);
    number.style.background = colourOf(index);
    const onclick = ({ detail }) => {
      if (detail) byId("stage").focus();
      this.#choose(name);
    };
    return element("button", { class: "quiet small", value: name, onclick }, number, " ", name);
  }

  #choose(name, isCorrection = false) {
    this.#show(name);
    this.onChoose(name, isCorrection);
  }

  #show(name) {
    this.current = name;
    byId("category-list").value = name;
    for (const button of all("#category-buttons button")) button.setAttribute("aria-pressed", button.value === name);
  }
}
