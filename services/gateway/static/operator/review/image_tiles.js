// The gallery by image: each with all of its objects outlined.

import { get, newKey, post, withQuery } from "../../shared/api.js";
import { element } from "../../shared/dom.js";
import { Mask } from "../../shared/mask.js";
import { Outlines } from "../../shared/outlines.js";
import { drawImage, fitView } from "../../shared/overlay.js";
import { badge, count, number } from "../format.js";
import { choice, choices, failedPicture, heading, mendAddress, note, TILE_MASK_SIDE, tileCanvas } from "./tiles.js";

const MOST_PAGES_SIFTED = 40;
const NOTHING = {
  unlike: "No image looks unlike the examples.",
  example: "No image was given as an example.",
  failed: "No image has failed.",
  pending: "No image is waiting for the computer.",
};

function marksOf(image) {
  if (image.example) return badge("Example", "good");
  if (image.looked_over) return badge("Looked over", "good");
  return image.unlike_examples && badge("Unlike any example", "warning");
}

export class ImageTiles {
  #outlines = new Outlines();

  /** @param {import("./gallery.js").Gallery} gallery */
  constructor(gallery) {
    this.gallery = gallery;
  }

  views({ learns, counts }) {
    return [
      ["all", "All images"],
      learns && ["unlike", "Unlike any example"],
      learns && counts.examples && ["example", "Examples"],
      ["pending", "Not processed yet"],
      ["failed", "Failed only"],
    ].filter(Boolean);
  }

  /** The server picks out the images of a batch that learns, and by no class. The rest is sifted here. */
  async page(view, { category, cursor, limit }) {
    const { path, batch } = this.gallery;
    const only = batch.learns && view !== "all" ? view : null;
    const isWanted = (image) => (only || view === "all" || image.status === view) && (!category || Object.hasOwn(image.by_category, category));
    const rows = [];
    let next = cursor;
    for (let pages = 0; !pages || (next && rows.length < limit && pages < MOST_PAGES_SIFTED); pages++) {
      const page = await get(withQuery(`${path}/images`, { only, cursor: next, limit }));
      rows.push(...page.images.filter(isWanted));
      next = page.next;
    }
    return { rows, next };
  }

  nothing(view) {
    return NOTHING[view] ?? "There is no such image.";
  }

  picture(image) {
    if (image.status === "failed" && !image.objects) return failedPicture(image.error);
    const canvas = tileCanvas(image.thumbnail_url, (context, picture) => this.#paint(context, picture, image));
    return element("a", { class: "picture", href: mendAddress(image.id), "aria-label": `Open ${image.name}` }, canvas);
  }

  caption(image) {
    const { name, status, objects, missed, by_category: byCategory } = image;
    const { isOpen, batch } = this.gallery;
    const classes = Object.entries(byCategory).sort((a, b) => b[1] - a[1]).map(([category, times]) => `${number(times)} ${category}`);
    const isUnsearched = batch.learns && !batch.finder?.revision && !objects && !image.looked_over;
    const standing = {
      failed: image.error ?? "Failed",
      pending: isOpen ? (isUnsearched && !batch.detector ? "Waiting for a first example" : "Waiting for the computer") : "Not processed",
      ok: isUnsearched ? "Not searched" : batch.categories.length > 1 && objects ? classes.join(", ") : count(objects, "object"),
    }[status];
    const retry = async () => this.gallery.replace(await post(`${this.gallery.path}/images/${image.id}/retry`, {}, { key: newKey() }));
    const canMend = status !== "failed" || objects > 0;
    return [
      heading(name),
      note([standing, missed >= 0.5 && `about ${number(Math.round(missed))} missed`]),
      choices(
        canMend && element("a", { class: "button small", href: mendAddress(image.id), "aria-label": `Mend: ${name}` }, "Mend"),
        status === "failed" && isOpen && choice("Try again", name, retry),
        marksOf(image),
      ),
    ];
  }

  async #paint(context, picture, image) {
    const view = fitView(context.canvas, [0, 0, image.width, image.height]);
    drawImage(context, picture, image, view);
    if (!image.objects) return;
    const { path, batch, category } = this.gallery;
    const { rows } = await get(withQuery(`${path}/images/${image.id}`, { mask_side: TILE_MASK_SIDE }));
    const shown = rows.filter((row) => row.mask && !row.removed && (!category || row.category === category));
    const objects = shown.map((row) => ({ mask: Mask.fromRle(row.mask), index: Math.max(0, batch.categories.indexOf(row.category)) }));
    if (objects.length) this.#outlines.draw(context, objects, { ...view, scale: (view.scale * image.width) / objects[0].mask.width });
  }
}
