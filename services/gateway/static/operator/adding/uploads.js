// Getting files out of dropped folders, and onto the server.

import { ApiError, newKey, persist, post } from "../../shared/api.js";

const promised = (object, method) => new Promise((resolve, reject) => object[method](resolve, reject));

async function* walk(entry) {
  if (entry.isFile) {
    yield { file: await promised(entry, "file"), path: entry.fullPath.slice(1) };
    return;
  }
  // A reader hands over about a hundred entries at a time, and then an empty list.
  const reader = entry.createReader();
  for (let entries; (entries = await promised(reader, "readEntries")).length; ) {
    for (const child of entries) yield* walk(child);
  }
}

/** `{file, path}` for each file in a drop, at any depth. */
export async function droppedFiles(transfer) {
  // The browser empties the transfer as soon as the event's handler waits for anything.
  const items = [...transfer.items].filter(({ kind }) => kind === "file");
  const roots = items.map((item) => item.webkitGetAsEntry() ?? item.getAsFile());
  const found = [];
  for (const root of roots) {
    if (root instanceof File) found.push({ file: root, path: root.name });
    else for await (const file of walk(root)) found.push(file);
  }
  return found;
}

/** Send a form that holds `files`. A dropped connection is waited out, and the request counts once. */
export function postFiles(path, form, files, onTrouble) {
  const key = newKey();
  async function explain(error) {
    // To `fetch`, a file that has been moved or changed looks like a lost connection, which never ends.
    for (const file of error.code === "offline" ? files : []) {
      await file.slice(0, 1).arrayBuffer().catch(() => {
        throw new ApiError(422, "unreadable", `${file.name} has been moved or changed since it was chosen. Add it again.`);
      });
    }
    throw error;
  }
  return persist(() => post(path, form, { key }).catch(explain), onTrouble);
}

/** The new image's record. */
export function upload(file, name, plane, onTrouble) {
  const form = new FormData();
  form.set("file", file);
  form.set("name", name);
  if (plane) form.set("plane", plane);
  return postFiles("/v1/images", form, [file], onTrouble);
}
