// The gallery by object, and what the operator can decide about one.

import { ApiError, get, newKey, post, withQuery } from "../../shared/api.js";
import { element } from "../../shared/dom.js";
import { Mask } from "../../shared/mask.js";
import { drawImage, drawMask, fitView } from "../../shared/overlay.js";
import { badge, capital, number, percent, quality } from "../format.js";
import { actionButton } from "../widgets.js";
import { paintItem, provenance, titleOf } from "./items.js";
import { choice, choices, failedPicture, heading, note, TILE_MASK_SIDE, tileCanvas } from "./tiles.js";
import { Viewer } from "./viewer.js";

const PROBLEM = "problem:";
const FILTERS = {
  worst: { order: "worst" },
  given: { order: "given" },
  doubtful: { order: "doubtful" },
  failed: { status: "failed" },
  removed: { removed: true },
};
const NOTHING = {
  doubtful: "No object is in doubt.",
  failed: "Nothing has failed.",
  removed: "No object has been removed.",
};
const AWAITED = {
  pick: "Awaits a pick",
  box: "Awaits a box",
  outline: "Awaits an outline",
  draw: "Awaits a drawing",
  click: "Awaits clicks",
  check: "Awaits a check",
};

const qualityBadge = ({ quality: value, removed }) =>
  value !== null && !removed && badge(quality(value), value < 0.5 ? "error" : value < 0.75 ? "warning" : "good");

function paintWhole(context, picture, item) {
  paintItem(context, picture, item, item.mask && Mask.fromRle(item.mask), fitView(context.canvas, [0, 0, item.width, item.height]));
}

function paintCrop(context, crop, { mask, view: box }) {
  const [x, y, width, height] = box;
  const view = fitView(context.canvas, box);
  drawImage(context, crop, { width, height }, { x: view.x + x * view.scale, y: view.y + y * view.scale, scale: view.scale });
  if (mask) drawMask(context, Mask.fromRle(mask), view);
}

export class ObjectTiles {
  /** @param {import("./gallery.js").Gallery} gallery */
  constructor(gallery) {
    this.gallery = gallery;
    this.viewer = new Viewer(this);
  }

  get hasMany() {
    return this.gallery.batch.objects === "all";
  }

  views({ counts, learns, by_problem: byProblem }) {
    const problems = Object.entries(byProblem).map(([name, times]) => [PROBLEM + name, `${capital(name)} (${number(times)})`]);
    return [
      ["worst", "Worst first"],
      ["given", "In upload order"],
      this.hasMany && ["doubtful", learns ? "Least likely to be real" : "Lowest score first"],
      problems.length > 1 && [`${PROBLEM}any`, "Any problem"],
      ...problems,
      ["failed", "Failed only"],
      counts.removed && ["removed", "Removed"],
    ].filter(Boolean);
  }

  async page(view, query) {
    const filter = FILTERS[view] ?? { order: "worst", problem: view.slice(PROBLEM.length) };
    const { items, next } = await get(withQuery(`${this.gallery.path}/items`, { ...query, ...filter, mask_side: this.#maskSide }));
    return { rows: items, next };
  }

  nothing(view) {
    const none = this.gallery.isOpen ? "No masks to review. They appear here as they are made." : "There are no masks to review.";
    return NOTHING[view] ?? (view.startsWith(PROBLEM) ? "No object has this problem." : none);
  }

  picture(item) {
    if (item.status === "failed") return failedPicture(item.error);
    const isCropped = this.hasMany && item.crop_url;
    const paint = (context, picture) => (isCropped ? paintCrop : paintWhole)(context, picture, item);
    const canvas = tileCanvas(isCropped ? item.crop_url : item.thumbnail_url, paint);
    return actionButton(canvas, { class: "picture", "aria-label": `Look at ${titleOf(item, this.hasMany)}` }, () => this.viewer.open(item));
  }

  caption(item) {
    const { hasMany } = this;
    const isInDoubt = item.score !== null && item.score < 0.995 && !item.accepted && !item.removed;
    const remarks = [item.problem && badge(capital(item.problem), "warning"), isInDoubt && badge(`${percent(item.score)} real`)];
    return [
      heading(hasMany ? item.category : item.name, qualityBadge(item)),
      hasMany && note([item.name]),
      note([provenance(item, this.gallery.isOpen)]),
      remarks.some(Boolean) && element("div", { class: "remarks row" }, ...remarks),
      choices(...this.#choices(item)),
    ];
  }

  accept(item, gold = false) {
    return this.decide(item, "accept", { version: item.version, gold });
  }

  decide(item, action, body = {}) {
    return this.#change(item, `items/${item.id}/${action}`, body);
  }

  /** Change which objects its image has. */
  mend(item, changes) {
    return this.#change(item, `images/${item.image}/mend`, changes);
  }

  /** A crop needs its mask at full size. */
  get #maskSide() {
    return this.hasMany ? 0 : TILE_MASK_SIDE;
  }

  #choices(item) {
    const { isOpen } = this.gallery;
    const button = (label, action) => choice(label, titleOf(item, this.hasMany), action);
    const send = isOpen && !item.requested && item.image && button("Send to a person", () => this.decide(item, "send", { kind: "draw" }));
    const awaited = isOpen && item.waiting && badge(AWAITED[item.waiting]);
    if (item.removed && this.hasMany) return [button("Put back", () => this.#putBack(item))];
    if (item.status === "failed") return [isOpen && item.image && button("Try again", () => this.decide(item, "retry")), send, awaited];
    if (item.status !== "ok") return [];
    if (item.accepted) return [badge(item.gold ? "Gold" : "Accepted", "good"), isOpen && button("Undo", () => this.decide(item, "unaccept"))];
    const remove = button("Remove", () => this.mend(item, { remove: [item.id] }));
    return [isOpen && button("Accept", () => this.accept(item)), this.hasMany ? remove : send, awaited];
  }

  async #putBack(item) {
    const { versions } = await get(`${this.gallery.path}/items/${item.id}`);
    const version = 1 + versions.findLastIndex(({ mask }) => !Mask.fromRle(mask).isEmpty);
    if (!version) throw new ApiError(409, "no_version", "It has never had a mask. Open it, and mark it yourself.");
    await this.decide(item, "restore", { version });
  }

  async #change({ id }, route, body) {
    const { gallery } = this;
    try {
      await post(`${gallery.path}/${route}`, body, { key: newKey() });
    } finally {
      // Also after a refusal, whose cause may be that the mask has changed.
      gallery.replace(await get(withQuery(`${gallery.path}/items/${id}`, { mask_side: this.#maskSide })));
    }
  }
}
