import { call, localUrl, post } from "../shared/api.js";
import { byId, element, onSubmit } from "../shared/dom.js";
import { badge, date, number } from "./format.js";
import { upload } from "./adding/uploads.js";
import { actionButton, confirmFirst, liveList, share } from "./widgets.js";

const ENDINGS = { confirmed: ["Confirmed"], accepted: ["Accepted"], given_up: ["Given up", "warning"], failed: ["Failed", "error"] };

const lexiconName = (lexicon) => byId("lexicon").querySelector(`[value="${lexicon}"]`).dataset.name;

function linkTo({ id, name, thumbnail_url: thumbnail }) {
  const picture = element("img", { src: localUrl(thumbnail), alt: "", width: 64, height: 48, loading: "lazy" });
  return element("a", { href: `/sessions/${id}`, class: "pictured" }, picture, name);
}

async function shareSession({ id }) {
  const link = await post(`/v1/sessions/${id}/links`, { mode: byId("link-mode").value || null });
  share(link.url, `It expires on ${date(link.expires_at)}.`);
}

async function revokeLinks({ id }) {
  if (!(await confirmFirst("Revoke this session's links?", "Every link made so far stops working. The session stays.", "Revoke links"))) return;
  await call("DELETE", `/v1/sessions/${id}/links`);
}

async function deleteSession({ id }) {
  if (!(await confirmFirst("Delete this session?", "Its answers and its mask are removed for good, and so is its image unless something else uses it.", "Delete session"))) return;
  await call("DELETE", `/v1/sessions/${id}?images=true`);
  await refresh();
}

const refresh = liveList("sessions", (session) => [
  linkTo(session),
  session.worker || "–",
  date(session.created_at),
  lexiconName(session.lexicon),
  badge(...(ENDINGS[session.outcome] ?? ["Open", "good"])),
  number(session.answers),
  element(
    "div",
    { class: "actions" },
    element("a", { class: "button small", href: `/v1/sessions/${session.id}/log?format=csv` }, "Trial log"),
    actionButton("Get a link", { class: "small" }, () => shareSession(session)),
    actionButton("Revoke links", { class: "small" }, () => revokeLinks(session)),
    actionButton("Delete", { class: "small danger" }, () => deleteSession(session)),
  ),
]);

onSubmit("session-form", async ({ file, lexicon, categories }) => {
  const names = categories.split(",").map((name) => name.trim()).filter(Boolean);
  const session = await post("/v1/sessions", { image: (await upload(file, file.name)).id, lexicon, categories: names });
  location.assign(`/sessions/${session.id}`);
});
