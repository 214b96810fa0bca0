"""The pixels along the best mask's edge, each described by the leading masks and by the picture."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from ...common.arrays import Singles
from ...common.imaging.compressed import expand
from ...common.masks.geometry import Box, Mask, Shape, bounding_box
from ...common.masks.overlap import overlaps, shared_areas
from ...common.masks.patch import MaskPatch
from .features import Description
from .finalists import KEEN, OPEN, chances
from .pixel_signs import blur, colour_signs, looks

LEAST_SIDE, MOST_SIDE = 72, 256  # of a square with the canvas's area
MARGIN, BAND = 0.22, 0.12  # as shares of the object's size
RIGHT_OBJECT = 0.45  # the Jaccard index under which a mask's edge teaches nothing
VOTERS = 8
LEAST_AREA = 16  # cells of the description's grid
SURE = 64  # how far from 128 a patch's coverage still says anything
LOYALTY = 0.45  # log odds for the best mask's own edge, which errs less than its pixels suggest
SPECK, DOUBT = 0.03, 2.0  # the share of the area, and the log odds, under which a flaw is mended


class Drawing(NamedTuple):
    """A person's mask."""

    mask: MaskPatch
    unknown: MaskPatch | None = None  # where they left it open


@dataclass(frozen=True, eq=False)
class Canvas:
    image_shape: Shape
    view: Box
    window: Box  # in pixels of the full image
    start: Mask  # the best mask
    band: Mask  # the pixels that are in question
    features: Singles  # a row for each of them, which means the same in any kind of picture
    looks: Singles  # and one that says what it looks like

    def draw(self, odds: Singles) -> MaskPatch | None:
        """The mask, if any, in which the band's pixels have these log odds of being inside."""
        whole = np.where(self.start, np.float32(4), np.float32(-4))
        whole[self.band] = (odds + LOYALTY * np.sign(whole[self.band])).clip(-4, 4)
        whole = _mended(cv2.GaussianBlur(whole, (0, 0), 0.7))
        coverage = cv2.add(whole * 31, 127.5, dtype=cv2.CV_8U)
        return MaskPatch.of(coverage, self.image_shape, self.window) if whole.max() > 1 else None

    def read(self, cells: Singles) -> Singles:
        """The band's values in a map whose cells tile the view in a square."""
        square = cells.reshape(round(len(cells) ** 0.5), -1)
        return np.asarray(_warp(square, self.view, self.window, self.band.shape)[self.band])

    def sample(
        self, drawing: Drawing, count: int, rng: np.random.Generator
    ) -> tuple[NDArray[np.intp], Singles]:
        """Some of the band's rows, and whether each is inside the drawing."""
        inside, unknown = (
            layer.render(self.band.shape, self.window)[self.band] if layer else None
            for layer in drawing
        )
        assert inside is not None
        known = np.arange(len(inside)) if unknown is None else np.flatnonzero(~unknown)
        rows = rng.permutation(known)[:count]
        return rows, inside[rows].astype(np.float32)


def lay_out(description: Description, best: Mask, qualities: Singles) -> Canvas | None:
    """`best` is on the description's grid, and `qualities` start with its candidates'.

    Only a search has a canvas, and only if its best mask has an edge.
    """
    if description.picture is None or best.sum() < LEAST_AREA or best.all():
        return None
    view, pixels = description.view, expand(description.picture)
    window, shape = _frame(best, view, pixels.shape[1] / view[2])
    cell = shape[1] / window[2] * view[2] / best.shape[1]  # of that grid, in the canvas's pixels
    start = blur(_warp(best.astype(np.float32), view, window, shape), cell / 2) > 0.5
    size = max(float(np.sqrt(start.sum())), 4)
    lab = cv2.cvtColor(
        _warp(pixels, view, window, shape).astype(np.float32) / 255, cv2.COLOR_RGB2Lab
    )

    voters, votes = _voters(description, best, qualities)
    soft = np.array([_soft(description.candidates[row], window, shape) for row in voters])
    means = np.tensordot(votes, soft, 1)
    shares = np.tensordot(votes, (4 * soft).clip(-0.5, 0.5) + 0.5, 1)
    depth = _signed_distance(start) / size
    band = (np.abs(depth) < BAND) | (np.abs(shares[1] - start) > 0.1)
    inside = (shares[0] + start) / 2
    if not band.any():
        return None

    layers = [
        soft[0],
        *means,
        *shares,
        soft.max(axis=0),
        soft.min(axis=0),
        *(blur(means[0], size * reach) for reach in (0.015, 0.05)),
        blur(inside, size * 0.15),
        depth.clip(-0.3, 0.3),
        np.tanh(depth * 30),
        *colour_signs(lab, inside, size),
    ]
    features = np.array([layer[band] for layer in layers], np.float32).T
    image_shape = description.candidates[0].image_shape
    return Canvas(image_shape, view, window, start, band, features, looks(lab, size, band))


def _frame(best: Mask, view: Box, detail: float) -> tuple[Box, Shape]:
    """`detail` is how many of the picture's pixels there are for one of the image's."""
    scale = np.divide(view[2:], best.shape[::-1])
    box, margin = np.reshape(bounding_box(best), (2, 2)), MARGIN * np.sqrt(best.sum()) + 2
    low = np.floor(np.maximum((box[0] - margin) * scale, 0))
    extent = np.ceil(np.minimum((box.sum(axis=0) + margin) * scale, view[2:])) - low
    side = np.sqrt(extent.prod())
    columns, rows = np.ceil(extent * np.clip(side * detail, LEAST_SIDE, MOST_SIDE) / side)
    (left, top), (width, height) = (low + view[:2]).tolist(), extent.tolist()
    return (left, top, width, height), (int(rows), int(columns))


def _warp(layer: NDArray[Any], spans: Box, window: Box, shape: Shape) -> NDArray[Any]:
    """Resample a layer that `spans` a box of the image."""
    density = np.divide(layer.shape[1::-1], spans[2:])
    step = density * window[2:] / shape[::-1]
    origin = (np.subtract(window[:2], spans[:2])) * density + step / 2 - 0.5
    if step.max() > 1.5:
        layer = blur(layer, step.max() / 3)
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    matrix = np.c_[np.diag(step), origin]
    border = cv2.BORDER_REPLICATE
    return np.asarray(cv2.warpAffine(layer, matrix, shape[::-1], flags=flags, borderMode=border))


def _soft(patch: MaskPatch, window: Box, shape: Shape) -> Singles:
    """From -1, surely outside, to 1."""
    levels = ((patch.coverage.astype(np.float32) - 127.5) / SURE).clip(-1, 1)
    return _warp(levels, patch.window, window, shape)


def _voters(
    description: Description, best: Mask, qualities: Singles
) -> tuple[NDArray[np.intp], Singles]:
    """The likeliest candidates for the same object, with a keen and an open-minded vote."""
    count = len(description.features)
    alike = overlaps(
        shared_areas(np.concatenate([best[None], description.masks(np.arange(count))]))
    )
    keen, open_minded = (
        chances(qualities[:count], power) * alike[0, 1:] ** power + 1e-12 for power in (KEEN, OPEN)
    )
    voters = np.argsort(-keen, kind="stable")[:VOTERS]
    votes = np.array([keen[voters], open_minded[voters]], np.float32)
    return voters, votes / votes.sum(axis=1, keepdims=True)


def _mended(odds: Singles) -> Singles:
    """Without the small holes and specks that nothing is sure of."""
    least = SPECK * np.count_nonzero(odds > 0)
    for sign in (1, -1):
        is_in = sign * odds > 0
        count, labels, stats, _ = cv2.connectedComponentsWithStats(
            is_in.view(np.uint8), connectivity=4
        )
        areas = stats[:, cv2.CC_STAT_AREA]
        sure = np.bincount(labels[sign * odds > DOUBT], minlength=count)
        is_flaw = (areas < least) & (sure < np.maximum(0.25 * areas, least / 30))
        is_flaw[0] = False
        odds = np.where(is_flaw[labels], np.float32(-sign), odds)
    return odds


def _signed_distance(mask: Mask) -> Singles:
    within, without = (
        cv2.distanceTransform(m.view(np.uint8), cv2.DIST_L2, 5) for m in (mask, ~mask)
    )
    return np.asarray(np.where(mask, within - 0.5, 0.5 - without).clip(-1e3, 1e3))
