// Uploads that no batch or session uses, as a tab that was closed halfway leaves them.

import { byId, element, setText } from "../shared/dom.js";
import { count } from "./format.js";
import { discard, everyRow } from "./requests.js";
import { confirmFirst, onClick } from "./widgets.js";

const NAMES_SHOWN = 200;

let unused = [];

/** This reads the list of all images, so it is done only on request. */
async function show() {
  unused = (await everyRow("/v1/images", "images")).filter((image) => !image.in_use);
  const names = unused.map(({ name }) => name).sort();
  const shown = names.length > NAMES_SHOWN ? [...names.slice(0, NAMES_SHOWN), "…"] : names;
  setText("unused-count", unused.length ? `No batch or session uses ${count(unused.length, "upload")}.` : "Every upload is in use.");
  byId("unused-names").replaceChildren(...shown.map((name) => element("li", {}, name)));
  byId("unused-names").hidden = byId("delete-unused").hidden = !unused.length;
}

byId("unused").addEventListener("toggle", ({ target }) => target.open && show().catch((error) => setText("problem", error.message)));
onClick("delete-unused", async () => {
  const text = "If someone is uploading for a new batch just now, their images are among these, and they will have to start again.";
  if (!(await confirmFirst(`Delete ${count(unused.length, "upload")}?`, text, "Delete the uploads"))) return;
  await discard(unused.map(({ id }) => id));
  await show();
});
