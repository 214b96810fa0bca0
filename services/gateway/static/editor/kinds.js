// Each kind of task: what it asks, where it starts, and the answer that a state amounts to.

import { Mask } from "../shared/mask.js";
import { firstState, THE_OBJECT } from "./edits.js";

/** @import { State, Thing } from "./edits.js" */

/**
 * A task as the API leases it. A page may make up its own, and one with no allowance has no limit.
 * @typedef {object} Task
 * @property {string} id
 * @property {keyof typeof KINDS} kind
 * @property {{width: number, height: number, url: string}} image
 * @property {string} [category]
 * @property {string} [instruction]
 * @property {{box?: number[], point?: number[]}} [hint]
 * @property {any} [mask]
 * @property {any[]} [candidates]
 * @property {{id: string, category: string, mask: any, view?: number[], crop_url?: string}[]} [objects]
 * @property {string[]} [categories]
 * @property {number[]} [view]
 * @property {number} [allowance_seconds]
 * @property {{click: number, box: number, draw: number}} [prices]
 *
 * @typedef {object} Kind
 * @property {(thing: string, task: Task) => string} title
 * @property {string[]} tools the first is in hand at the start
 * @property {(state: State, start: State) => object | null} answer null while there is none
 * @property {(state: State, start: State, prices: Task["prices"]) => number} [seconds] of the allowance that are used
 */

const PAID_CLICKS = 5; // on one object of a `find`
const BOX_CLICKS = 2; // what a box counts for in a `click`
const MENDING = ["click", "unclick", "polygon", "cut", "brush", "eraser", "pan"];

const masks = new WeakMap();

/** An RLE's Mask. It is made once, so that this can be done before the task is needed. @returns {Mask} */
export function maskOf(rle) {
  if (!masks.has(rle)) masks.set(rle, Mask.fromRle(rle));
  return masks.get(rle);
}

/** @returns {State} */
export function startOf(/** @type {Task} */ { kind, image, objects, category, mask }) {
  const given = (details) => ({ ...details, isGiven: true, clicks: [] });
  if (kind === "find" || kind === "check") {
    return firstState(image, objects.map(({ id, category, mask }) => given({ key: `#${id}`, id, category, mask: maskOf(mask) })));
  }
  const start = mask && (kind === "draw" || kind === "click") ? maskOf(mask) : new Mask(image.width, image.height);
  return firstState(image, [given({ key: THE_OBJECT, category, mask: start })]);
}

/** An object that has been erased altogether is gone. */
export const presentIn = (/** @type {State} */ { objects }) => objects.filter(({ mask, isWaiting }) => isWaiting || !mask.isEmpty);

/** How a `find`'s objects differ from those that it was given. */
function changesOf(/** @type {State} */ state, /** @type {State} */ start) {
  const objects = presentIn(state);
  const left = new Set(objects.map(({ id }) => id));
  const categories = new Map(start.objects.map(({ id, category }) => [id, category]));
  return {
    removed: start.objects.filter(({ id }) => !left.has(id)),
    relabelled: objects.filter(({ id, category, isGiven }) => isGiven && category !== categories.get(id)),
    added: objects.filter(({ isGiven }) => !isGiven),
  };
}

/** @type {Kind["answer"]} */
function findings(state, start) {
  const { removed, relabelled, added } = changesOf(state, start);
  return {
    remove: removed.map(({ id }) => id),
    relabel: Object.fromEntries(relabelled.map(({ id, category }) => [id, category])),
    add: added.map(({ category, clicks, box, mask, id }) => ({ category, clicks: clicks.length ? clicks : undefined, box, mask, replaces: id })),
  };
}

/** @type {Kind["seconds"]} */
function findingSeconds(state, start, prices) {
  const { removed, relabelled, added } = changesOf(state, start);
  const priceOf = (/** @type {Thing} */ { clicks, box }) => Math.min(clicks.length, PAID_CLICKS) * prices.click + (box ? prices.box : 0) || prices.draw;
  return added.reduce((sum, thing) => sum + priceOf(thing), (removed.length + relabelled.length) * prices.click);
}

/** @type {Kind["answer"]} */
const drawing = ({ objects: [{ mask }] }) => (mask.isEmpty ? null : { mask });

/** @type {Record<"pick" | "box" | "outline" | "draw" | "click" | "find" | "check", Kind>} */
export const KINDS = {
  pick: {
    title: (thing) => `Pick the mask that fits the ${thing}`,
    tools: ["pick"],
    answer: ({ choice }) => (choice === undefined ? null : { choice }),
  },
  box: { title: (thing) => `Draw a tight box around the ${thing}`, tools: ["box", "click", "unclick", "pan"], answer: ({ box }) => (box ? { box } : null) },
  outline: { title: (thing) => `Outline the ${thing} roughly`, tools: ["click", "unclick", "polygon", "pan"], answer: drawing },
  draw: { title: (thing) => `Mark the ${thing} exactly`, tools: MENDING, answer: drawing },
  click: {
    title: (thing) => `Click until the mask fits the ${thing}`,
    tools: MENDING,
    answer: ({ objects: [{ mask, clicks, box }] }) => (mask.isEmpty ? null : { clicks, box, mask }),
    seconds: ({ objects: [{ clicks, box }] }, _, prices) => (clicks.length + (box ? BOX_CLICKS : 0)) * prices.click,
  },
  find: {
    title: (_, { categories }) => (categories.length > 1 ? "Mark every object" : `Mark every ${categories[0]}`),
    tools: ["find", "remove", "split", ...MENDING],
    answer: findings,
    seconds: findingSeconds,
  },
  check: {
    title: () => "Mark only the bad ones",
    tools: [],
    answer: ({ objects, verdicts }) => ({ verdicts: Object.fromEntries(objects.map(({ id }) => [id, verdicts[id] ?? "good"])) }),
  },
};
