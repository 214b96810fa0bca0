// Numbers, times and names, as the operator's pages write them.

import { element } from "../shared/dom.js";

export const number = (value) => value.toLocaleString("en");
export const count = (value, noun) => `${number(value)} ${noun}${value === 1 ? "" : "s"}`;
export const quality = (value) => value?.toFixed(2) ?? "–";
export const percent = (share) => `${Math.round(100 * share)}%`;
export const money = (value) => value.toLocaleString("en", { minimumFractionDigits: 2, maximumFractionDigits: 2 });
export const capital = (text) => text[0].toUpperCase() + text.slice(1);
export const batchName = (batch) => batch.name || `Batch ${batch.id.slice(0, 6)}`;

/** What a batch marks, in a few words. */
export function wanted({ objects, category, categories }) {
  if (objects === "one" || !categories.length) return category;
  return categories.length > 4 ? `${number(categories.length)} classes` : categories.join(", ");
}

/** The two largest units: 2.5 s, 54 s, 3 min 20 s, 12 h 5 min. */
export function duration(seconds) {
  if (seconds < 10) return `${Number(seconds.toFixed(1))} s`;
  const inHours = seconds >= 3599.5;
  const total = Math.round(inHours ? seconds / 60 : seconds);
  const [large, small] = inHours ? ["h", "min"] : ["min", "s"];
  const parts = [[Math.floor(total / 60), large], [total % 60, small]];
  return parts.filter(([amount]) => amount).map(([amount, unit]) => `${number(amount)} ${unit}`).join(" ");
}

export function date(timestamp) {
  return new Date(timestamp * 1000).toLocaleString(undefined, { dateStyle: "medium", timeStyle: "short" });
}

export const badge = (text, tone = "") => element("span", { class: `badge ${tone}` }, text);

const STATES = {
  planned: ["Not started", "warning"],
  running: ["Running", "good"],
  done: ["Done"],
  cancelled: ["Cancelled"],
};
/** A batch that waits to be started is `running` for as long as the computer works on it. */
export const stateOf = ({ state, started }) => (state === "running" && !started ? "planned" : state);
export const stateBadge = (batch) => badge(...STATES[stateOf(batch)]);
