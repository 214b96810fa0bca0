"""The simulated user of an ellipse lexicon, who aims for the entry with the best F1 score."""

import itertools
import math

import cv2
import numpy as np
from numpy.typing import NDArray

from ...common.masks.geometry import Mask
from ...lexicon.model.ellipses import EllipseLexicon, Letters

NEIGHBOURS = np.array(list(itertools.product((-1, 0, 1), repeat=5)))
STRIDES = (4, 2, 1)


def best_ellipse(reference: Mask, lexicon: EllipseLexicon) -> Letters:
    """Climb from the ellipse with the mask's moments until no neighbouring entry is better."""
    left_of = np.pad(reference.cumsum(axis=1, dtype=np.int32), ((0, 0), (1, 0)))
    letters = _from_moments(reference, lexicon)
    best = _f1_scores(letters[None], lexicon, left_of)[0]
    for stride in STRIDES:
        while True:
            nearby = _within(letters + stride * NEIGHBOURS, lexicon)
            scores = _f1_scores(nearby, lexicon, left_of)
            if scores.max() <= best:
                break
            letters, best = nearby[scores.argmax()], scores.max()
    return tuple(letters.tolist())


def _from_moments(reference: Mask, lexicon: EllipseLexicon) -> NDArray[np.intp]:
    moments = cv2.moments(reference.astype(np.uint8), binaryImage=True)
    area = max(moments["m00"], 1)
    xx, xy, yy = (moments[name] / area for name in ("mu20", "mu11", "mu02"))
    minor, major = 2 * np.sqrt(np.linalg.eigvalsh([[xx, xy], [xy, yy]]) + 1 / 12)
    height, width = reference.shape
    shares = [
        (moments["m01"] / area + 0.5) / height,
        (moments["m10"] / area + 0.5) / width,
        math.atan2(2 * xy, xx - yy) / 2 / math.pi,
        2 * major / max(height, width),
        minor / major,
    ]
    letters = np.multiply(shares, lexicon.alphabets) - (0.5, 0.5, 0, 1, 1)
    return np.asarray(_within(letters.round().astype(np.intp)[None], lexicon)[0])


def _within(letters: NDArray[np.intp], lexicon: EllipseLexicon) -> NDArray[np.intp]:
    """Angles wrap round. The other letters stop at the ends of their alphabets."""
    clipped = letters.clip(0, np.array(lexicon.alphabets) - 1)
    clipped[:, 2] = letters[:, 2] % lexicon.alphabets[2]
    return clipped


def _f1_scores(
    letters: NDArray[np.intp], lexicon: EllipseLexicon, left_of: NDArray[np.int32]
) -> NDArray[np.float64]:
    """Score (n, 5) entries, a row at a time, from the count of object pixels left of each edge."""
    height, width = left_of.shape[0], left_of.shape[1] - 1
    ellipses = lexicon.ellipse(letters.T[..., None], (height, width))
    top = max(int(np.min(ellipses.y - ellipses.half_length)), 0)
    rows = np.arange(top, min(int(np.max(ellipses.y + ellipses.half_length)) + 1, height))
    left, right = ellipses.spans(np.add(rows, 0.5))
    first = np.ceil(left - 0.5).clip(0, width).astype(np.intp)
    stop = np.floor(right + 0.5).clip(first, width).astype(np.intp)
    overlap = (left_of[rows, stop] - left_of[rows, first]).sum(axis=1)
    return np.asarray(
        2 * overlap / np.maximum((stop - first).sum(axis=1) + left_of[:, -1].sum(), 1)
    )
