// A closer look at one item, and at the masks that it has had.

import { get, localUrl, post } from "../../shared/api.js";
import { byId, element, setText } from "../../shared/dom.js";
import { Mask } from "../../shared/mask.js";
import { Stage } from "../../shared/stage.js";
import { capital, count, quality } from "../format.js";
import { onClick } from "../widgets.js";
import { paintItem, provenance, sourceOf, titleOf } from "./items.js";
import { mendAddress } from "./tiles.js";

/** The latest version of each different mask that an item has had, newest first. */
function distinctVersions({ versions }) {
  const latest = new Map(versions.map((version, index) => [version.mask.counts, { ...version, number: index + 1 }]));
  return [...latest.values()].sort((a, b) => b.number - a.number);
}

function versionLabel(version, item) {
  const { number, origin, workers } = version;
  const made = origin === "no-object" ? "No object" : sourceOf(version);
  return `${number === item.version ? "Now" : "Earlier"}: ${made}${workers.length ? ` (${workers.join(", ")})` : ""}`;
}

export class Viewer {
  #stage = new Stage(byId("viewer-stage"), { paint: (context) => this.#paint(context), onGesture() {} });

  /** @param {import("./object_tiles.js").ObjectTiles} tiles */
  constructor(tiles) {
    this.tiles = tiles;
    this.#stage.dragPans = true;
    const onDecision = (id, action) =>
      onClick(id, async () => {
        await action(this.item);
        byId("viewer").close();
      }, "viewer-problem");
    onDecision("viewer-accept", (item) => {
      const version = Number(byId("viewer-version").value);
      return version === item.version ? tiles.accept(item) : tiles.decide(item, "restore", { version });
    });
    onDecision("viewer-gold", (item) => tiles.accept(item, true));
    onDecision("viewer-send", (item) => tiles.decide(item, "send", { kind: byId("viewer-kind").value }));
    onClick("viewer-session", async () => {
      const box = tiles.hasMany && this.mask?.box;
      const session = await post("/v1/sessions", { image: this.item.image, hint: box ? { box } : undefined });
      location.assign(`/sessions/${session.id}`);
    }, "viewer-problem");
    byId("viewer-version").addEventListener("change", () => this.#showVersion());
    byId("viewer-mask").addEventListener("change", () => this.#stage.redraw());
  }

  async open({ id }) {
    const { gallery, hasMany } = this.tiles;
    const item = await get(`${gallery.path}/items/${id}`);
    this.picture = await createImageBitmap(await get(localUrl(item.url)));
    this.item = item;
    setText("viewer-name", titleOf(item, hasMany));
    setText("viewer-about", [
      provenance(item, gallery.isOpen),
      item.quality !== null && `Quality ${quality(item.quality)} (${item.quality_basis})`,
      item.problem && capital(item.problem),
      `${item.width} × ${count(item.height, "pixel")}`,
    ].filter(Boolean).join(" · "));
    setText("viewer-problem", "");
    byId("viewer-mend").href = mendAddress(item.image, hasMany && item.id);
    byId("viewer-kind").disabled = byId("viewer-send").disabled = !(gallery.isOpen && item.status === "ok");
    byId("viewer-kind").querySelector("[value=click]").hidden = !gallery.batch.kinds.includes("click");
    byId("viewer-version").replaceChildren(...distinctVersions(item).map((version) => element("option", { value: version.number }, versionLabel(version, item))));
    byId("viewer-version").hidden = byId("viewer-version").length < 2;
    byId("viewer").showModal();
    this.#stage.open(item, (hasMany && item.view) || undefined);
    this.#showVersion();
  }

  /** Earlier masks, such as those that were set aside, can be looked at and put back. */
  #showVersion() {
    const { item } = this;
    const number = Number(byId("viewer-version").value);
    const [mask, isStanding] = [item.versions[number - 1]?.mask, number === item.version];
    this.mask = mask && Mask.fromRle(mask);
    setText("viewer-accept", isStanding ? "Accept" : "Put this mask back");
    byId("viewer-accept").disabled = !mask || (isStanding && item.accepted);
    byId("viewer-gold").disabled = item.status !== "ok" || !this.tiles.gallery.isOpen || !isStanding || item.gold;
    this.#stage.redraw();
  }

  #paint(context) {
    paintItem(context, this.picture, this.item, byId("viewer-mask").checked && this.mask, this.#stage.view);
  }
}
