// How an item is described and painted, on its tile and in the viewer.

import { drawImage, drawMask } from "../../shared/overlay.js";

const SOURCES = {
  auto: "Made by the computer",
  given: "As imported",
  check: "Passed by a person",
  pick: "Picked by a person",
  box: "From a person’s box",
  outline: "From a person’s outline",
  draw: "Drawn by a person",
  click: "From a person’s clicks",
  find: "Marked by a person",
};

export const sourceOf = ({ source }) => SOURCES[source] ?? "From a person";

/** `isOpen` is false of a cancelled batch, in which nothing is awaited. */
export function provenance(item, isOpen) {
  if (item.removed) return "Marked as no object";
  if (item.status === "failed") return "Failed";
  if (item.status !== "ok") return isOpen ? `Waiting for ${item.waiting ? "a person" : "the computer"}` : "Not processed";
  return [sourceOf(item) + (item.worker ? `: ${item.worker}` : ""), item.doubted && "in doubt"].filter(Boolean).join(", ");
}

/** One of an image's many objects is told from the others by its class and its number. */
export const titleOf = (item, hasMany) => (hasMany ? `${item.category}${item.annotation ? ` #${item.annotation}` : ""} in ${item.name}` : item.name);

/** Paint an item whose mask may have been scaled down. */
export function paintItem(context, picture, item, mask, view) {
  drawImage(context, picture, item, view);
  if (mask) drawMask(context, mask, { ...view, scale: (view.scale * item.width) / mask.width });
}
