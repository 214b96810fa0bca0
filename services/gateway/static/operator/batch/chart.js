// Axes with quality going up, for the batch page's charts.

import { element } from "../../shared/dom.js";

const MARGIN = { left: 40, right: 24, top: 10, bottom: 24 };

/** About `count` round numbers that cover `low` to `high`. */
export function ticks(low, high, count = 5) {
  const rough = (high - low) / count;
  const power = 10 ** Math.floor(Math.log10(rough));
  const step = power * [1, 2, 5, 10].find((multiple) => multiple * power >= rough);
  const [first, last] = [Math.floor(low / step + 1e-9), Math.ceil(high / step - 1e-9)];
  return Array.from({ length: last - first + 1 }, (_, index) => Number(((first + index) * step).toPrecision(6)));
}

export class Chart {
  /** Room for all the `qualities`, over `marks` that are `[place, label]`, from left to right. */
  constructor(container, qualities, marks) {
    this.container = container;
    this.marks = marks;
    this.right = container.clientWidth - MARGIN.right;
    this.bottom = container.clientHeight - MARGIN.bottom;
    const count = this.bottom > 150 ? 5 : 3;
    this.levels = ticks(Math.max(0, Math.min(...qualities, 0.95) - 0.01), Math.min(1, Math.max(...qualities) + 0.05), count);
  }

  x(place) {
    const [first, last] = [this.marks[0][0], this.marks.at(-1)[0]];
    return MARGIN.left + ((this.right - MARGIN.left) * (place - first)) / (last - first);
  }

  y(quality) {
    const [low, high] = [this.levels[0], this.levels.at(-1)];
    return this.bottom - ((this.bottom - MARGIN.top) * (quality - low)) / (high - low);
  }

  level(quality, kind) {
    return element("svg:path", { class: kind, d: `M${MARGIN.left} ${this.y(quality)}H${this.right}` });
  }

  /** `points` are `[place, quality]`. */
  line(tag, kind, points) {
    return element(`svg:${tag}`, { class: kind, points: points.map(([place, quality]) => `${this.x(place)},${this.y(quality)}`).join(" ") });
  }

  marker(place, quality, radius) {
    return element("svg:circle", { class: "marker", cx: this.x(place), cy: this.y(quality), r: radius });
  }

  draw(description, ...shapes) {
    const label = (text, x, y, anchor) => element("svg:text", { x, y, "text-anchor": anchor }, text);
    const levels = this.levels.flatMap((quality) => [this.level(quality, "grid"), label(quality.toFixed(2), MARGIN.left - 10, this.y(quality) + 4, "end")]);
    const marks = this.marks.map(([place, text]) => label(text, this.x(place), this.bottom + MARGIN.bottom - 4, "middle"));
    this.container.replaceChildren(element("svg:svg", { role: "img", "aria-label": description }, ...levels, ...marks, ...shapes));
  }
}
