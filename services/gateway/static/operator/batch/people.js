// Who works on a batch: links, workers, and how long tasks really take.

import { call, get, post } from "../../shared/api.js";
import { byId, element, onSubmit, setText } from "../../shared/dom.js";
import { badge, capital, count, date, duration, number, quality } from "../format.js";
import { actionButton, confirmFirst, fillTable, share } from "../widgets.js";

const WORKERS_SHOWN = 50;
const DAY_SECONDS = 86_400;
const PRICED = { check: "Check, an object", click: "Click, a click", find: "Find, before objects and clicks" };

function linkState(link) {
  if (link.revoked) return badge("Revoked");
  if (link.expires_at * 1000 < Date.now()) return badge("Expired");
  return link.answered >= link.max_tasks ? badge("Full", "warning") : badge("Open", "good");
}

function reasons({ ruling, checks, failed_checks: failed, doubts }) {
  const ruled = ruling && element("p", { class: "hint" }, `${capital(ruling)} by you`);
  const list = element("ul", {}, ...doubts.map(({ name, reason }) => element("li", {}, `${name}: ${reason}`)));
  const summary = element("summary", {}, `Failed ${number(failed)} of ${count(checks, "check")}`);
  return element("div", {}, ruled, failed > 0 && element("details", { class: "hint" }, summary, list));
}

export class People {
  constructor(path) {
    this.path = path;
    byId("new-team-link").addEventListener("click", () => this.#ask("Invite your team", false));
    byId("new-platform-link").addEventListener("click", () => this.#ask("Link for a crowd platform", true));
    byId("link-back").addEventListener("click", () => byId("link-dialog").close());
    onSubmit("link-form", (form) => this.#create(form));
  }

  async update(batch) {
    byId("new-team-link").disabled = byId("new-platform-link").disabled = batch.state === "cancelled";
    const cheapestFirst = Object.entries(batch.prices).filter(([kind]) => batch.kinds.includes(kind) || batch.timings[kind]).sort((a, b) => a[1] - b[1]);
    fillTable("prices", cheapestFirst.map(([kind, price]) => {
      const timing = batch.timings[kind];
      return [PRICED[kind] ?? capital(kind), duration(price), timing?.count ? duration(timing.mean_seconds) : "–", number(timing?.count ?? 0)];
    }));
    await Promise.all([this.#showLinks(), this.#showWorkers()]);
  }

  async #showLinks() {
    const { links } = await get(`${this.path}/links`);
    const revokeButton = (link) => actionButton("Revoke", { class: "small danger", "data-link": link.id }, () => this.#revoke(link));
    fillTable("links", links.map((link) => [
      link.tasks_per_worker ? `${link.worker_parameter}, ${count(link.tasks_per_worker, "task")} each` : "Your team",
      linkState(link),
      `${number(link.answered)} of ${number(link.max_tasks)}`,
      date(link.expires_at),
      !link.revoked && element("div", { class: "actions" }, revokeButton(link)),
    ]));
  }

  async #showWorkers() {
    const { workers } = await get(`${this.path}/workers`);
    workers.sort((a, b) => b.barred - a.barred || (a.score ?? 1) - (b.score ?? 1));
    const rulingButton = ({ worker, barred }) => {
      const [label, action] = barred ? ["Restore", "restore"] : ["Bar", "bar"];
      return actionButton(label, { class: "small", "aria-label": `${label}: ${worker}` }, () => this.#rule(action, worker));
    };
    fillTable("workers", workers.slice(0, WORKERS_SHOWN).map((worker) => [
      element("div", {}, worker.worker || "No name", reasons(worker)),
      number(worker.answers),
      number(worker.late_answers),
      duration(worker.payable_seconds),
      worker.barred ? badge("Barred", "error") : quality(worker.score),
      worker.worker && element("div", { class: "actions" }, rulingButton(worker)),
    ]));
    const cut = workers.length > WORKERS_SHOWN ? ` These are the ${WORKERS_SHOWN} with the lowest scores, and the CSV has everyone.` : "";
    const note = `The score is the chance that a worker is careful, by planted tasks and by other people’s answers. Late work came after its task had moved on.${cut}`;
    setText("workers-note", workers.length ? note : "Nobody has answered a task yet.");
  }

  async #rule(action, worker) {
    const text = "They get no more tasks. Their answers are set aside, unless someone has backed them, and are still paid. You can restore them.";
    if (action === "bar" && !(await confirmFirst(`Bar ${worker}?`, text, "Bar this worker"))) return;
    await post(`${this.path}/workers/${action}`, { worker });
    await this.#showWorkers();
  }

  #ask(title, isForPlatform) {
    setText("link-title", title);
    setText("link-form-problem", "");
    byId("platform").hidden = byId("platform").disabled = !isForPlatform;
    byId("link-dialog").showModal();
  }

  async #create(form) {
    const link = await post(`${this.path}/links`, {
      worker_parameter: form.worker_parameter?.trim() ?? "worker",
      tasks_per_worker: Number(form.tasks_per_worker) || null,
      completion_code: form.completion_code?.trim() || undefined,
      nothing_left_code: form.nothing_left_code?.trim() || undefined,
      stopped_code: form.stopped_code?.trim() || undefined,
      redirect_url: form.redirect_url || undefined,
      max_tasks: Number(form.max_tasks),
      expires_in_seconds: Math.round(form.days * DAY_SECONDS),
    });
    const use = link.tasks_per_worker ? `The platform must add ?${link.worker_parameter}=ID to it.` : "Each person is asked for their name.";
    const isLocal = ["127.0.0.1", "localhost", "[::1]"].includes(new URL(link.url).hostname);
    const reach = isLocal ? " This address works only on this computer. For others, set MASKWRIGHT_PUBLIC_URL to one that they can reach." : "";
    byId("link-dialog").close();
    const codes = link.stopped_code ? ` Those who find no task get the code ${link.nothing_left_code}, and those who are barred get ${link.stopped_code}.` : "";
    share(link.url, use + codes + reach);
    await this.#showLinks();
  }

  async #revoke({ id }) {
    if (!(await confirmFirst("Revoke this link?", "It gives out and takes in no more tasks. Work already sent is kept, and people can still get their codes.", "Revoke link"))) return;
    await call("DELETE", `${this.path}/links/${id}`);
    await this.#showLinks();
  }
}
