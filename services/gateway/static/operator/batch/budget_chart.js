// Expected quality against budget. A curve is a list of `{seconds, quality}` with rising seconds.

import { Chart, ticks } from "./chart.js";

export function qualityAt(curve, seconds) {
  const after = curve.findIndex((point) => point.seconds > seconds);
  if (after <= 0) return curve.at(after).quality;
  const [a, b] = [curve[after - 1], curve[after]];
  return a.quality + ((b.quality - a.quality) * (seconds - a.seconds)) / (b.seconds - a.seconds);
}

/** The least budget at which the curve reaches `quality`, or null if it never does. */
export function secondsFor(curve, quality) {
  const reached = curve.findIndex((point) => point.quality >= quality);
  if (reached <= 0) return reached ? null : curve[0].seconds;
  const [a, b] = [curve[reached - 1], curve[reached]];
  return a.seconds + ((b.seconds - a.seconds) * (quality - a.quality)) / (b.quality - a.quality);
}

/**
 * Draw the curve with `chosen` seconds marked. `unit` is `{seconds, label(amount)}`.
 * Returns the seconds at the right end of the axis.
 */
export function drawChart(container, curve, { chosen, target, unit, description }) {
  const amounts = ticks(0, Math.max(curve.at(-1).seconds, 60) / unit.seconds);
  const qualities = [...curve.map((point) => point.quality), target ?? curve[0].quality];
  const chart = new Chart(container, qualities, amounts.map((amount) => [amount * unit.seconds, unit.label(amount)]));
  const end = amounts.at(-1) * unit.seconds;
  const [mark, floor] = [Math.min(chosen, end), chart.levels[0]];
  const upTo = (seconds) => [0, ...curve.map((point) => point.seconds).filter((at) => at < seconds), seconds].map((at) => [at, qualityAt(curve, at)]);
  chart.draw(
    description,
    chart.line("polygon", "bought", [...upTo(mark), [mark, floor], [0, floor]]),
    chart.line("polyline", "curve", upTo(end)),
    target && chart.level(target, "target"),
    chart.marker(mark, qualityAt(curve, mark), 7),
  );
  return end;
}
