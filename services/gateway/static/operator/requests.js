// Making many requests.

import { call, get, persist, withQuery } from "../shared/api.js";

const AT_ONCE = 4;

/** The list `name` of every page at `path`. */
export async function everyRow(path, name) {
  const rows = [];
  let cursor = null;
  do {
    const page = await get(withQuery(path, { cursor, limit: 500 }));
    rows.push(...page[name]);
    cursor = page.next;
  } while (cursor);
  return rows;
}

/** Delete uploads, but none that a batch or a session has come to use. */
export function discard(ids) {
  const passOver = (error) => {
    if (error.status !== 404 && error.status !== 409) throw error;
  };
  return inParallel(ids, (id) => persist(() => call("DELETE", `/v1/images/${id}`)).catch(passOver));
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
