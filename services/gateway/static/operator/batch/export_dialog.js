// The links of the export dialog, which follow the split that is typed.

import { all, byId, setText } from "../../shared/dom.js";
import { number } from "../format.js";
import { onClick } from "../widgets.js";

const links = all("#export-dialog [data-format]");

/** Shares of train, val and test. Null if they make no split. */
function shares() {
  const [val, test] = ["split-val", "split-test"].map((id) => (byId(id).validity.valid ? byId(id).valueAsNumber || 0 : NaN));
  return val + test < 100 ? [100 - val - test, val, test] : null;
}

function show() {
  const isSplit = byId("split").checked;
  const split = isSplit ? shares() : [];
  byId("split-shares").hidden = !isSplit;
  byId("split-train").value = split?.[0] === undefined ? "–" : number(split[0]);
  setText("split-problem", split ? "" : "Give whole percentages that leave some images for training.");
  for (const link of links) {
    const address = new URL(link.dataset.format, location.href);
    if (split?.length) address.searchParams.set("split", split.slice(0, split[2] ? 3 : 2).join("/"));
    if (split) link.href = address;
    else link.removeAttribute("href");
  }
}

export function offerExport() {
  byId("export-dialog").addEventListener("input", show);
  onClick("export", () => byId("export-dialog").showModal());
  show();
}
