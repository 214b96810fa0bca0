// A batch's page: its progress and spending, and what can be done with it.

import { call, get, post } from "../../shared/api.js";
import { byId, element, setText } from "../../shared/dom.js";
import { batchName, count, duration, money, number, quality, stateBadge, stateOf, wanted } from "../format.js";
import { Gallery } from "../review/gallery.js";
import { confirmFirst, keepFresh, onClick } from "../widgets.js";
import { BudgetForm } from "./budget_form.js";
import { offerExport } from "./export_dialog.js";
import { Findings } from "./findings.js";
import { People } from "./people.js";
import { Webhook } from "./webhook.js";

const REFRESH_MS = 2000;

const path = `/v1/batches/${encodeURIComponent(byId("batch").dataset.id)}`;
const gallery = new Gallery(path);
const tabs = { review: gallery, people: new People(path), webhook: new Webhook(path) };
const findings = new Findings(async (place) => {
  if (location.hash) location.hash = "review";
  show();
  gallery.batch = batch;
  await gallery.turnTo(place);
});
const budgetForm = new BudgetForm(path, () => {
  isToppingUp = false;
  return refresh();
});
let batch;
let isToppingUp = false;

function showStat(name, figure, value, max, details) {
  setText(name, figure);
  setText(`${name}-detail`, details.filter(Boolean).join(" · "));
  Object.assign(byId(`${name}-bar`), { max: max || 1, value });
}

function checkedHow({ basis, checked_images: checked }) {
  if (basis === "audited") return basis;
  return checked ? `checked on ${count(checked, batch.learns ? "image" : "random image")}` : "not yet checked by anyone";
}

function showStats() {
  const { counts, tasks, quality: mean, spent_seconds: spent, budget_seconds: budget, hourly_rate: rate } = batch;
  const isCancelled = batch.state === "cancelled";
  const hasMany = batch.objects === "all";
  const [all, pending] = hasMany ? [counts.images, counts.images_pending] : [counts.items, counts.pending];
  const isUnsearched = batch.learns && !batch.finder?.revision;
  const left = `${hasMany ? count(pending, "image") : number(pending)} ${isCancelled ? "not processed" : "to go"}`;
  setText("masks-label", hasMany ? "Objects" : "Images with a mask");
  setText("quality-label", hasMany ? "Quality" : "Mean quality");
  showStat("masks", hasMany ? number(counts.objects) : `${number(counts.ok)} of ${number(all)}`, isUnsearched ? 0 : all - pending, all, [
    pending ? left : isUnsearched ? "Not searched" : "All processed",
    counts.failed && `${number(counts.failed)} failed`,
    batch.learns && counts.images_failed && `${count(counts.images_failed, "image")} failed`,
    counts.accepted && `${number(counts.accepted)} accepted`,
    counts.removed && `${number(counts.removed)} removed`,
  ]);
  const unknown = isCancelled ? "Not known" : isUnsearched ? "Known once the computer has learned" : "Known once all are processed";
  showStat("quality", quality(mean?.mean), mean?.mean ?? 0, 1, [
    mean ? `${quality(mean.low)} to ${quality(mean.high)}, ${checkedHow(mean)}` : pending || isUnsearched ? unknown : "No masks",
    batch.target_quality && `target ${batch.target_quality}`,
  ]);
  const checks = spent - batch.spent_by_purpose.work;
  showStat("spent", duration(spent), spent, budget, [
    budget ? `of ${duration(budget)}` : "No budget yet",
    budget && `${duration(batch.reserved_seconds)} reserved`,
    budget && `${duration(batch.remaining_seconds)} left`,
    batch.late_seconds && `${duration(batch.late_seconds)} of late work`,
    budget && rate && `${money(batch.payment)} owed`,
    checks > 0.001 && `${duration(checks)} on checks`,
  ]);
  showStat("tasks", number(tasks.answered), tasks.answered, tasks.answered + tasks.open + tasks.leased, [
    !isCancelled && `${number(tasks.open)} waiting`,
    `${number(tasks.leased)} under way`,
  ]);
}

/** Replace an element's children only if they differ, so that screen readers do not repeat them. */
function showChildren(id, nodes) {
  const text = nodes.map((node) => node.textContent).join("");
  if (byId(id).textContent !== text) byId(id).replaceChildren(...nodes);
  byId(id).hidden = !nodes.length;
}

/** A notice may name a command's options in brackets, which are of no use here. */
const withoutOptions = (text) => text.replace(/ \(--[^)]*\)/g, "");

function show() {
  const state = stateOf(batch);
  const isUnderWay = state === "running" || state === "done";
  byId("batch").hidden = false;
  document.title = `${batchName(batch)} · Maskwright`;
  setText("batch-name", batchName(batch));
  setText("about", [wanted(batch), count(batch.counts.images, "image"), batch.instruction].filter(Boolean).join(" · "));
  showChildren("state", [stateBadge(batch)]);
  showChildren("notices", batch.notices.flatMap((text, index) => {
    const code = batch.notice_codes[index];
    return code === "not_checked" ? [] : element("p", { class: "notice warning", "data-code": code }, withoutOptions(text)); // the figure says so itself
  }));
  showStats();
  byId("findings").hidden = batch.objects === "one";
  if (batch.objects === "all") findings.update(batch);

  byId("add-images").hidden = state === "cancelled";
  byId("annotate").hidden = byId("cancel").hidden = state !== "running";
  byId("export").classList.toggle("primary", state === "done");
  byId("export-early").hidden = state === "done" || state === "cancelled";
  byId("top-up").hidden = !isUnderWay;
  byId("top-up").setAttribute("aria-expanded", isToppingUp);
  byId("budget-form").hidden = !(state === "planned" || (isUnderWay && isToppingUp));
  byId("webhook-tab").hidden = !batch.has_webhook;
  const shown = Object.keys(tabs).find((part) => location.hash === `#${part}` && !byId(`${part}-tab`).hidden) ?? "review";
  for (const part of Object.keys(tabs)) {
    byId(`${part}-part`).hidden = part !== shown;
    byId(`${part}-tab`).setAttribute("aria-current", part === shown);
  }
}

async function refresh() {
  try {
    batch = await get(path);
  } catch (error) {
    if (error.status !== 404) throw error;
    byId("batch").hidden = true;
    byId("gone").hidden = false;
    return false;
  }
  show();
  const shown = Object.entries(tabs).filter(([name]) => !byId(`${name}-part`).hidden).map(([, part]) => part);
  await Promise.all([...shown, ...(byId("budget-form").hidden ? [] : [budgetForm])].map((part) => part.update(batch)));
}

onClick("top-up", () => {
  isToppingUp = !isToppingUp;
  return refresh();
});
offerExport();
onClick("cancel", async () => {
  const text = "No more tasks are given out, though people may finish those that they hold. You can still export the masks so far.";
  if (!(await confirmFirst("Cancel this batch?", text, "Cancel the batch"))) return;
  await post(`${path}/cancel`);
  await refresh();
});
onClick("delete", async () => {
  const text = "Its masks and links are removed for good, and so are the images that nothing else uses. Export anything that you need first. What its workers are owed is kept, under Batches.";
  if (!(await confirmFirst(`Delete “${batchName(batch)}”?`, text, "Delete the batch"))) return;
  await call("DELETE", `${path}?images=true`);
  location.replace("/");
});
addEventListener("hashchange", () => {
  show();
  refresh().catch((error) => setText("problem", error.message));
});
keepFresh(refresh, REFRESH_MS);
