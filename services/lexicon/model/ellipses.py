"""The ellipse lexicons: five letters name an ellipse, and ellipses sort as words do.

Letter i of m stands for, in order: y = (i + ½)H/m; x = (i + ½)W/m; angle = iπ/m, from the x axis
towards the y axis (clockwise on screen); half-length = (i + 1)·max(H, W)/2m; and minor over major
axis = (i + 1)/m.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...common.errors import InvalidInput
from ...common.masks.geometry import Mask, Shape

Letters = tuple[int, ...]

LETTER_NAMES = ("y", "x", "angle", "half-length", "ratio")
MAX_ENTRIES = 2**48  # the posterior's floating point still tells such neighbours apart


class Ellipse(NamedTuple):
    """In pixels of the image. Fields may be arrays of shape (n, 1), for many ellipses at once."""

    y: float | NDArray[np.float64]
    x: float | NDArray[np.float64]
    angle: float | NDArray[np.float64]
    half_length: float | NDArray[np.float64]
    ratio: float | NDArray[np.float64]

    def spans(self, ys: NDArray[np.float64]) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
        """The least and greatest x inside, at each height. Where there is none, they cross."""
        major, minor = self.half_length, self.half_length * self.ratio
        sin, cos = np.sin(self.angle), np.cos(self.angle)
        height_squared = (major * sin) ** 2 + (minor * cos) ** 2
        dy = ys - self.y
        room = height_squared - dy**2
        middle = self.x + dy * (major**2 - minor**2) * sin * cos / height_squared
        half = np.where(room >= 0, major * minor * np.sqrt(np.abs(room)) / height_squared, -0.25)
        return middle - half, middle + half


@dataclass(frozen=True)
class EllipseLexicon:
    alphabets: tuple[int, ...]  # how many values each letter has

    def __post_init__(self) -> None:
        whole = all(isinstance(size, int) and size >= 1 for size in self.alphabets)
        if len(self.alphabets) != len(LETTER_NAMES) or not whole:
            raise InvalidInput(
                f"Give five alphabet sizes, each at least 1: {', '.join(LETTER_NAMES)}."
            )
        if not 2 <= self.size <= MAX_ENTRIES:
            raise InvalidInput(f"The alphabet sizes must multiply to between 2 and {MAX_ENTRIES}.")

    @property
    def size(self) -> int:
        return math.prod(self.alphabets)

    def letters(self, index: int) -> Letters:
        return tuple(int(letter) for letter in np.unravel_index(index, self.alphabets))

    def index(self, letters: Sequence[int]) -> int:
        return int(np.ravel_multi_index(tuple(letters), self.alphabets))

    def ellipse(self, letters: Sequence[int] | NDArray[np.intp], image_shape: Shape) -> Ellipse:
        """What five letters stand for, or five arrays of letters."""
        height, width = image_shape
        (y, x, angle, length, ratio), sizes = letters, self.alphabets
        return Ellipse(
            y=(y + 0.5) * height / sizes[0],
            x=(x + 0.5) * width / sizes[1],
            angle=angle * math.pi / sizes[2],
            half_length=(length + 1) * max(height, width) / (2 * sizes[3]),
            ratio=(ratio + 1) / sizes[4],
        )

    def mask(self, letters: Sequence[int], image_shape: Shape, shape: Shape | None = None) -> Mask:
        """The pixels whose centres lie in the ellipse, drawn at `shape` (default: full size)."""
        rows, columns = shape or image_shape
        ys = (np.arange(rows, dtype=np.float64) + 0.5) * image_shape[0] / rows
        xs = (np.arange(columns) + 0.5) * image_shape[1] / columns
        left, right = self.ellipse(letters, image_shape).spans(ys)
        return (xs >= left[:, None]) & (xs <= right[:, None])


ELLIPSE_LEXICONS = {
    "ellipse-low": EllipseLexicon((15, 20, 10, 20, 10)),
    "ellipse-high": EllipseLexicon((100, 100, 20, 20, 10)),
}
