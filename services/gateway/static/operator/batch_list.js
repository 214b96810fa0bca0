import { element } from "../shared/dom.js";
import { batchName, date, duration, number, quality, stateBadge } from "./format.js";
import { liveList } from "./widgets.js";

liveList("batches", (batch) => [
  element(
    "div",
    {},
    element("a", { href: `/batches/${batch.id}` }, batchName(batch)),
    element("p", { class: "hint" }, batch.category),
  ),
  stateBadge(batch),
  number(batch.counts.images),
  quality(batch.quality?.mean),
  batch.budget_seconds ? `${duration(batch.spent_seconds)} of ${duration(batch.budget_seconds)}` : "–",
  date(batch.created_at),
]);
