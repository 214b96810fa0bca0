// Masks as runs down each column, which is how COCO stores them. No bitmap is ever made, so a
// 24-megapixel mask is edited at full resolution, and an edit shares its untouched columns.

/** Run lengths from COCO's string: five bits a character, each run relative to the last but one. */
function readCounts(text) {
  const runs = [];
  for (let at = 0; at < text.length; ) {
    let value = 0, unit = 1, bits;
    do {
      bits = text.charCodeAt(at++) - 48;
      value += (bits & 31) * unit;
      unit *= 32;
    } while (bits & 32);
    if (bits & 16) value -= unit;
    runs.push(runs.length > 2 ? value + runs.at(-2) : value);
  }
  return runs;
}

function writeCounts(runs) {
  let text = "";
  runs.forEach((run, index) => {
    let value = index > 2 ? run - runs[index - 2] : run;
    for (let more = true; more; ) {
      const bits = value & 31;
      value = Math.floor(value / 32);
      more = value !== (bits & 16 ? -1 : 0);
      text += String.fromCharCode(48 + bits + (more ? 32 : 0));
    }
  });
  return text;
}

/** Add an edge to a sorted list. Two edges in one place cancel. */
export function toggle(edges, at) {
  if (edges.at(-1) === at) edges.pop();
  else edges.push(at);
}

/** A column with rows `top` to `bottom` (exclusive) set to `inside`. */
function paint(edges, top, bottom, inside) {
  const above = edges.filter((edge) => edge < top);
  const below = edges.filter((edge) => edge > bottom);
  if (above.length % 2 !== Number(inside)) above.push(top);
  if (below.length % 2 !== Number(inside)) above.push(bottom);
  return above.concat(below);
}

/** The first pixel whose centre is at or past `position`, kept within 0 to `size`. */
const firstPixel = (position, size) => Math.min(size, Math.max(0, Math.ceil(position - 0.5)));

/** Immutable. `columns[x]` lists the rows at which column x enters and leaves the object. */
export class Mask {
  /** @type {number[] | null | undefined} */
  #box;

  /** @param {number} width @param {number} height @param {number[][]} columns */
  constructor(width, height, columns = Array(width).fill([])) {
    this.width = width;
    this.height = height;
    this.columns = columns;
  }

  static fromRle({ size: [height, width], counts }) {
    const columns = Array(width).fill([]); // one empty column serves for all, as an image may have 500 masks
    let position = 0;
    readCounts(counts).forEach((run, index) => {
      const end = position + run;
      for (let x = Math.floor(position / height); index % 2 && x * height < end; x++) {
        if (!columns[x].length) columns[x] = [];
        toggle(columns[x], Math.max(0, position - x * height));
        toggle(columns[x], Math.min(height, end - x * height));
      }
      position = end;
    });
    return new Mask(width, height, columns);
  }

  toRle() {
    const { width, height } = this;
    const edges = [];
    this.columns.forEach((column, x) => column.forEach((y) => toggle(edges, x * height + y)));
    if (edges.at(-1) !== width * height) edges.push(width * height);
    const runs = edges.map((edge, index) => edge - (edges[index - 1] ?? 0));
    return { size: [height, width], counts: writeCounts(runs) };
  }

  get isEmpty() {
    return !this.box;
  }

  /** The tight `[x, y, width, height]`, or null when empty. */
  get box() {
    if (this.#box === undefined) this.#box = this.#findBox();
    return this.#box;
  }

  /** An `[x, y]` that is on the object whatever its shape, and near the middle of a round one. */
  get heart() {
    const [left, , width] = this.box;
    let best = { weight: 0, point: [0, 0] };
    for (let x = left; x < left + width; x++) {
      const edges = this.columns[x];
      for (let i = 0; i < edges.length; i += 2) {
        const weight = (edges[i + 1] - edges[i]) * Math.min(x + 1 - left, left + width - x);
        if (weight > best.weight) best = { weight, point: [x + 0.5, ((edges[i] + edges[i + 1]) >> 1) + 0.5] };
      }
    }
    return best.point;
  }

  /** @param {number[]} point */
  has([x, y]) {
    const edges = this.columns[Math.floor(x)] ?? [];
    return edges.findLastIndex((edge) => edge <= y) % 2 === 0;
  }

  /** The pixels that are not also in `other`. */
  without(other) {
    const columns = [...this.columns];
    other.columns.forEach((edges, x) => {
      for (let i = 0; i < edges.length; i += 2) columns[x] = paint(columns[x], edges[i], edges[i + 1], false);
    });
    return new Mask(this.width, this.height, columns);
  }

  /** Set the pixels whose centres lie in the ring of `[x, y]` points, by the even-odd rule. */
  withPolygon(ring, inside) {
    const crossings = new Map();
    ring.forEach(([x0, y0], index) => {
      const [x1, y1] = ring.at(index - 1);
      const end = firstPixel(Math.max(x0, x1), this.width);
      for (let x = firstPixel(Math.min(x0, x1), this.width); x < end; x++) {
        if (!crossings.has(x)) crossings.set(x, []);
        crossings.get(x).push(y0 + ((x + 0.5 - x0) * (y1 - y0)) / (x1 - x0));
      }
    });
    const columns = [...this.columns];
    for (const [x, ys] of crossings) {
      ys.sort((a, b) => a - b);
      for (let i = 0; i < ys.length; i += 2) this.#fill(columns, x, ys[i], ys[i + 1], inside);
    }
    return new Mask(this.width, this.height, columns);
  }

  /** Set the pixels whose centres lie within `radius` of the segment between two points. */
  withStroke([x0, y0], [x1, y1], radius, inside) {
    const reach = radius / (Math.hypot(x1 - x0, y1 - y0) || 1);
    const [dx, dy] = [(y1 - y0) * reach, (x0 - x1) * reach];
    const band = [[x0 + dx, y0 + dy], [x1 + dx, y1 + dy], [x1 - dx, y1 - dy], [x0 - dx, y0 - dy]];
    const { columns } = this.withPolygon(band, inside);
    for (const [cx, cy] of [[x0, y0], [x1, y1]]) {
      const end = firstPixel(cx + radius, this.width);
      for (let x = firstPixel(cx - radius, this.width); x < end; x++) {
        const half = Math.sqrt(Math.max(0, radius ** 2 - (x + 0.5 - cx) ** 2));
        this.#fill(columns, x, cy - half, cy + half, inside);
      }
    }
    return new Mask(this.width, this.height, columns);
  }

  #findBox() {
    const left = this.columns.findIndex((column) => column.length);
    if (left < 0) return null;
    const used = this.columns.slice(left, this.columns.findLastIndex((column) => column.length) + 1);
    const top = used.reduce((y, column) => Math.min(y, column[0] ?? y), this.height);
    const bottom = used.reduce((y, column) => Math.max(y, column.at(-1) ?? y), 0);
    return [left, top, used.length, bottom - top];
  }

  #fill(columns, x, from, to, inside) {
    const [top, bottom] = [firstPixel(from, this.height), firstPixel(to, this.height)];
    if (top < bottom) columns[x] = paint(columns[x], top, bottom, inside);
  }
}
