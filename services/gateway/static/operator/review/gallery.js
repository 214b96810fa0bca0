// One page of a batch, by image or by object. Where it stands is kept in the address.

import { all, attempt, byId, element, setText } from "../../shared/dom.js";
import { number } from "../format.js";
import { onClick } from "../widgets.js";
import { ImageTiles } from "./image_tiles.js";
import { ObjectTiles } from "./object_tiles.js";

/** @typedef {{by?: string, view?: string, category?: string, cursors?: string[]}} Place `cursors` lead to the page */

const PAGE_SIZE = 24;

/** @returns {Place} */
function placeInAddress() {
  const query = new URLSearchParams(location.search);
  return { by: query.get("by"), view: query.get("view"), category: query.get("class"), cursors: query.getAll("cursor") };
}

function putInAddress(/** @type {Place} */ { by, view, category, cursors = [] }) {
  const pairs = [["by", by], ["view", view], ["class", category], ...cursors.map((cursor) => ["cursor", cursor])];
  const address = new URL(location.href);
  address.search = new URLSearchParams(pairs.filter(([, value]) => value)).toString();
  history.replaceState(null, "", address);
}

/** A list that is in use keeps its old counts, or it would close under the pointer. */
function setOptions(id, options, chosen) {
  const select = byId(id);
  const hasSameValues = options.length === select.length && options.every(([value], index) => value === select.options[index].value);
  if (select !== document.activeElement || !hasSameValues) {
    select.replaceChildren(...options.map(([value, label]) => element("option", { value }, label)));
  }
  select.value = chosen;
}

export class Gallery {
  /** @type {Record<string, import("./tiles.js").Listing>} */
  #listings = { image: new ImageTiles(this), object: new ObjectTiles(this) };
  #place = placeInAddress();
  #next = null;
  #progress = null;
  #loads = 0;
  #tiles = new Map();
  /** The ids on each page so far. Accepting a mask moves it to the end, where it would come round again. */
  #pages = [];

  constructor(path) {
    this.path = path;
    const onChange = (control, placeOf) =>
      control.addEventListener("change", () => attempt(byId("latest"), "gallery-problem", () => this.go(placeOf(control.value))));
    onChange(byId("view"), (view) => ({ by: this.#by, view, category: this.category }));
    onChange(byId("class"), (category) => ({ ...this.#place, category, cursors: [] }));
    for (const radio of all("[name=by]")) onChange(radio, (by) => ({ by, category: this.category }));
    onClick("latest", () => this.go({ ...this.#place, cursors: [] }), "gallery-problem");
    onClick("next", () => this.turnTo({ ...this.#place, cursors: [...this.#cursors, this.#next] }), "gallery-problem");
    onClick("previous", () => this.turnTo({ ...this.#place, cursors: this.#cursors.slice(0, -1) }), "gallery-problem");
  }

  get isOpen() {
    return this.batch.state !== "cancelled";
  }

  get category() {
    return this.#place.category || null;
  }

  /** Follow the batch's progress, but never move tiles from under someone who is using them. */
  async update(batch) {
    const [isFirst, wasOpen] = [!this.batch, this.batch && this.isOpen];
    this.batch = batch;
    const { counts, tasks, state, finder } = batch;
    const progress = JSON.stringify([counts, tasks.answered, tasks.open + tasks.leased, state, finder?.revision, finder?.searching, batch.quality?.mean]);
    if (progress === this.#progress) return;
    const isInUse = this.#cursors.length > 0 || byId("viewer").open || byId("gallery").matches(":hover, :focus-within");
    if (isInUse && !isFirst && wasOpen === this.isOpen) {
      byId("latest").hidden = false;
      this.#showControls();
    } else {
      await this.go(this.#place);
      this.#progress = progress;
    }
  }

  /** @param {Place} place */
  async go(place) {
    const load = ++this.#loads;
    if (place !== this.#place) this.#tiles.clear(); // their links lead back to the old place
    this.#place = place;
    putInAddress(place);
    const view = this.#showControls();
    const { rows: listed, next } = await this.#listing.page(view, { category: this.category, cursor: this.#cursors.at(-1), limit: PAGE_SIZE });
    if (load !== this.#loads) return;

    this.#pages.length = this.#cursors.length;
    const passed = new Set(this.#pages.flat());
    const rows = listed.filter(({ id }) => !passed.has(id));
    this.#pages.push(rows.map(({ id }) => id));
    this.#next = next;
    this.#tiles = new Map(rows.map((row) => [row.id, this.#tileFor(row)]));
    byId("gallery").replaceChildren(...[...this.#tiles.values()].map(({ node }) => node));
    byId("gallery-empty").hidden = rows.length > 0;
    setText("gallery-empty-text", next ? "There are none on this page. Try the next." : this.#cursors.length ? "That was the last of them." : this.#listing.nothing(view));
    byId("latest").hidden = true;
    byId("pager").hidden = !next && !this.#cursors.length;
    byId("previous").hidden = !this.#cursors.length;
    byId("next").hidden = !next;
    setText("page-number", `Page ${this.#cursors.length + 1}`);
  }

  /** @param {Place} place */
  async turnTo(place) {
    await this.go(place);
    byId("review-part").scrollIntoView();
  }

  /** Show a row as it now is, in its old place. */
  replace(row) {
    const old = this.#tiles.get(row.id);
    if (!old) return;
    const tile = this.#tileFor(row);
    this.#tiles.set(row.id, tile);
    old.node.replaceWith(tile.node);
    tile.node.querySelector(".choices")?.focus({ preventScroll: true });
  }

  get #cursors() {
    return this.#place.cursors ?? [];
  }

  /** A batch that learns starts with no objects, and its trouble is with whole images. */
  get #by() {
    const { objects, learns } = this.batch;
    if (objects === "one") return "object";
    return ["image", "object"].includes(this.#place.by) ? this.#place.by : learns ? "image" : "object";
  }

  get #listing() {
    return this.#listings[this.#by];
  }

  /** Returns the view that is chosen. */
  #showControls() {
    const { batch } = this;
    const views = this.#listing.views(batch);
    const [view] = views.find(([value]) => value === this.#place.view) ?? views[0];
    setOptions("view", views, view);
    const names = new Set([...Object.keys(batch.by_category), this.category].filter(Boolean));
    const classes = [...names].sort().map((name) => [name, `${name} (${number(batch.by_category[name] ?? 0)})`]);
    setOptions("class", [["", "All classes"], ...classes], this.category ?? "");
    byId("class").hidden = classes.length < 2 && !this.category;
    byId("by").hidden = batch.objects === "one";
    for (const radio of all("[name=by]")) radio.checked = radio.value === this.#by;
    byId("gallery").dataset.by = batch.objects === "one" ? "image" : this.#by;
    const ofObjects = batch.objects === "one" ? "One sent to a person goes first, once the budget can pay." : "Open one to mend it, or to send it to a person.";
    const advice = this.#by === "image" ? "Open an image to mend it with clicks. That costs nothing." : `Accepting a mask stops spending on it. ${ofObjects}`;
    setText("gallery-advice", this.isOpen ? advice : "");
    return view;
  }

  /** A tile keeps its picture for as long as its masks are the same. */
  #tileFor(row) {
    const old = this.#tiles.get(row.id);
    const isSame = old?.row.status === row.status && old.row.version === row.version;
    const picture = isSame ? old.picture : this.#listing.picture(row);
    const caption = element("div", { class: "caption stack tight" }, ...this.#listing.caption(row));
    return { row, picture, node: element("li", { class: "card tile" }, picture, caption) };
  }
}
