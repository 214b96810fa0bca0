"""Where a made-up scene's objects lie, and what shapes they have."""

from collections.abc import Callable
from typing import NamedTuple

import cv2
import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from ....common.arrays import Floats
from ....common.masks.geometry import Mask
from ....common.masks.rle import Crop

MOST = 220  # objects

_ANGLES = np.linspace(0, 2 * np.pi, 72, endpoint=False)


class Layout(NamedTuple):
    labels: NDArray[np.int32]  # 0, or the number of the object that shows there
    shapes: list[Crop]  # each object with its hidden parts, the farthest first


def log_uniform(rng: Generator, low: float, high: float) -> float:
    return float(np.exp(rng.uniform(np.log(low), np.log(high))))


def lay_out(
    rng: Generator, side: int, radius: float, is_soft: bool, is_crowded: bool = False
) -> Layout:
    """Soft objects squeeze each other where they meet, and hard ones hide each other."""
    outline = _family(rng, is_soft)
    spread = rng.uniform(0.12, 0.35) if is_soft else log_uniform(rng, 0.04, 0.55)
    cover = rng.choice([log_uniform(rng, 0.02, 0.25), rng.uniform(0.2, 0.6), rng.uniform(0.5, 1.2)])
    clinging = rng.choice([0.1, 0.4, 0.8, 0.97])
    allowed = rng.uniform(0.03, 0.45) if is_soft else log_uniform(rng, 0.01, 0.4)
    if is_crowded:
        cover, clinging, allowed = (
            rng.uniform(0.25, 1.4),
            rng.uniform(0.6, 1),
            rng.uniform(0.3, 0.7),
        )
    taken = np.zeros((side, side), bool)
    shapes: list[Crop] = []
    count = int(np.clip(cover * side**2 / (np.pi * radius**2), rng.integers(1, 8), MOST))
    for _ in range(2 * count):
        size = np.clip(radius * rng.lognormal(0, spread), 2.2, side / 2.2)
        mask = _filled(outline() * size)
        start = rng.uniform(0, side, 2)
        if shapes and rng.random() < clinging:
            other = shapes[rng.integers(len(shapes))]
            start = np.array([other.left, other.top]) + np.array(other.mask.shape[::-1]) / 2
        if shape := _slid(rng, mask, start, size, taken, allowed * rng.uniform(0.2, 1)):
            taken[shape.window] |= shape.mask
            shapes.append(shape)
        if len(shapes) == count:
            break
    return _squeezed(shapes, side) if is_soft else _stacked(shapes, side)


def _family(rng: Generator, is_soft: bool) -> Callable[[], Floats]:
    """Draws outlines of one kind, as points round the origin that enclose an area of pi."""
    odds = [0.05, 0.45, 0.3, 0.2, 0, 0, 0] if is_soft else [0.36, 0.2, 0.08, 0.04, 0.13, 0.1, 0.09]
    kind = rng.choice(["disc", "oval", "blob", "spiky", "polygon", "shard", "rod"], p=odds)
    roughness = {"disc": 0.02, "oval": 0.08, "blob": 0.25, "spiky": 0.2}.get(kind, 0.03)
    longest = {"disc": 1.1, "oval": 2.2, "polygon": 1.3, "rod": 7}.get(kind, 3.5)
    stretch, corners = rng.uniform(1, longest), rng.choice([3, 4, 4, 6])
    squareness, waves = rng.uniform(2.5, 8), np.arange(2, 10)[:, None]

    def outline() -> Floats:
        heights = rng.normal(0, roughness, waves.shape) * (2 / waves) ** 1.3 * 0.7
        radii = np.exp((heights * np.cos(waves * _ANGLES + rng.uniform(0, 7, waves.shape))).sum(0))
        if kind == "spiky":
            for angle in rng.uniform(0, 7, rng.integers(1, 5)):
                radii += rng.uniform(0.2, 1.2) * np.exp(25 * (np.cos(_ANGLES - angle) - 1))
        elif kind == "polygon":
            half = np.pi / corners
            radii *= np.cos((_ANGLES % (2 * half)) - half) ** (1 / squareness**2 - 1)
        elif kind == "rod":
            powers = np.abs([np.cos(_ANGLES), np.sin(_ANGLES)]) ** squareness
            radii *= powers.sum(axis=0) ** (-1 / squareness)
        points = radii * np.exp(1j * _ANGLES)
        if kind == "shard":
            points = points[::9] * rng.uniform(0.6, 1.3, 8) * np.exp(1j * rng.uniform(-0.3, 0.3, 8))
        points = points.real * stretch ** rng.uniform(0.4, 1.2) + 1j * points.imag
        points = points + 1j * rng.normal(0, 0.04 * is_soft) * points.real**2  # a bend
        points = points * np.exp(1j * rng.uniform(0, 7))
        area = abs((points.conj() * np.roll(points, -1)).imag.sum()) / 2
        return np.asarray(np.column_stack([points.real, points.imag]) * np.sqrt(np.pi / area))

    return outline


def _filled(points: Floats) -> Mask:
    points = points - points.min(axis=0) + 1
    mask = np.zeros(np.ceil(points.max(axis=0)[::-1] + 2).astype(int), np.uint8)
    cv2.fillPoly(mask, [np.round(points * 16).astype(np.int32)], 1, shift=4)
    return mask.view(bool)


def _slid(
    rng: Generator, mask: Mask, start: Floats, size: float, taken: Mask, allowed: float
) -> Crop | None:
    """Move a shape from `start` until no more than the `allowed` share of it is taken."""
    angle, (rows, columns) = rng.uniform(0, 7), mask.shape
    step = np.array([np.cos(angle), np.sin(angle)]) * size / 5
    for count in range(28):
        left, top = (start + count * step - (columns / 2, rows / 2)).astype(int).tolist()
        part = mask[max(-top, 0) : max(len(taken) - top, 0)]
        part = part[:, max(-left, 0) : max(len(taken) - left, 0)]
        crop, area = Crop(part, max(left, 0), max(top, 0)), np.count_nonzero(part)
        if area < 0.5 * size**2:
            return None
        if np.count_nonzero(taken[crop.window] & part) <= allowed * area:
            return crop
    return None


def _stacked(shapes: list[Crop], side: int) -> Layout:
    labels = np.zeros((side, side), np.int32)
    for number, shape in enumerate(shapes, 1):
        labels[shape.window][shape.mask] = number
    return Layout(labels, shapes)


def _squeezed(shapes: list[Crop], side: int) -> Layout:
    labels, deepest = np.zeros((side, side), np.int32), np.zeros((side, side), np.float32)
    for number, shape in enumerate(shapes, 1):
        depth = cv2.distanceTransform(shape.mask.astype(np.uint8), cv2.DIST_L2, 5)
        wins = depth > deepest[shape.window]
        labels[shape.window][wins], deepest[shape.window][wins] = number, depth[wins]
    kept = [
        shape._replace(mask=labels[shape.window] == number)
        for number, shape in enumerate(shapes, 1)
    ]
    return Layout(labels, kept)
