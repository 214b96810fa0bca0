// A batch's page: its progress and spending, and what can be done with it.

import { call, get, post } from "../shared/api.js";
import { BudgetForm } from "./budget_form.js";
import { byId, element, setText } from "../shared/dom.js";
import { batchName, count, duration, money, number, quality, stateBadge, stateOf } from "./format.js";
import { Gallery } from "./gallery.js";
import { People } from "./people.js";
import { confirmFirst, keepFresh, onClick } from "./widgets.js";

const REFRESH_MS = 2000;
// Notices of work to come, or of what more budget would do. Neither holds for a cancelled batch.
const PROMISES = ["needs_budget", "awaiting_auditors", "target_missed", "other_object"];

const path = `/v1/batches/${encodeURIComponent(byId("batch").dataset.id)}`;
const gallery = new Gallery(path);
const people = new People(path);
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
  return checked ? `checked on ${count(checked, "random image")}` : "not yet checked by anyone";
}

function showStats() {
  const { counts, tasks, quality: mean, spent_seconds: spent, budget_seconds: budget, hourly_rate: rate } = batch;
  const isCancelled = batch.state === "cancelled";
  showStat("masks", `${number(counts.ok)} of ${number(counts.items)}`, counts.items - counts.pending, counts.items, [
    counts.pending ? `${number(counts.pending)} ${isCancelled ? "not processed" : "to go"}` : "All processed",
    counts.failed && `${number(counts.failed)} failed`,
    counts.accepted && `${number(counts.accepted)} accepted`,
  ]);
  showStat("quality", quality(mean?.mean), mean?.mean ?? 0, 1, [
    mean ? `${quality(mean.low)} to ${quality(mean.high)}, ${checkedHow(mean)}` : counts.pending ? (isCancelled ? "Not known" : "Known once all are processed") : "No masks",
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

function show() {
  const state = stateOf(batch);
  const isUnderWay = state === "running" || state === "done";
  byId("batch").hidden = false;
  document.title = `${batchName(batch)} · Maskwright`;
  setText("batch-name", batchName(batch));
  setText("about", [batch.objects === "all" ? count(batch.counts.items, "object") : batch.category, count(batch.counts.images, "image"), batch.instruction].filter(Boolean).join(" · "));
  showChildren("state", [stateBadge(batch)]);
  showChildren("notices", batch.notices.flatMap((text, index) => {
    const code = batch.notice_codes[index];
    if (state === "cancelled" && PROMISES.includes(code)) return [];
    return code === "not_checked" ? [] : element("p", { class: "notice warning", "data-code": code }, text); // the figure says so itself
  }));
  showStats();

  byId("annotate").hidden = byId("cancel").hidden = state !== "running";
  byId("export").classList.toggle("primary", state === "done");
  byId("export-early").hidden = state === "done" || state === "cancelled";
  byId("top-up").hidden = !isUnderWay;
  byId("top-up").setAttribute("aria-expanded", isToppingUp);
  byId("budget-form").hidden = !(state === "planned" || (isUnderWay && isToppingUp));
  const shown = location.hash === "#people" ? "people" : "review";
  for (const part of ["review", "people"]) {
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
  const parts = { "budget-form": budgetForm, "review-part": gallery, "people-part": people };
  await Promise.all(Object.entries(parts).map(([id, part]) => byId(id).hidden || part.update(batch)));
}

onClick("top-up", () => {
  isToppingUp = !isToppingUp;
  return refresh();
});
onClick("export", () => byId("export-dialog").showModal());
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
