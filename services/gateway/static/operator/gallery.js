// One page of a batch's masks, and a closer look at one of them.

import { get, localUrl, newKey, post, withQuery } from "../shared/api.js";
import { byId, element, setText } from "../shared/dom.js";
import { badge, count, quality } from "./format.js";
import { Mask } from "../shared/mask.js";
import { drawImage, drawMask, fitView, loadImage, matchScreen } from "../shared/overlay.js";
import { Stage } from "../shared/stage.js";
import { actionButton, onClick } from "./widgets.js";

const PAGE_SIZE = 24;
const TILE_MASK_SIDE = 400;
const SOURCES = {
  auto: "Made by the computer",
  given: "As imported",
  pick: "Picked by a person",
  box: "From a person’s box",
  outline: "From a person’s outline",
  draw: "Drawn by a person",
};
const AWAITED = { pick: "Awaits a pick", box: "Awaits a box", outline: "Awaits an outline", draw: "Awaits a drawing" };

const qualityBadge = ({ quality: value }) =>
  value !== null && badge(quality(value), value < 0.5 ? "error" : value < 0.75 ? "warning" : "good");

function provenance(item) {
  if (item.status !== "ok") return item.status === "failed" ? "Failed" : `Waiting for ${item.waiting ? "a person" : "the computer"}`;
  return [SOURCES[item.source] + (item.worker ? `: ${item.worker}` : ""), item.doubted && "in doubt"].filter(Boolean).join(", ");
}

/** The latest version of each different mask that an item has had, newest first. */
function distinctVersions({ versions }) {
  const latest = new Map(versions.map((version, index) => [version.mask.counts, { ...version, number: index + 1 }]));
  return [...latest.values()].sort((a, b) => b.number - a.number);
}

function versionLabel({ number, source, origin, workers }, item) {
  const made = origin === "no-object" ? "No object" : SOURCES[source];
  return `${number === item.version ? "Now" : "Earlier"}: ${made}${workers.length ? ` (${workers.join(", ")})` : ""}`;
}

/** Paint an item whose mask may have been scaled down. */
function paintItem(context, picture, item, mask, view) {
  drawImage(context, picture, item, view);
  if (mask) drawMask(context, mask, { ...view, scale: (view.scale * item.width) / mask.width });
}

async function paintTile(canvas, item) {
  // The tile's name and buttons are still of use without its picture.
  const picture = await loadImage(localUrl(item.thumbnail_url)).catch(() => null);
  if (!picture) return;
  matchScreen(canvas);
  const view = fitView(canvas, [0, 0, item.width, item.height]);
  paintItem(canvas.getContext("2d"), picture, item, item.mask && Mask.fromRle(item.mask), view);
}

export class Gallery {
  #cursors = [null];
  #next = null;
  #progress = null;
  #loads = 0;
  #tiles = new Map();
  #viewed = null;
  #stage = new Stage(byId("viewer-stage"), { paint: (context) => this.#paintViewer(context), onGesture() {} });
  // Pictures are fetched only as their tiles come into view.
  #inView = new IntersectionObserver((entries) => {
    for (const { target } of entries.filter(({ isIntersecting }) => isIntersecting)) {
      this.#inView.unobserve(target);
      paintTile(target, this.#tiles.get(target.getAttribute("data-item")).item);
    }
  }, { rootMargin: "300px" });

  constructor(path) {
    this.path = path;
    this.#stage.dragPans = true;
    byId("view").addEventListener("change", () => byId("latest").click());
    onClick("latest", () => this.#load([null]), "gallery-problem");
    onClick("next", () => this.#turnTo([...this.#cursors, this.#next]), "gallery-problem");
    onClick("previous", () => this.#turnTo(this.#cursors.slice(0, -1)), "gallery-problem");

    const decide = (action) => async () => {
      await action(this.#viewed.item);
      byId("viewer").close();
    };
    onClick("viewer-accept", decide((item) => {
      const version = Number(byId("viewer-version").value);
      return version === item.version ? this.#accept(item) : this.#decide(item, "restore", { version });
    }), "viewer-problem");
    onClick("viewer-gold", decide((item) => this.#accept(item, true)), "viewer-problem");
    byId("viewer-version").addEventListener("change", () => this.#showVersion());
    onClick("viewer-send", decide((item) => this.#send(item, byId("viewer-kind").value)), "viewer-problem");
    onClick("viewer-session", async () => {
      const session = await post("/v1/sessions", { image: this.#viewed.item.image });
      location.assign(`/sessions/${session.id}`);
    }, "viewer-problem");
    byId("viewer-mask").addEventListener("change", () => this.#stage.redraw());
  }

  /** Follow the batch's progress, but never move tiles from under someone who is using them. */
  async update(batch) {
    this.isOpen = batch.state !== "cancelled";
    const { counts, tasks, state } = batch;
    const progress = JSON.stringify([counts.ok, counts.failed, tasks.answered, tasks.open + tasks.leased, counts.accepted, state, batch.quality?.mean]);
    if (progress === this.#progress) return;
    const isInUse = this.#cursors.length > 1 || byId("viewer").open || byId("gallery").matches(":hover, :focus-within");
    if (isInUse) byId("latest").hidden = false;
    else await this.#load([null]);
    if (!isInUse) this.#progress = progress;
  }

  async #turnTo(cursors) {
    await this.#load(cursors);
    byId("review-part").scrollIntoView();
  }

  async #load(cursors) {
    const [load, view] = [++this.#loads, byId("view").value];
    const filter = view === "failed" ? { status: view } : { order: view };
    const query = { ...filter, cursor: cursors.at(-1), limit: PAGE_SIZE, mask_side: TILE_MASK_SIDE };
    const { items, next } = await get(withQuery(`${this.path}/items`, query));
    if (load !== this.#loads) return;

    [this.#cursors, this.#next] = [cursors, next];
    this.#tiles = new Map(items.map((item) => [item.id, this.#tileFor(item)]));
    byId("gallery").replaceChildren(...[...this.#tiles.values()].map(({ node }) => node));
    byId("gallery-empty").hidden = items.length > 0;
    setText("gallery-empty-text", view === "failed" ? "No image has failed." : "No masks to review. They appear here as they are made.");
    byId("latest").hidden = true;
    byId("pager").hidden = !next && cursors.length === 1;
    byId("previous").hidden = cursors.length === 1;
    byId("next").hidden = !next;
    setText("page-number", `Page ${cursors.length}`);
  }

  /** A tile keeps its picture for as long as its mask is the same. */
  #tileFor(item) {
    const old = this.#tiles.get(item.id);
    const isSame = old?.item.status === item.status && old.item.version === item.version;
    const picture = isSame ? old.picture : this.#picture(item);
    const caption = element(
      "div",
      { class: "caption stack tight" },
      element("div", { class: "row spread" }, element("strong", { class: "truncate", title: item.name }, item.name), qualityBadge(item)),
      element("p", { class: "hint truncate" }, provenance(item)),
      item.status === "ok" && element("div", { class: "choices row", tabindex: -1 }, ...this.#choices(item)),
    );
    return { item, picture, node: element("li", { class: "card tile" }, picture, caption) };
  }

  #picture(item) {
    if (item.status === "failed") return element("p", { class: "picture" }, item.error);
    const canvas = element("canvas", { "data-item": item.id });
    const button = actionButton(canvas, { class: "picture", "aria-label": `Look at ${item.name}` }, () => this.#view(item));
    this.#inView.observe(canvas);
    return button;
  }

  #choices(item) {
    const button = (label, action) =>
      actionButton(label, { class: "small", "aria-label": `${label}: ${item.name}` }, () => action(item));
    const accept = this.isOpen && button("Accept", (item) => this.#accept(item));
    const send = this.isOpen && button("Send to a person", (item) => this.#send(item, "draw"));
    if (item.accepted) {
      const undo = this.isOpen && button("Undo", (item) => this.#decide(item, "unaccept", {}));
      return [badge(item.gold ? "Gold" : "Accepted", "good"), undo];
    }
    const awaited = this.isOpen && item.waiting && badge(AWAITED[item.waiting]);
    return [accept, !item.requested && send, awaited];
  }

  #accept(item, gold = false) {
    return this.#decide(item, "accept", { version: item.version, gold });
  }

  #send(item, kind) {
    return this.#decide(item, "send", { kind });
  }

  async #decide({ id }, action, body) {
    const path = `${this.path}/items/${id}`;
    try {
      await post(`${path}/${action}`, body, { key: newKey() });
    } finally {
      // Also after a refusal, whose cause may be that the mask has changed.
      const item = await get(withQuery(path, { mask_side: TILE_MASK_SIDE }));
      const [old, tile] = [this.#tiles.get(id), this.#tileFor(item)];
      this.#tiles.set(id, tile);
      old?.node.replaceWith(tile.node);
      tile.node.querySelector(".choices")?.focus({ preventScroll: true });
    }
  }

  async #view({ id }) {
    const item = await get(`${this.path}/items/${id}`);
    const picture = await createImageBitmap(await get(localUrl(item.url)));
    this.#viewed = { item, picture, mask: item.mask && Mask.fromRle(item.mask) };
    const score = item.quality === null ? [] : [`Quality ${quality(item.quality)} (${item.quality_basis})`];
    setText("viewer-name", item.name);
    setText("viewer-about", [provenance(item), ...score, `${item.width} × ${count(item.height, "pixel")}`].join(" · "));
    setText("viewer-problem", "");
    byId("viewer-send").disabled = !(this.isOpen && item.status === "ok");
    byId("viewer-version").replaceChildren(...distinctVersions(item).map((version) => element("option", { value: version.number }, versionLabel(version, item))));
    byId("viewer-version").hidden = byId("viewer-version").length < 2;
    byId("viewer").showModal();
    this.#stage.open(item);
    this.#showVersion();
  }

  /** Earlier masks, such as those that were set aside, can be looked at and put back. */
  #showVersion() {
    const { item } = this.#viewed;
    const number = Number(byId("viewer-version").value);
    const [mask, isStanding] = [item.versions[number - 1]?.mask, number === item.version];
    this.#viewed.mask = mask && Mask.fromRle(mask);
    setText("viewer-accept", isStanding ? "Accept" : "Put this mask back");
    byId("viewer-accept").disabled = item.status !== "ok" || (isStanding && item.accepted);
    byId("viewer-gold").disabled = item.status !== "ok" || !this.isOpen || !isStanding || item.gold;
    this.#stage.redraw();
  }

  #paintViewer(context) {
    const { item, picture, mask } = this.#viewed;
    paintItem(context, picture, item, byId("viewer-mask").checked && mask, this.#stage.view);
  }
}
