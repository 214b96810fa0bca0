// What a person has done on one task, as a list of edits. The list is plain JSON, so it is both
// the undo history and what survives a reload.

/** Each kind of edit, as the change that it makes to `{mask, ring, ringAdds, box, choice}`. */
const EDITS = {
  choose: (_, { choice }) => ({ choice }),
  box: (_, { box }) => ({ box, ring: [] }),
  points: ({ ring }, { points, adds }) => ({ ring: ring.concat(points), ringAdds: adds }),
  move: ({ ring }, { index, to }) => ({ ring: ring.with(index, to) }),
  close: ({ mask, ring, ringAdds }, { points = [], adds = ringAdds }) => ({
    mask: mask.withPolygon(ring.concat(points), adds),
    ring: [],
  }),
  abandon: () => ({ ring: [] }),
  stroke: ({ mask }, { points, radius, adds }) => ({
    mask: points.reduce((painted, to, i) => painted.withStroke(points[i - 1] ?? to, to, radius, adds), mask),
  }),
  clear: ({ mask }) => ({ mask: mask.cleared(), ring: [], box: null }),
};

export const apply = (state, edit) => ({ ...state, ...EDITS[edit.type](state, edit) });

export class Sketch {
  #states;
  #undone = [];

  constructor(start, edits = []) {
    this.edits = [];
    this.#states = [{ mask: start, ring: [], ringAdds: true, box: null, choice: undefined }];
    edits.forEach((edit) => this.add(edit));
  }

  get state() {
    return this.#states.at(-1);
  }

  get canUndo() {
    return this.edits.length > 0;
  }

  get canRedo() {
    return this.#undone.length > 0;
  }

  add(edit) {
    this.#push(edit);
    this.#undone = [];
  }

  undo() {
    if (!this.canUndo) return;
    this.#undone.push(this.edits.pop());
    this.#states.pop();
  }

  redo() {
    if (this.canRedo) this.#push(this.#undone.pop());
  }

  #push(edit) {
    this.#states.push(apply(this.state, edit));
    this.edits.push(edit);
  }
}
