// The operator mends one image in the annotators' editor, with no task and at no cost.

import { Editor, prepare } from "../../editor/editor.js";
import { maskOf } from "../../editor/kinds.js";
import { usualSide } from "../../editor/selection.js";
import { get, localUrl, newKey, persist, post } from "../../shared/api.js";
import { byId, setText } from "../../shared/dom.js";

const { batch: batchId, image: imageId } = byId("interlude").dataset;
const batchPath = `/v1/batches/${encodeURIComponent(batchId)}`;
const path = `${batchPath}/images/${encodeURIComponent(imageId)}`;
const draftKey = `maskwright:mend:${batchId}:${imageId}`;
// The rest of the query is the gallery's, which is to be as it was left.
const query = new URLSearchParams(location.search);
const objectId = query.get("object");
query.delete("object");
byId("back").search = query.toString();

const editor = new Editor({ onChange: keepDraft, onAnswer: save });
let batch, image;
let hasUnkeptWork = false;

function keepDraft(edits) {
  try {
    if (edits.length) localStorage.setItem(draftKey, JSON.stringify(edits));
    else localStorage.removeItem(draftKey);
    hasUnkeptWork = false;
  } catch {
    hasUnkeptWork = edits.length > 0; // storage is blocked or full
  }
}

/** The tick is part of the draft, but only for the objects that it was given to. */
function tick(isRight) {
  byId("complete").checked = isRight;
  try {
    if (isRight) sessionStorage.setItem(draftKey, String(image.version));
    else sessionStorage.removeItem(draftKey);
  } catch {} // storage is blocked
}

function wasTicked() {
  try {
    return sessionStorage.getItem(draftKey) === String(image.version);
  } catch {
    return false;
  }
}

function readDraft() {
  try {
    return JSON.parse(localStorage.getItem(draftKey)) ?? [];
  } catch {
    return [];
  }
}

/** @returns {import("../../editor/kinds.js").Task} */
function taskOf() {
  const { instruction, category } = batch;
  const common = { id: image.id, image, instruction };
  if (batch.objects === "one") return { ...common, kind: "draw", category, mask: image.rows[0].mask };
  const present = image.rows.filter(({ mask, removed }) => mask && !removed && !maskOf(mask).isEmpty);
  // The editor starts close to its hint and its first object.
  const objects = present.toSorted((a, b) => Number(b.id === objectId) - Number(a.id === objectId));
  const hint = objects[0]?.id === objectId ? { box: maskOf(objects[0].mask).box } : undefined;
  const categories = [...new Set([...batch.categories, ...objects.map((object) => object.category)])];
  return { ...common, kind: "find", objects, hint, categories: categories.length ? categories : [category] };
}

async function open(picture) {
  const task = taskOf();
  const side = usualSide((task.objects ?? []).map(({ mask }) => ({ mask: maskOf(mask) })));
  const assist = (body) => post(`/v1/images/${image.id}/assist`, { ...body, object_side: body.object_side ?? side });
  // The picture is encoded while the operator looks at it. A click would say if that has failed.
  assist({ clicks: [] }).catch(() => {});
  picture ??= await prepare(task, (url) => get(localUrl(url)).then(createImageBitmap));
  document.title = `${image.name} · Maskwright`;
  setText("image-name", image.name);
  setText("complete-label", batch.learns ? "All of it is right: learn from it" : "All of it is right");
  byId("complete-field").hidden = !(batch.learns || batch.kinds.includes("find"));
  byId("interlude").hidden = true;
  byId("editor").hidden = byId("help").hidden = false;
  editor.open(task, { picture, assist, edits: readDraft() });
  return picture;
}

function changesOf(answer) {
  if (batch.objects === "all") return { ...answer, complete: byId("complete").checked, version: image.version };
  const [{ id }] = image.rows;
  return answer.no_object ? { remove: [id] } : { add: [{ mask: answer.mask, replaces: id }] };
}

async function save(answer) {
  const [changes, key] = [changesOf(answer), newKey()];
  byId("editor").inert = true;
  try {
    image = await persist(() => post(`${path}/mend`, changes, { key }), (error) => editor.notify(`${error.message} Trying again…`));
    keepDraft([]);
    tick(false);
    if (!changes.complete || image.looked_over) return location.assign(byId("back").href);
    await reopen("Your changes are saved, but other objects changed meanwhile. Look it over again before you say that all of it is right.");
  } catch (error) {
    if (error.status === undefined) throw error;
    await reopen(`Your changes have not been saved. ${error.message}`, editor.sketch.edits);
  }
}

async function reopen(notice, edits = []) {
  byId("editor").inert = false;
  keepDraft(edits);
  tick(false);
  await open(await opening);
  editor.notify(notice);
}

async function start() {
  const onTrouble = (error) => setText("interlude-text", `${error.message} Trying again…`);
  return persist(async () => {
    [batch, image] = await Promise.all([get(batchPath), get(path)]);
    tick(wasTicked());
    return open();
  }, onTrouble);
}

const opening = start().catch((error) => {
  setText("interlude-title", "This image cannot be opened");
  setText("interlude-text", error.message);
  if (error.status === undefined) throw error;
});
byId("complete").addEventListener("change", ({ target }) => tick(target.checked));
byId("help").addEventListener("click", () => byId("help-dialog").showModal());
addEventListener("beforeunload", (event) => hasUnkeptWork && event.preventDefault());
// Coming back by the browser's history would show the objects as they were before they were mended.
addEventListener("pageshow", ({ persisted }) => persisted && location.reload());
