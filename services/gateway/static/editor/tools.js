// A tool turns a gesture into an edit of the sketch, or into nothing.

/**
 * @typedef {object} Gesture
 * @property {number[][]} points its path, in image pixels
 * @property {boolean} dragged whether it was more than a tap
 * @property {number} reach how near, in image pixels, counts as touching something
 * @property {number} panel the canvas that it was on
 * @property {boolean} isModified Shift, Alt, Ctrl or Command was held
 * @property {boolean} isRight it was the right button
 * @property {boolean} isLong a finger or a pen stayed down
 *
 * @typedef {object} Tool
 * @property {(gesture: Gesture, state: State, hand: {radius: number, selected?: Thing}) => Edit | null} edit
 * @property {string} advice
 * @property {boolean} [dragPans]
 * @property {boolean} [isRound] it paints with the brush
 * @property {boolean} [keepsRing] it can go on with an open shape
 * @property {boolean} [takesRight] the right button means something to it
 * @property {(gesture: Gesture) => "box" | "line"} [trail] what a drag shows while it is under way
 */

import { sidesOf } from "./edits.js";

/** @import { Edit, State, Thing } from "./edits.js" */

const near = (a, b, reach) => Math.hypot(a[0] - b[0], a[1] - b[1]) <= reach;

/** The whole-pixel box with these opposite corners, cut to the image. Null if it has no area. */
export function boxBetween(a, b, { width, height }) {
  const [[left, right], [top, bottom]] = [width, height].map((size, axis) =>
    [a[axis], b[axis]].map((at) => Math.min(size, Math.max(0, Math.round(at)))).sort((p, q) => p - q),
  );
  return left < right && top < bottom ? [left, top, right - left, bottom - top] : null;
}

/** The box with each side that `from` touches moved to `to`. Null if it touches none. */
function resize([x, y, width, height], from, to, reach, image) {
  const corners = [[x, y], [x + width, y + height]];
  let touched = false;
  for (const axis of [0, 1]) {
    if (from[axis] < corners[0][axis] - reach || from[axis] > corners[1][axis] + reach) return null;
    const gaps = corners.map((corner) => Math.abs(corner[axis] - from[axis]));
    const side = gaps[0] < gaps[1] ? 0 : 1;
    if (gaps[side] <= reach) {
      corners[side][axis] = to[axis];
      touched = true;
    }
  }
  return touched ? boxBetween(...corners, image) : null;
}

function box({ points, dragged, reach }, state) {
  const [from, to] = [points[0], points.at(-1)];
  if (!dragged && !state.ring.length) return { type: "points", points: [from], adds: true };
  const resized = dragged && state.box && resize(state.box, from, to, reach, state.blank);
  const drawn = resized || boxBetween(dragged ? from : state.ring[0], to, state.blank);
  return drawn && { type: "box", box: drawn };
}

const polygon = (adds) => ({ points, dragged, reach }, { ring }) => {
  const [from, to] = [points[0], points.at(-1)];
  const index = ring.findIndex((corner) => near(corner, from, reach));
  if (!dragged) {
    // Tapping the first corner closes the shape, and so does a double tap on the last.
    const closes = ring.length > 2 && (index === 0 || near(ring.at(-1), from, reach / 4));
    return closes ? { type: "close", adds } : { type: "points", points: [from], adds };
  }
  // A drag from the last corner goes on tracing. From any other, it moves that corner.
  if (index >= 0 && !near(ring.at(-1), from, reach)) return { type: "move", index, to };
  const start = ring[0] ?? from;
  const cameBack = near(start, to, reach) && points.some((point) => !near(point, start, 2 * reach));
  return { type: cameBack ? "close" : "points", points, adds };
};

/** The objects at a point, the smallest first. */
export function objectsAt(/** @type {State} */ { objects }, point) {
  const extent = ({ mask }) => mask.box[2] * mask.box[3];
  return objects.filter(({ mask }) => mask.has(point)).sort((a, b) => extent(a) - extent(b));
}

/** The object that most of a path lies on, or the `selected` one if it lies on that at all. */
export function objectAlong(/** @type {State} */ { objects }, points, selected = undefined) {
  const path = points.flatMap(([x1, y1], i) => {
    const [x0, y0] = points[i - 1] ?? points[0];
    const steps = Math.max(1, Math.ceil(Math.hypot(x1 - x0, y1 - y0) / 2));
    return Array.from({ length: steps }, (_, step) => [x1 + ((x0 - x1) * step) / steps, y1 + ((y0 - y1) * step) / steps]);
  });
  const crossed = objects.map((thing) => ({ thing, length: path.filter((point) => thing.mask.has(point)).length }));
  const touched = crossed.filter(({ length }) => length).sort((a, b) => b.length - a.length).map(({ thing }) => thing);
  return touched.includes(selected) ? selected : touched[0];
}

/** A click, or for a drag a box, for the server to make a mask from. */
function prompt({ points, dragged }, { blank }, isOn) {
  const [x, y] = points[0];
  if (!dragged) return x >= 0 && y >= 0 && x < blank.width && y < blank.height ? { type: "prompt", click: [x, y, Number(isOn)] } : null;
  const drawn = boxBetween(points[0], points.at(-1), blank);
  return drawn && { type: "prompt", box: drawn };
}

const click = (gesture, state) => prompt(gesture, state, !(gesture.isModified || gesture.isRight || gesture.isLong));
const unclick = (gesture, state) => prompt({ ...gesture, dragged: false }, state, false);

/** @type {Tool["edit"]} */
function remove({ points, dragged, reach }, state) {
  const [from, to] = [points[0], points.at(-1)];
  const isInBox = ({ mask }) => mask.heart.every((at, axis) => (at - from[axis]) * (at - to[axis]) <= 0);
  const drawn = state.objects.filter(({ mask }) => !mask.isEmpty);
  // A speck is hard to hit, so a near miss counts.
  const isSpeckNearby = ({ mask }) => Math.max(...mask.box.slice(2)) < reach && near(mask.heart, from, reach);
  const tapped = () => [...objectsAt(state, from), ...drawn.filter(isSpeckNearby)].slice(0, 1);
  const keys = (dragged ? drawn.filter(isInBox) : tapped()).map(({ key }) => key);
  return keys.length ? { type: "remove", keys } : null;
}

/** @type {Tool["edit"]} */
function split({ points, dragged, reach }, state, { selected }) {
  const { splitting } = state;
  const click = [...points[0], 1];
  if (!dragged && splitting?.whole.mask.has(click)) {
    return splitting.clicks.some((earlier) => near(earlier, click, reach / 2)) ? null : { type: "seed", click, goesOn: true };
  }
  const whole = objectAlong(state, dragged ? points : [click], selected);
  if (!whole) return null;
  if (!dragged) return { type: "seed", object: whole.key, click };
  return sidesOf(whole.mask, points).some((side) => side.isEmpty) ? null : { type: "slice", object: whole.key, points };
}

/** Nearly all of a `find`, with no change of tool. @type {Tool["edit"]} */
function find(gesture, state, hand) {
  const { points: [point], dragged, reach, isModified, isRight, isLong } = gesture;
  const { selected } = hand;
  if (dragged && isModified) return split(gesture, state, hand);
  if (!dragged) {
    if (isRight || isLong) return remove(gesture, state, hand);
    if (isModified && selected) return prompt(gesture, state, !selected.mask.has(point));
    // The second half of a double click is not another object.
    if (state.objects.some(({ isWaiting, clicks }) => isWaiting && clicks.some((earlier) => near(earlier, point, reach)))) return null;
    const under = objectsAt(state, point);
    if (under.length) return { type: "select", among: under };
  }
  const edit = prompt(gesture, state, true);
  return edit && { ...edit, isNew: true };
}

const brush = (adds) => ({ points }, _, { radius }) => ({ type: "stroke", points, radius, adds });

/** @type {Record<string, Tool>} */
export const TOOLS = {
  pick: {
    edit: ({ panel }) => ({ type: "choose", choice: panel }),
    dragPans: true,
    advice: "Press a mask’s number or tap it, then submit. Scroll or pinch to look closer.",
  },
  find: {
    edit: find,
    takesRight: true,
    trail: ({ isModified }) => (isModified ? "line" : "box"),
    advice: "Tap or box a missing object to add it. Right-click or hold a wrong one to remove it.",
  },
  remove: { edit: remove, takesRight: true, trail: () => "box", advice: "Tap an object to remove it, or drag a box around several." },
  split: { edit: split, trail: () => "line", advice: "Draw a line between merged objects, or tap the middle of each." },
  click: {
    edit: click,
    takesRight: true,
    trail: () => "box",
    advice: "Tap the object, or drag a box around it. Shift-click, right-click or hold to take away.",
  },
  unclick: { edit: unclick, takesRight: true, advice: "Tap what does not belong to the object." },
  box: { edit: box, keepsRing: true, advice: "Drag from corner to corner, or tap two corners. Drag a side to adjust it." },
  polygon: { edit: polygon(true), keepsRing: true, advice: "Tap corners or trace the edge. Return to the first point to close the shape." },
  cut: { edit: polygon(false), keepsRing: true, advice: "Go around what does not belong. Return to the first point to remove it." },
  brush: { edit: brush(true), isRound: true, advice: "Paint over what is missing." },
  eraser: { edit: brush(false), isRound: true, advice: "Paint over what does not belong." },
  pan: { edit: () => null, dragPans: true, keepsRing: true, advice: "Drag to move the image. Scroll or pinch to zoom." },
};
