// What each kind of edit does to the state of a task. An edit is plain JSON, and a state is never changed.

import { Mask } from "../shared/mask.js";

/**
 * An object on the image. A task about one object has just that one.
 * @typedef {object} Thing
 * @property {string} key
 * @property {string} [id] of the task's object that this is, or that it takes the place of
 * @property {string} category
 * @property {Mask} mask
 * @property {boolean} isGiven whether the mask is still the task's
 * @property {number[][]} clicks all that went into it
 * @property {number[]} [box] the box that it was made from
 * @property {Prompt} [prompt] what the server was last asked, unless it has been drawn on since
 * @property {boolean} [isWaiting] for the reply
 *
 * @typedef {{clicks: number[][], box?: number[], start?: Mask, side?: number, split?: boolean}} Prompt
 *
 * @typedef {object} State
 * @property {Thing[]} objects
 * @property {Mask} blank
 * @property {number[][]} ring the corners of a shape that is still open
 * @property {boolean} ringAdds
 * @property {number[]} [box]
 * @property {number | null} [choice]
 * @property {Record<string, string>} verdicts
 * @property {{whole: Thing, clicks: number[][]}} [splitting] an object, and the clicks that divide it
 * @property {Prompt} [question] what the last edit needs the server's reply to
 *
 * An edit of one object names its key as `object`. If that is new, `category` is its category.
 * @typedef {{type: string, object?: string, category?: string, reply?: any, [detail: string]: any}} Edit
 */

/** The key of a task's only object, which an edit means unless it names another. */
export const THE_OBJECT = "the object";
const MAX_CLICKS = 32;

/** @returns {State} */
export function firstState({ width, height }, /** @type {Thing[]} */ objects) {
  return { objects, blank: new Mask(width, height), ring: [], ringAdds: true, verdicts: {} };
}

/** @returns {Thing} */
const thingOf = ({ objects, blank }, /** @type {Edit} */ { object: key, category }) =>
  objects.find((thing) => thing.key === key) ?? { key, category, mask: blank, isGiven: false, clicks: [] };

/** The objects, with `things` in the place of those that `isOld`. */
const swapped = ({ objects }, isOld, ...things) => ({ objects: [...objects.filter((thing) => !isOld(thing)), ...things] });

/** @param {Partial<Thing>} changes */
const changed = (state, edit, changes) => swapped(state, ({ key }) => key === edit.object, { ...thingOf(state, edit), ...changes });

const drawnOn = (state, edit, draw) =>
  changed(state, edit, { mask: draw(thingOf(state, edit).mask), isGiven: false, prompt: undefined });

/** Parts take the place of the whole, or of its earlier parts. Each counts as one click. */
function divided(state, whole, masks, clicks = masks.map((mask) => [...mask.heart, 1])) {
  const { id, category, key } = whole;
  const parts = masks.map((mask, i) => ({ key: `${key}/${i}`, id, category, mask, isGiven: false, clicks: [clicks[i]] }));
  return swapped(state, (thing) => thing.key === key || thing.key.startsWith(`${key}/`), ...parts);
}

/** The two sides of a line, which goes straight on at both ends. No pixel is lost. */
export function sidesOf(mask, points) {
  const [[x0, y0], [x1, y1]] = [points[0], points.at(-1)];
  const stretch = (2 * (mask.width + mask.height)) / (Math.hypot(x1 - x0, y1 - y0) || 1);
  const [dx, dy] = [(x1 - x0) * stretch, (y1 - y0) * stretch];
  const around = [[x1 + dx, y1 + dy], [x1 + dx + dy, y1 + dy - dx], [x0 - dx + dy, y0 - dy - dx], [x0 - dx, y0 - dy]];
  const side = mask.withPolygon(points.concat(around), false);
  return [side, mask.without(side)];
}

/** A click goes on from the last prompt, or else from the mask as it stands. A box starts afresh. */
function prompt(state, edit) {
  const { click, box, side, reply } = edit;
  const thing = thingOf(state, edit);
  const goesOn = thing.prompt?.clicks.length < MAX_CLICKS;
  const earlier = goesOn ? thing.prompt : { clicks: [], side, start: thing.mask.isEmpty ? undefined : thing.mask };
  const asked = box ? { clicks: [], side, box } : { ...earlier, clicks: [...earlier.clicks, click] };
  const mask = reply ? Mask.fromRle(reply.mask) : thing.mask;
  const effort = box ? { box } : { clicks: [...thing.clicks, click].slice(-MAX_CLICKS) };
  return {
    ...changed(state, edit, { ...effort, mask, prompt: asked, isGiven: false, isWaiting: !reply }),
    box: reply && (mask.box ?? undefined),
    question: reply ? undefined : asked,
  };
}

/** The first click of a split only marks a part. Each one after it divides the whole anew. */
function seed(state, edit) {
  const { whole, clicks: earlier } = edit.goesOn ? state.splitting : { whole: thingOf(state, edit), clicks: [] };
  const clicks = [...earlier, edit.click];
  const splitting = { whole, clicks };
  if (clicks.length < 2) return { splitting };
  if (!edit.reply) return { splitting, question: { clicks, start: whole.mask, split: true } };
  return { splitting, ...divided(state, whole, edit.reply.parts.map(Mask.fromRle), clicks) };
}

/** @type {Record<string, (state: State, edit: Edit) => Partial<State>>} */
const EDITS = {
  choose: (_, { choice }) => ({ choice }),
  judge: ({ verdicts }, { id, verdict }) => ({ verdicts: { ...verdicts, [id]: verdict } }),
  box: (_, { box }) => ({ box, ring: [] }),
  points: ({ ring }, { points, adds }) => ({ ring: ring.concat(points), ringAdds: adds }),
  move: ({ ring }, { index, to }) => ({ ring: ring.with(index, to) }),
  close(state, edit) {
    const { points = [], adds = state.ringAdds } = edit;
    return { ...drawnOn(state, edit, (mask) => mask.withPolygon(state.ring.concat(points), adds)), ring: [] };
  },
  abandon: () => ({ ring: [] }),
  stroke(state, edit) {
    const { points, radius, adds } = edit;
    return drawnOn(state, edit, (start) => points.reduce((mask, to, i) => mask.withStroke(points[i - 1] ?? to, to, radius, adds), start));
  },
  clear: (state, edit) => ({ ...drawnOn(state, edit, () => state.blank), ring: [], box: undefined }),
  prompt,
  seed,
  slice(state, edit) {
    const whole = thingOf(state, edit);
    const sides = sidesOf(whole.mask, edit.points);
    return sides.some((side) => side.isEmpty) ? {} : divided(state, whole, sides);
  },
  remove: (state, { keys }) => swapped(state, ({ key }) => keys.includes(key)),
  relabel: (state, edit) => changed(state, edit, { category: edit.category }),
};

/** @type {(state: State, edit: Edit) => State} */
export const apply = (state, edit) => ({
  ...state,
  splitting: undefined,
  question: undefined,
  ...EDITS[edit.type](state, { object: THE_OBJECT, ...edit }),
});
