// What a batch of many objects has found, how right that is, and how its finder is learning.

import { byId, element, setText } from "../../shared/dom.js";
import { colourOf } from "../../shared/outlines.js";
import { count, number, quality } from "../format.js";
import { actionButton, onClick } from "../widgets.js";
import { Chart, ticks } from "./chart.js";

const CLASSES_SHOWN = 100;

function learningNote({ finder, state, started, detector, counts }) {
  const { revision = 0, refitting, searching, progress = [] } = finder ?? {};
  const isAtWork = state !== "cancelled";
  const now = isAtWork && (refitting ? "It is learning now." : revision && searching && `It is searching ${count(searching, "image")}.`);
  const [first, last] = [progress[0], progress.at(-1)];
  if (progress.length > 1) return [`From ${quality(first.quality)} to ${quality(last.quality)} over ${count(last.revision, "fit")}.`, now];
  if (first) return [`${quality(first.quality)} after its first fit.`, now];
  if (!revision && !isAtWork) return ["It learned nothing."];
  if (revision || now || detector || counts.examples) return [now || "Not known yet."];
  return [`It has no example yet. ${started ? "Do some tasks" : "Start the batch"}, or open an image below and mark all of its objects.`];
}

export class Findings {
  #classes = "";

  /** `onLook(place)` takes the gallery there. */
  constructor(onLook) {
    this.onLook = onLook;
    onClick("see-unlike", () => onLook({ by: "image", view: "unlike" }));
    new ResizeObserver(() => this.batch && this.#drawProgress()).observe(byId("progress-chart"));
  }

  update(batch) {
    this.batch = batch;
    this.#showClasses();
    for (const name of ["precision", "recall", "jaccard"]) {
      setText(name, quality(batch.quality?.[name]));
      byId(`${name}-bar`).value = batch.quality?.[name] ?? 0;
    }
    byId("recall-caveat").hidden = batch.learns || batch.kinds.includes("find");
    byId("learning").hidden = !batch.learns;
    setText("learning-note", learningNote(batch).filter(Boolean).join(" "));
    byId("see-unlike").hidden = !batch.counts.unlike_examples;
    setText("see-unlike", `${count(batch.counts.unlike_examples, "image")} unlike any example`);
    byId("download-finder").hidden = !batch.finder?.revision;
    this.#drawProgress();
  }

  #showClasses() {
    const { categories, by_category: byCategory } = this.batch;
    const names = [...new Set([...Object.keys(byCategory), ...categories])];
    const timesOf = (name) => (Object.hasOwn(byCategory, name) ? byCategory[name] : 0);
    const commonest = names.sort((a, b) => timesOf(b) - timesOf(a)).slice(0, CLASSES_SHOWN);
    const classes = JSON.stringify([names.length, commonest, commonest.map(timesOf)]);
    if (classes === this.#classes) return;
    this.#classes = classes;
    byId("classes").replaceChildren(...commonest.map((name) => {
      const bar = element("span", { class: "share" });
      Object.assign(bar.style, { width: `${(100 * timesOf(name)) / (timesOf(commonest[0]) || 1)}%`, background: colourOf(Math.max(0, categories.indexOf(name))) });
      const button = actionButton(bar, { class: "quiet" }, () => this.onLook({ by: "object", category: name }));
      button.append(element("span", { class: "truncate" }, name), " ", element("span", { class: "number" }, number(timesOf(name))));
      return element("li", {}, button);
    }));
    setText("classes-note", names.length > CLASSES_SHOWN ? `These are the commonest. The export “Counts” has all ${number(names.length)}.` : names.length ? "" : "None yet.");
  }

  #drawProgress() {
    const container = byId("progress-chart");
    const points = (this.batch.finder?.progress ?? []).map((point) => [point.revision, point.quality]);
    container.hidden = !points.length;
    if (!container.clientWidth) return;
    const last = Math.max(points.at(-1)[0], 4);
    const places = [...new Set([1, ...ticks(0, last, 4).filter((place) => place > 1 && Number.isInteger(place))])];
    const chart = new Chart(container, points.map(([, value]) => value), places.map((place) => [place, place === 1 ? "Fit 1" : place]));
    const description = `Quality after each fit: ${points.map(([, value]) => quality(value)).join(", ")}`;
    chart.draw(description, chart.line("polyline", "curve", points), ...points.map(([place, value]) => chart.marker(place, value, 4.5)));
  }
}
