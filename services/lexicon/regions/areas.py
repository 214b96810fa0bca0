"""Choosing the highlighted area whose answer tells most, among those that a person can judge."""

import numpy as np

from ...common.arrays import Floats, Singles
from ...common.masks.distances import DIRECTIONS
from ...common.masks.geometry import Box, Shape
from ...common.masks.patch import MaskPatch
from ..model.questions import Area
from .corners import overlaps_of_corners
from .edges import Edge
from .hypotheses import Hypotheses
from .likelihood import DISC, from_probe, information
from .particles import resample

HALF_PLANES = 128
DISCS = 160
ANCHORS = 128
NEAR = 0.3  # boxes that overlap by more than this may be of one object
LEAST_RADIUS = 0.01  # of the view's longer side
LEAST_STRIP = 0.015  # of the view, on either side of a half-plane's edge
LEAST_VIEW = 32  # pixels
SOFT_EDGES = 0.5  # the hypotheses' soft edges overstate what an answer settles


def choose_view(hypotheses: Hypotheses, shape: Shape) -> Box:
    """The box that holds nearly all of the posterior, with some room around it."""
    corners = hypotheses.corners[resample(hypotheses.weights, 100)]
    low, high = np.sort(corners[:, :2], axis=0)[4], np.sort(corners[:, 2:], axis=0)[-5]
    return frame((low + high) / 2, 1.3 * (high - low), shape)


def view_of(mask: MaskPatch) -> Box:
    corner, size = np.array(mask.window, np.float32).reshape(2, 2)
    return frame(corner + size / 2, 1.6 * size, mask.image_shape)


def frame(centre: Singles | Floats, extent: Singles | Floats, shape: Shape) -> Box:
    """A box of the image's proportions that covers `extent`, moved to lie within the image."""
    sides = np.array(shape[::-1])
    zoom = max((extent / sides).max(), LEAST_VIEW / sides.min())
    size = np.minimum(np.ceil(sides * zoom), sides)
    x, y = np.clip(np.round(centre - size / 2), 0, sides - size).tolist()
    return x, y, float(size[0]), float(size[1])


def choose_area(
    hypotheses: Hypotheses, view: Box, rates: tuple[float, float], rng: np.random.Generator
) -> Area:
    """The most informative of some areas drawn from the posterior."""
    probes = _probes(hypotheses, view, rng)
    chances, weights = hypotheses.touch(probes), hypotheses.weights.astype(np.float32)
    bits = information(chances, weights, *rates)

    # Which object it is matters more than just where its edge lies. So we add the information
    # about neighbourhoods of like hypotheses, which an edge through all of them does not give.
    anchors, repeats = np.unique(resample(hypotheses.weights, ANCHORS), return_counts=True)
    overlaps = overlaps_of_corners(hypotheses.corners[anchors], hypotheses.corners)
    members = np.clip(overlaps - NEAR, 0, 0.3) * weights
    members /= members.sum(axis=1, keepdims=True)
    shares = (repeats / ANCHORS).astype(np.float32)
    bits += information(chances @ members.T, shares, *rates)
    return from_probe(probes[bits.argmax()])


def choose_detail(
    hypotheses: Hypotheses,
    edge: Edge,
    view: Box,
    rates: tuple[float, float],
    rng: np.random.Generator,
) -> Area:
    """The area that settles most of the object's pixels. By bits, a thin limb is worth as much."""
    probes, (spots, share) = _probes(hypotheses, view, rng), edge.spots()
    dots = np.column_stack([np.full(len(spots), DISC), spots, np.full(len(spots), 0.5)])
    chances, weights = hypotheses.touch(probes), hypotheses.weights.astype(np.float32)
    touches = chances @ weights
    covariances = ((chances - touches[:, None]) * weights) @ hypotheses.touch(
        dots.astype(np.float32)
    ).T
    yeses = rates[1] + (1 - sum(rates)) * touches
    settled = (covariances**2).sum(axis=1) * share / (yeses * (1 - yeses))
    dot, settled_by_dot = edge.best_dot(_least_radius(view), view, rng)
    if dot and settled_by_dot > SOFT_EDGES * settled.max():
        return dot
    return from_probe(probes[settled.argmax()])


def least_likely_spot(hypotheses: Hypotheses, shape: Shape) -> tuple[Area, float]:
    """The plainly visible spot that the object least likely touches, and how likely that is."""
    height, width = shape
    across = np.linspace(0.03, 0.97, 7)
    radius = max(1.0, 2 * LEAST_RADIUS * max(shape))
    spots = [(DISC, x * width, y * height, radius) for x in across for y in across]
    probes = np.array(spots, np.float32)
    chances = hypotheses.touch(probes) @ hypotheses.weights
    return from_probe(probes[chances.argmin()]), float(chances.min())


def _probes(hypotheses: Hypotheses, view: Box, rng: np.random.Generator) -> Singles:
    return np.vstack([_half_planes(hypotheses, view, rng), _discs(hypotheses, view, rng)])


def _least_radius(view: Box) -> float:
    return max(1.0, LEAST_RADIUS * max(view[2:]))


def _half_planes(hypotheses: Hypotheses, view: Box, rng: np.random.Generator) -> Singles:
    """Edges at, or a little off, the edges of likely objects."""
    sources = resample(hypotheses.weights, HALF_PLANES, rng.random())
    directions = rng.integers(len(DIRECTIONS), size=HALF_PLANES)
    offsets = hypotheses.reaches[sources, directions]
    offsets = np.round(offsets + rng.normal(0, 0.15, HALF_PLANES) * _sizes(hypotheses)[sources])

    x, y, width, height = view
    normals = DIRECTIONS[directions]
    from_middle = np.abs(offsets - normals @ (x + width / 2, y + height / 2))
    half_span = np.abs(normals) @ (width / 2, height / 2)
    # A slanted edge near a corner cuts off only a small triangle, so it keeps further away.
    strip = np.where(directions % 4, 4, 1) * LEAST_STRIP * max(width, height)
    visible = from_middle <= half_span - np.maximum(strip, 1)
    blank = np.zeros(HALF_PLANES)
    return np.stack([directions, offsets, blank, blank], axis=1, dtype=np.float32)[visible]


def _discs(hypotheses: Hypotheses, view: Box, rng: np.random.Generator) -> Singles:
    """Dots on likely objects, and discs about them that reach just as far as another."""
    sources = resample(hypotheses.weights, DISCS, rng.random())
    corners = hypotheses.corners[sources]
    x, y, width, height = view
    spots = corners[:, :2] + rng.uniform(-0.1, 1.1, (DISCS, 2)) * (corners[:, 2:] - corners[:, :2])
    centres = np.floor(np.clip(spots, (x, y), (x + width - 1, y + height - 1))) + 0.5

    others = corners[rng.permutation(DISCS)]
    outside = np.maximum(np.maximum(others[:, :2] - centres, centres - others[:, 2:]), 0)
    radii = np.hypot(*outside.T) + _sizes(hypotheses)[sources] * rng.random(DISCS) ** 3 / 2
    radii[::3] = 0
    least = _least_radius(view)
    radii = np.clip(radii, least, max(least, max(width, height) / 2.2))
    return np.column_stack([np.full(DISCS, DISC), centres, radii]).astype(np.float32)


def _sizes(hypotheses: Hypotheses) -> Singles:
    return np.sqrt(hypotheses.areas)
