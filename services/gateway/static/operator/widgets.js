// Behaviour that the operator's pages share.

import { get, pause, withQuery } from "../shared/api.js";
import { attempt, byId, copyFrom, element, setText } from "../shared/dom.js";

/** A button whose action shows its failure in the element `problemId`. */
export function actionButton(label, attributes, action, problemId = "problem") {
  const button = element("button", attributes, label);
  button.addEventListener("click", () => attempt(button, problemId, action));
  return button;
}

export function onClick(id, action, problemId = "problem") {
  byId(id).addEventListener("click", () => attempt(byId(id), problemId, action));
}

/** Resolves with whether the person agreed to something that cannot be undone. */
export function confirmFirst(title, text, verb) {
  const dialog = byId("confirm");
  setText("confirm-title", title);
  setText("confirm-text", text);
  setText("confirm-yes", verb);
  dialog.returnValue = "";
  dialog.showModal();
  return new Promise((resolve) => (dialog.onclose = () => resolve(dialog.returnValue === "yes")));
}

export function share(url, hint = "") {
  byId("share-url").value = url;
  setText("share-hint", hint);
  byId("share-copy").onclick = ({ target }) => copyFrom(byId("share-url"), target);
  byId("share").showModal();
  byId("share-url").select();
}

/** Call `refresh` now and then again and again while the page is in view. It may return false to stop. */
export async function keepFresh(refresh, everyMs) {
  for (let hasFailed = false, isFirst = true; ; isFirst = false, await pause(everyMs)) {
    if (document.hidden && !isFirst) continue;
    try {
      if ((await refresh()) === false) return;
      if (hasFailed) setText("problem", "");
      hasFailed = false;
    } catch (error) {
      setText("problem", error.message);
      if (error.status === undefined) throw error;
      if (!error.temporary) return;
      hasFailed = true;
    }
  }
}

/** Fill the table `id` with rows of cells. Rows that look the same stay, and so keep the focus. */
export function fillTable(id, rows) {
  const body = byId(id);
  const headings = body.parentElement.tHead.rows[0].cells;
  const cell = (content, index) =>
    index
      ? element("td", { class: headings[index].className }, content)
      : element("th", { scope: "row" }, content);
  rows.forEach((cells, index) => {
    const [old, row] = [body.rows[index], element("tr", {}, ...cells.map(cell))];
    if (old?.querySelector("details[open]")) row.querySelector("details")?.setAttribute("open", "");
    if (!old) body.append(row);
    else if (!old.isEqualNode(row)) old.replaceWith(row);
  });
  while (body.rows.length > rows.length) body.deleteRow(-1);
  byId(`${id}-table`).hidden = !rows.length;
}

/** Keep the table `name` filled from the paged list at `/v1/<name>`. Returns its refresher. */
export function liveList(name, cellsOf) {
  let pages = 1;
  async function refresh() {
    const entries = [];
    let cursor = null;
    for (let page = 0; page < pages && (cursor || !page); page++) {
      const reply = await get(withQuery(`/v1/${name}`, { cursor, limit: 25 }));
      entries.push(...reply[name]);
      cursor = reply.next;
    }
    fillTable(name, entries.map(cellsOf));
    byId(`${name}-empty`).hidden = entries.length > 0;
    byId(`${name}-more`).hidden = !cursor;
  }
  onClick(`${name}-more`, () => {
    pages++;
    return refresh();
  });
  keepFresh(refresh, 5000);
  return refresh;
}
