// Getting files out of dropped folders, and onto the server.

import { ApiError, newKey, persist, post } from "../shared/api.js";

const AT_ONCE = 4;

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

/** The new image's id. A dropped connection is waited out, and stores the image only once. */
export async function upload(file, name, onTrouble) {
  const form = new FormData();
  form.set("file", file);
  form.set("name", name);
  const key = newKey();
  async function send() {
    // To `fetch`, a file that has been moved looks like a lost connection, which never ends.
    await file.slice(0, 1).arrayBuffer().catch(() => {
      throw new ApiError(422, "unreadable", "The file can no longer be read.");
    });
    return post("/v1/images", form, { key });
  }
  return (await persist(send, onTrouble)).id;
}

/** Call `work` on every entry, a few at a time. The first failure stops the rest. */
export async function inParallel(entries, work) {
  const waiting = entries.toReversed();
  async function lane() {
    try {
      while (waiting.length) await work(waiting.pop());
    } finally {
      waiting.length = 0;
    }
  }
  const failure = (await Promise.allSettled(Array.from({ length: AT_ONCE }, lane))).find((end) => end.status === "rejected");
  if (failure) throw failure.reason;
}
