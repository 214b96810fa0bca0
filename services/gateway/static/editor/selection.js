// Among the many objects of a `find`: which one an edit is meant for, and which category it gets.

import { newKey } from "../shared/api.js";
import { Categories } from "./categories.js";
import { presentIn } from "./kinds.js";
import { objectAlong, objectsAt } from "./tools.js";

/** @import { Edit, Thing } from "./edits.js" */

/** About the root of a middling object's area, by which the server knows how far to zoom in. */
export function usualSide(/** @type {{mask: Thing["mask"]}[]} */ objects) {
  const sides = objects.filter(({ mask }) => mask.box).map(({ mask: { box } }) => 0.85 * Math.sqrt(box[2] * box[3]));
  return sides.sort((a, b) => a - b)[sides.length >> 1];
}

export class Selection {
  categories = new Categories((name, isCorrection) => this.#relabel(name, isCorrection));
  #key = null;
  /** Whether it was chosen on purpose, and is not just the last to have been edited. */
  #isPicked = false;
  #lastRelabelled = null;
  #wasGivenAny = false;

  /** @param {import("./editor.js").Host} host @param {import("../shared/stage.js").Stage} stage */
  constructor(host, stage) {
    this.host = host;
    this.stage = stage;
  }

  get thing() {
    return presentIn(this.host.state).find(({ key }) => key === this.#key);
  }

  /** The object under the cursor. */
  get hovered() {
    const { cursor } = this.stage;
    return cursor ? objectsAt(this.host.state, this.stage.toImage(cursor))[0] : undefined;
  }

  get advice() {
    const { thing, categories } = this;
    if (!thing || !this.#isPicked) return null;
    const relabel = categories.names.length > 1 ? " Choose a class to change it." : "";
    return `Selected: ${thing.category}.${relabel} Shift-click to add to it or take away. Delete removes it.`;
  }

  open(/** @type {import("./kinds.js").Task} */ { categories, objects }) {
    this.#key = null;
    this.#wasGivenAny = objects?.length > 0;
    const groups = [...Map.groupBy(objects ?? [], ({ category }) => category)].sort(([, a], [, b]) => b.length - a.length);
    this.categories.open(categories, groups.map(([name]) => name));
  }

  /** Tapping again goes on to the object underneath, and at last to none. @param {Thing[]} among */
  pick(among) {
    this.#set(among[this.#isPicked ? among.indexOf(this.thing) + 1 : 0]);
  }

  /** The edit, with the object that it is for. Null if it needs one and has none. @param {Edit} edit */
  aim(edit) {
    const { state } = this.host;
    const path = edit.type === "close" ? state.ring.concat(edit.points ?? []) : (edit.points ?? (edit.click ? [edit.click] : []));
    if (edit.object || !["prompt", "stroke", "close"].includes(edit.type)) return edit;
    const adds = edit.type === "prompt" ? edit.click?.[2] !== 0 : (edit.adds ?? state.ringAdds);
    const selected = this.thing;
    const isNew = edit.isNew || (adds && edit.type === "close");
    const thing = isNew ? null : adds ? (selected ?? objectAlong(state, path)) : (objectAlong(state, path, selected) ?? selected);
    if (!thing && !adds) return null;
    const side = edit.type === "prompt" && !this.#wasGivenAny ? usualSide(state.objects) : undefined;
    return { ...edit, side, object: thing?.key ?? newKey(), category: thing?.category ?? this.categories.current };
  }

  /** The object of an edit that has been made is the one that the next will go on with. */
  follow(/** @type {Edit} */ { object }) {
    if (object && object !== this.#key) this.#set(this.host.state.objects.find(({ key }) => key === object), false);
  }

  /** Whether the key was one of these. */
  key(key) {
    if (/^\d$/.test(key)) this.categories.type(key);
    else if (key === "escape") this.#set(undefined);
    else if (key === "j" || key === "k") this.#step(key === "j" ? 1 : -1);
    else if (key !== "delete") return false;
    else {
      const thing = (this.#isPicked && this.thing) || this.hovered;
      if (thing) this.host.add({ type: "remove", keys: [thing.key] });
    }
    return true;
  }

  #set(thing, isPicked = true) {
    this.#key = thing?.key;
    this.#isPicked = isPicked;
    this.host.refresh();
  }

  /** Go to the next object, from the top down. */
  #step(by) {
    const inOrder = this.host.state.objects.filter(({ mask }) => !mask.isEmpty);
    inOrder.sort((a, b) => a.mask.box[1] - b.mask.box[1] || a.mask.box[0] - b.mask.box[0]);
    const index = inOrder.indexOf(this.thing);
    const next = inOrder.at(index < 0 ? Math.min(0, by) : (index + by) % inOrder.length);
    if (next) this.stage.visit(next.mask.heart);
    this.#set(next);
  }

  /** Once the pointer has left a new object, a category is meant for the next one. */
  #relabel(category, isCorrection) {
    const { thing, stage } = this;
    const isPointedAt = thing && stage.cursor && (thing.isWaiting || thing.mask.has(stage.toImage(stage.cursor)));
    if (!isCorrection) this.#lastRelabelled = thing && (this.#isPicked || isPointedAt) ? thing.key : null;
    const target = this.host.state.objects.find(({ key }) => key === this.#lastRelabelled);
    if (target && target.category !== category) this.host.add({ type: "relabel", object: target.key, category });
    this.#set(thing, false);
  }
}
