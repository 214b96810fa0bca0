// Draws what "later" means in an ellipse lexicon, whose letters are row, column, angle, length and roundness.

import { element } from "../shared/dom.js";

const LETTERS = [
  { name: "Row", earlier: "higher", later: "lower" },
  { name: "Column", earlier: "left", later: "right" },
  { name: "Angle", earlier: "turned less", later: "turned more" },
  { name: "Length", earlier: "shorter", later: "longer" },
  { name: "Width", earlier: "thinner", later: "rounder" },
];
const RADIUS = 13; // of the question's ellipse, in a drawing 48 across

/** The boxes in which a centre makes an ellipse earlier or later, and the `cell` that leaves it open. */
export function centreAreas({ letters: [row, column], alphabet: [rows, columns] }, { width, height }) {
  const [across, down] = [width / columns, height / rows];
  const [x, y] = [column * across, row * down];
  return {
    earlier: [[0, 0, width, y], [0, y, x, down]],
    later: [[0, y + down, width, height - y - down], [x + across, y, width - x - across, down]],
    cell: [x, y, across, down],
  };
}

function ellipse({ x = 0, y = 0, degrees, radius = RADIUS, ratio }, kind) {
  const transform = `translate(${x} ${y}) rotate(${degrees})`;
  return element("svg:ellipse", { rx: radius, ry: radius * ratio, transform, class: kind });
}

/** Every direction of a long axis from one angle to another, clockwise from the level. */
function fan(from, to) {
  const at = (degrees) => [Math.cos, Math.sin].map((part) => 21 * part((degrees * Math.PI) / 180));
  const wedge = (turn) => `M0,0 L${at(from + turn)} A21,21 0 0 1 ${at(to + turn)} Z`;
  return element("svg:path", { d: `${wedge(0)} ${wedge(180)}`, class: "other" });
}

/** The question's ellipse, over ones that differ from it in one letter. `side` is -1 for earlier and 1 for later. */
function drawing(letter, side, { letters, alphabet }) {
  const step = 180 / alphabet[2];
  const own = { degrees: letters[2] * step, ratio: (letters[4] + 1) / alphabet[4] };
  const changed = (change) => ellipse({ ...own, ...change }, "other");
  const other = [
    () => changed({ y: 9 * side }),
    () => changed({ x: 9 * side }),
    () => (side < 0 ? fan(-step / 2, own.degrees - step / 2) : fan(own.degrees + step / 2, 180 - step / 2)),
    () => changed({ radius: RADIUS * (1 + 0.55 * side) }),
    () => changed({ ratio: side < 0 ? own.ratio / 2 : Math.min(1, own.ratio + 0.45) }),
  ][letter]();
  return element("svg:svg", { viewBox: "-24 -24 48 48", "aria-hidden": "true" }, other, ellipse(own, "own"));
}

/** The rows of a table with a column for each letter. */
export function orderGuide(question) {
  const cell = (side) => (words, letter) => {
    const value = question.letters[letter] + side;
    if (value < 0 || value >= question.alphabet[letter]) return element("td", {}, "none");
    return element("td", {}, drawing(letter, side, question), side < 0 ? words.earlier : words.later);
  };
  const row = (answer, side) => element("tr", { class: answer.toLowerCase() }, element("th", { scope: "row" }, answer), ...LETTERS.map(cell(side)));
  const headings = LETTERS.map(({ name }) => element("th", { scope: "col" }, name));
  return [element("tr", {}, element("td"), ...headings), row("Yes", 1), row("No", -1)];
}
