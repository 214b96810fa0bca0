// A tool turns a gesture into an edit of the sketch, or into nothing.
//
// A gesture is `{points, dragged, reach, panel}`: its path in image pixels, whether it was more
// than a tap, how near (in image pixels) counts as touching something, and the canvas it was on.

const near = ([x0, y0], [x1, y1], reach) => Math.hypot(x1 - x0, y1 - y0) <= reach;

/** The whole-pixel box with these opposite corners, cut to the image. Null if it has no area. */
export function boxBetween(a, b, { width, height }) {
  const [[left, right], [top, bottom]] = [width, height].map((size, axis) =>
    [a[axis], b[axis]].map((at) => Math.min(size, Math.max(0, Math.round(at)))).sort((p, q) => p - q),
  );
  return left < right && top < bottom ? [left, top, right - left, bottom - top] : null;
}

/** The box with each side that `from` touches moved to `to`. Null if it touches none. */
function resize([x, y, width, height], from, to, reach, image) {
  const corners = [[x, y], [x + width, y + height]];
  let touched = false;
  for (const axis of [0, 1]) {
    if (from[axis] < corners[0][axis] - reach || from[axis] > corners[1][axis] + reach) return null;
    const gaps = corners.map((corner) => Math.abs(corner[axis] - from[axis]));
    const side = gaps[0] < gaps[1] ? 0 : 1;
    if (gaps[side] <= reach) {
      corners[side][axis] = to[axis];
      touched = true;
    }
  }
  return touched ? boxBetween(...corners, image) : null;
}

function box({ points, dragged, reach }, state) {
  const [from, to] = [points[0], points.at(-1)];
  if (!dragged && !state.ring.length) return { type: "points", points: [from], adds: true };
  const resized = dragged && state.box && resize(state.box, from, to, reach, state.mask);
  const drawn = resized || boxBetween(dragged ? from : state.ring[0], to, state.mask);
  return drawn && { type: "box", box: drawn };
}

const polygon = (adds) => ({ points, dragged, reach }, { ring }) => {
  const [from, to] = [points[0], points.at(-1)];
  const index = ring.findIndex((corner) => near(corner, from, reach));
  if (!dragged) {
    // Tapping the first corner closes the shape, and so does a double tap on the last.
    const closes = ring.length > 2 && (index === 0 || near(ring.at(-1), from, reach / 4));
    return closes ? { type: "close", adds } : { type: "points", points: [from], adds };
  }
  // A drag from the last corner goes on tracing. From any other, it moves that corner.
  if (index >= 0 && !near(ring.at(-1), from, reach)) return { type: "move", index, to };
  const start = ring[0] ?? from;
  const cameBack = near(start, to, reach) && points.some((point) => !near(point, start, 2 * reach));
  return { type: cameBack ? "close" : "points", points, adds };
};

const brush = (adds) => ({ points }, _, radius) => ({ type: "stroke", points, radius, adds });

export const TOOLS = {
  pick: { dragPans: true, edit: ({ panel }) => ({ type: "choose", choice: panel }) },
  box: { edit: box },
  polygon: { edit: polygon(true) },
  cut: { edit: polygon(false) },
  brush: { round: true, edit: brush(true) },
  eraser: { round: true, edit: brush(false) },
  pan: { dragPans: true, edit: () => null },
};
