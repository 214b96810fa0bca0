// What the gallery's two kinds of tile share.

import { localUrl } from "../../shared/api.js";
import { element } from "../../shared/dom.js";
import { loadImage, matchScreen } from "../../shared/overlay.js";
import { actionButton } from "../widgets.js";

/**
 * A way of going through a batch.
 * @typedef {object} Listing
 * @property {(batch: any) => string[][]} views a value and a label for each thing that it can show, with the default first
 * @property {(view: string, query: any) => Promise<{rows: any[], next: string | null}>} page
 * @property {(view: string) => string} nothing what to say of an empty page
 * @property {(row: any) => HTMLElement} picture
 * @property {(row: any) => HTMLElement[]} caption
 */

export const TILE_MASK_SIDE = 400;

const painters = new WeakMap();
const inView = new IntersectionObserver((entries) => {
  for (const { target } of entries.filter(({ isIntersecting }) => isIntersecting)) {
    inView.unobserve(target);
    painters.get(target)();
  }
}, { rootMargin: "300px" });

/** A canvas that fetches the picture at `url` once it comes into view, and calls `paint(context, picture)`. */
export function tileCanvas(url, paint) {
  const canvas = element("canvas");
  painters.set(canvas, async () => {
    try {
      const picture = await loadImage(localUrl(url));
      matchScreen(canvas);
      await paint(canvas.getContext("2d"), picture);
      canvas.toggleAttribute("data-painted", true);
    } catch (error) {
      // The tile's name and buttons are still of use without its picture.
      if (error instanceof TypeError) throw error;
    }
  });
  inView.observe(canvas);
  return canvas;
}

export const failedPicture = (cause) => element("p", { class: "picture" }, cause);

export const heading = (name, mark) =>
  element("div", { class: "row spread" }, element("strong", { class: "truncate", title: name }, name), mark);

export const note = (parts) => {
  const text = parts.filter(Boolean).join(" · ");
  return element("p", { class: "hint truncate", title: text }, text);
};

export const choices = (...controls) => element("div", { class: "choices row", tabindex: -1 }, ...controls);

export const choice = (label, about, action) => actionButton(label, { class: "small", "aria-label": `${label}: ${about}` }, action);

/** The gallery's place is in the query, and the page for mending brings it back. */
export function mendAddress(image, object) {
  const query = new URLSearchParams(location.search);
  if (object) query.set("object", object);
  return `${location.pathname}/images/${image}${query.size ? `?${query}` : ""}`;
}
