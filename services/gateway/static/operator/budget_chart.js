// Expected quality against budget. A curve is a list of `{seconds, quality}` with rising seconds.

import { element } from "../shared/dom.js";

const MARGIN = { left: 40, right: 24, top: 10, bottom: 24 };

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

/** About five round numbers that cover `low` to `high`. */
function ticks(low, high) {
  const rough = (high - low) / 5;
  const power = 10 ** Math.floor(Math.log10(rough));
  const step = power * [1, 2, 5, 10].find((multiple) => multiple * power >= rough);
  const [first, last] = [Math.floor(low / step + 1e-9), Math.ceil(high / step - 1e-9)];
  return Array.from({ length: last - first + 1 }, (_, index) => Number(((first + index) * step).toPrecision(6)));
}

/**
 * Draw the curve with `chosen` seconds marked. `unit` is `{seconds, label(amount)}`.
 * Returns the seconds at the right end of the axis.
 */
export function drawChart(container, curve, { chosen, target, unit, description }) {
  const { clientWidth: width, clientHeight: height } = container;
  const qualities = [...curve.map((point) => point.quality), target ?? curve[0].quality];
  const levels = ticks(Math.max(0, Math.min(...qualities, 0.95) - 0.01), Math.min(1, Math.max(...qualities) + 0.05));
  const amounts = ticks(0, Math.max(curve.at(-1).seconds, 60) / unit.seconds);
  const end = amounts.at(-1) * unit.seconds;

  const [right, bottom] = [width - MARGIN.right, height - MARGIN.bottom];
  const x = (seconds) => MARGIN.left + ((right - MARGIN.left) * seconds) / end;
  const y = (quality) => bottom - ((bottom - MARGIN.top) * (quality - levels[0])) / (levels.at(-1) - levels[0]);
  const level = (quality, kind) => element("svg:path", { class: kind, d: `M${MARGIN.left} ${y(quality)}H${right}` });
  const label = (text, x, y, anchor) => element("svg:text", { x, y, "text-anchor": anchor }, text);
  const upTo = (seconds) =>
    [0, ...curve.map((point) => point.seconds).filter((at) => at < seconds), seconds]
      .map((at) => `${x(at)},${y(qualityAt(curve, at))}`)
      .join(" ");
  const mark = Math.min(chosen, end);

  container.replaceChildren(
    element(
      "svg:svg",
      { role: "img", "aria-label": description },
      ...levels.flatMap((quality) => [level(quality, "grid"), label(quality.toFixed(2), MARGIN.left - 10, y(quality) + 4, "end")]),
      ...amounts.map((amount) => label(unit.label(amount), x(amount * unit.seconds), height - 4, "middle")),
      element("svg:polygon", { class: "bought", points: `${upTo(mark)} ${x(mark)},${bottom} ${x(0)},${bottom}` }),
      element("svg:polyline", { class: "curve", points: upTo(end) }),
      target && level(target, "target"),
      element("svg:circle", { class: "marker", cx: x(mark), cy: y(qualityAt(curve, mark)), r: 7 }),
    ),
  );
  return end;
}
