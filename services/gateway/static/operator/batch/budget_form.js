// Choosing the budget before a batch starts, and adding to it afterwards.

import { get, newKey, persist, post } from "../../shared/api.js";
import { drawChart, qualityAt, secondsFor } from "./budget_chart.js";
import { byId, onSubmit, setText } from "../../shared/dom.js";
import { count, duration, money, number, quality } from "../format.js";

// Until the operator types a budget, the form suggests the one that buys this much of the gain.
const SUGGESTED_GAIN = 0.8;
// With nothing to go by, it suggests enough to mark the first examples and to correct what is learned from them.
const FIRST_SECONDS = 600;
const CLICKS_AN_OBJECT = 2.2;
const timeUnit = (seconds, symbol) => ({ seconds, label: (amount) => `${number(amount)} ${symbol}` });
const TIME_UNITS = { seconds: timeUnit(1, "s"), minutes: timeUnit(60, "min"), hours: timeUnit(3600, "h") };

export class BudgetForm {
  #plan = null;
  #curve = [];
  #axisEnd = 0;
  #isTouched = false;
  /** The seconds being added. They stay the same when the unit changes. */
  #seconds = 0;

  /** `onSpent` is called once the server has the new budget. */
  constructor(path, onSpent) {
    this.path = path;
    const listen = (id, handle) =>
      byId(id).addEventListener("input", () => {
        this.#isTouched = true;
        handle?.();
        this.#show();
      });
    const readAmount = () => (this.#seconds = Math.max(0, byId("amount").valueAsNumber * this.#unit.seconds) || 0);
    listen("amount", readAmount);
    listen("rate", () => this.#setAmount(this.#seconds));
    listen("unit", () => this.#setAmount(this.#seconds));
    listen("target");
    listen("budget-slider", () => {
      const { value, max } = byId("budget-slider");
      this.#setAmount(Math.max(0, (this.#axisEnd * value) / max - this.#already));
    });
    new ResizeObserver(() => this.batch && this.#show()).observe(byId("chart"));

    onSubmit("budget-form", async () => {
      readAmount();
      const [budget, key] = [{ seconds: this.#seconds }, newKey()];
      const rate = byId("rate").valueAsNumber || undefined;
      const terms = { target_quality: this.#target ?? undefined, remove_target: !byId("target").value, hourly_rate: rate };
      const [action, body] = this.batch.started ? ["budget", budget] : ["start", { budget }];
      const onTrouble = (error) => setText("budget-form-problem", `${error.message} Trying again…`);
      await persist(() => post(`${path}/${action}`, { ...body, ...terms }, { key }), onTrouble);
      setText("budget-form-problem", "");
      this.#isTouched = false;
      await onSpent();
    });
  }

  async update(batch) {
    if (!this.batch) {
      byId("rate").value = batch.hourly_rate ?? "";
      byId("target").value = batch.target_quality ?? "";
    }
    this.batch = batch;
    const isFirst = !batch.started;
    setText("budget-title", isFirst ? "Choose a budget" : "Add to the budget");
    setText("spend", isFirst ? "Start" : "Add to the budget");
    byId("amount").labels[0].textContent = isFirst ? "Budget" : "Extra budget";
    this.#show();

    this.#plan = await get(`${this.path}/plan`);
    const { points, pending } = this.#plan;
    this.#curve = this.#isBlind ? [] : points;
    setText("plan-note", this.#note(pending));
    if (!this.#isTouched && !byId("budget-form").matches(":focus-within")) this.#suggest();
    this.#show();
  }

  /** Whether people must show the computer what to find before anything can be forecast. */
  get #isBlind() {
    const { learns, finder, detector, counts } = this.batch;
    return learns && !(finder?.revision || finder?.refitting || detector || counts.examples);
  }

  #note(pending) {
    const { objects, counts, finder } = this.batch;
    if (this.#isBlind) return "Nobody knows yet how many objects there are, so there is no forecast. Start small, and add more when there is one.";
    if (!this.#curve.length) {
      const work = objects === "one" ? count(pending, "image") : finder?.refitting ? "what to find" : "the images";
      const isAtWork = pending || counts.images_pending || finder?.refitting || finder?.searching;
      return isAtWork ? `The computer is still working on ${work}. The curve comes when it has finished, but you need not wait for it.` : "There is nothing to forecast from yet.";
    }
    const meaning = objects === "one" ? "Quality is overlap with the true mask" : "Quality counts missed and false objects as well as outlines";
    return `Expected quality against people’s time. ${meaning}, from 0 to 1.`;
  }

  get #already() {
    return this.batch.started ? this.batch.budget_seconds : 0;
  }

  get #target() {
    const target = byId("target").valueAsNumber;
    return target > 0 && target <= 1 ? target : null;
  }

  /** Its seconds are NaN for money until there is a rate. */
  get #unit() {
    const rate = byId("rate").valueAsNumber;
    return TIME_UNITS[byId("unit").value] ?? { seconds: rate > 0 ? 3600 / rate : NaN, label: money };
  }

  /** The largest unit of time that the curve spans a few of. */
  get #naturalUnit() {
    return ["hours", "minutes"].find((name) => this.#curve.at(-1).seconds > 3 * TIME_UNITS[name].seconds) ?? "seconds";
  }

  #suggest() {
    if (this.#isBlind) return this.#setAmount((!this.batch.started && this.batch.budget_seconds) || FIRST_SECONDS);
    if (!this.#curve.length) return;
    const [now, best] = [this.#curve[0].quality, this.#curve.at(-1).quality];
    const worthwhile = Math.max(60, (secondsFor(this.#curve, now + SUGGESTED_GAIN * (best - now)) ?? 0) - this.#already);
    const seconds = (!this.batch.started && this.batch.budget_seconds) || Math.ceil(worthwhile / 60) * 60;
    byId("unit").value = this.#naturalUnit === "hours" ? "hours" : "minutes";
    this.#setAmount(seconds);
  }

  #setAmount(seconds) {
    this.#seconds = seconds;
    const amount = Math.round((100 * seconds) / this.#unit.seconds) / 100;
    byId("amount").value = Number.isNaN(amount) ? "" : amount;
  }

  #forecast(total) {
    const [curve, target] = [this.#curve, this.#target];
    const baseline = `${quality(qualityAt(curve, this.#already))} ${this.#already ? "without it" : "by computer alone"}`;
    const expected = `For ${duration(this.#seconds)} of work, expect ${quality(qualityAt(curve, total))}, against ${baseline}.`;
    if (!target) return expected;
    const { target_margin: margin, target_check_seconds: checks } = this.#plan;
    if (secondsFor(curve, target) === null) return `${expected} No budget is expected to reach ${target}.`;
    const work = secondsFor(curve, target + margin) ?? curve.at(-1).seconds;
    const parts = `${duration(work)} of work, and up to ${duration(checks)} for the spot checks and the audit that confirm it`;
    return `${expected} Reaching ${target} should take ${duration(work + checks)} in all: ${parts}. An audit that falls short adds more, within the budget.`;
  }

  #blindForecast() {
    const { click, shown } = this.batch.prices;
    const objects = Number((this.#seconds / (CLICKS_AN_OBJECT * click + shown)).toPrecision(2));
    return `${duration(this.#seconds)} would mark about ${count(Math.floor(objects), "object")} by clicks alone. It goes further once the computer has learned from the first ones.`;
  }

  /** The most that people can come to be owed, with a budget of `total` seconds. */
  #bound(total) {
    const late = Math.max(total * this.batch.late_share, this.batch.least_late_seconds);
    const rate = byId("rate").valueAsNumber;
    const cost = rate > 0 ? ` (${money((late * rate) / 3600)})` : "";
    return `Work that comes in late is paid too, and can add at most ${duration(late)}${cost} to the budget.`;
  }

  #show() {
    const isMoney = byId("unit").value === "money";
    byId("rate-field").hidden = byId("rate").disabled = !isMoney;
    setText("bound", this.#bound(this.#already + this.#seconds));
    byId("budget-slider").hidden = !this.#curve.length;
    byId("chart").hidden = this.#isBlind;
    byId("first-steps").hidden = !this.#isBlind;
    if (!this.#curve.length) {
      byId("chart").replaceChildren();
      setText("forecast", this.#isBlind ? this.#blindForecast() : "");
    }
    if (!this.#curve.length || !byId("chart").clientWidth || !this.#unit.seconds) return;

    const chosen = this.#already + this.#seconds;
    const description = this.#forecast(chosen);
    setText("forecast", description);
    const unit = isMoney ? this.#unit : TIME_UNITS[this.#naturalUnit];
    this.#axisEnd = drawChart(byId("chart"), this.#curve, { chosen, target: this.#target, unit, description });
    byId("budget-slider").value = (byId("budget-slider").max * chosen) / this.#axisEnd;
    byId("budget-slider").setAttribute("aria-valuetext", duration(chosen));
  }
}
