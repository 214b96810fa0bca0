import { call, get } from "../shared/api.js";
import { byId, element, setText } from "../shared/dom.js";
import { batchName, date, duration, number, quality, stateBadge, wanted } from "./format.js";
import "./unused_uploads.js";
import { actionButton, confirmFirst, fillTable, liveList } from "./widgets.js";

liveList("batches", (batch) => [
  element(
    "div",
    {},
    element("a", { href: `/batches/${batch.id}` }, batchName(batch)),
    element("p", { class: "hint" }, wanted(batch)),
  ),
  stateBadge(batch),
  number(batch.counts.images),
  quality(batch.quality?.mean),
  batch.budget_seconds ? `${duration(batch.spent_seconds)} of ${duration(batch.budget_seconds)}` : "–",
  date(batch.created_at),
]);

async function showPayments() {
  const { payments } = await get("/v1/payments");
  byId("kept-payments").hidden = !payments.length;
  fillTable("payments", payments.map((kept) => {
    const [path, name] = [`/v1/payments/${kept.batch}`, batchName({ id: kept.batch, name: kept.name })];
    const forget = async () => {
      if (!(await confirmFirst(`Delete the payments of “${name}”?`, "This is the last record of who is owed what.", "Delete the payments"))) return;
      await call("DELETE", path);
      await showPayments();
    };
    const download = element("a", { class: "button small", href: path, download: true }, "Payments CSV");
    const actions = element("div", { class: "actions" }, download, actionButton("Delete", { class: "small danger" }, forget));
    return [name, number(kept.workers), duration(kept.payable_seconds), date(kept.deleted_at), actions];
  }));
}

showPayments().catch((error) => setText("problem", error.message));
