"""Tells the categories apart, by the mean features under an object, its colours and its shape."""

from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np
from scipy.special import log_softmax, softmax

from ...common.arrays import Floats, Indices, Singles
from ...common.imaging.picture import Pixels
from ...common.masks.rle import Crop
from .seen import LEVEL_WIDTHS, Seen

FEATURE_STRIDE = 16
FEATURES, PLAIN = sum(LEVEL_WIDTHS[2:]), 9
PLAIN_GAIN = 5  # so that a few plain numbers hold their own against hundreds
RIDGE = 400.0
SHARPNESSES = np.geomspace(1, 30, 25)
USUAL_SHARPNESS = 6


class Classifier(NamedTuple):
    weights: Floats  # (FEATURES + PLAIN, categories)
    offsets: Floats

    def chances(self, appearances: Singles) -> Floats:
        return np.asarray(softmax(appearances @ self.weights + self.offsets, axis=1))


def coarse_features(seen: Seen) -> Singles:
    """A tile's features at FEATURE_STRIDE."""
    coarse, coarsest = seen.levels[2:]
    larger = [cv2.resize(part, coarse.shape[:2]) for part in np.split(coarsest, 3, axis=2)]
    return np.dstack([coarse, *larger])


def appearances(crops: Sequence[Crop], pixels: Pixels, features: Singles, zoom: float) -> Singles:
    """A row for each mask, on a canvas or a tile that enlarges its image by `zoom`."""
    rows = np.zeros((len(crops), FEATURES + PLAIN), np.float32)
    for row, crop in zip(rows, crops, strict=True):
        places = np.argwhere(crop.mask) + np.array([crop.top, crop.left])
        down, across = places.T // FEATURE_STRIDE
        cells, counts = np.unique(down * features.shape[1] + across, return_counts=True)
        shares = counts**2 / (counts**2).sum()  # a cell that it fills says the most about it
        row[:FEATURES] = shares @ features.reshape(-1, FEATURES)[cells]
        colours = pixels[crop.window][crop.mask]
        short, long = np.linalg.eigvalsh(np.cov(places.T, bias=True)) + 0.1
        shape = len(places) / zoom**2, long / short, len(places) / np.sqrt(long * short)
        row[FEATURES:] = *colours.mean(axis=0) / 50, *colours.std(axis=0) / 25, *np.log(shape)
    return rows


def fit_classifier(seen: Singles, categories: Indices, count: int) -> Classifier:
    """Ridge regression, made as sure as its leave-one-out answers allow.

    A category of which no example was given is never chosen.
    """
    counts = np.bincount(categories, minlength=count)
    unseen = np.where(counts > 0, 0.0, -50.0)
    if np.count_nonzero(counts) < 2:
        return Classifier(np.zeros((FEATURES + PLAIN, count)), unseen)
    weights = (counts.sum() / np.count_nonzero(counts) / counts[categories])[:, None] ** 0.5
    weights /= weights.mean()
    means, spreads = (seen * weights).mean(axis=0), seen.std(axis=0)
    gains = np.repeat([1, PLAIN_GAIN], [FEATURES, PLAIN]) / (spreads + 0.1)
    x, targets = (seen - means) * gains, np.eye(count)[categories]
    usual = (targets * weights).mean(axis=0)
    solver = np.linalg.solve(x.T @ (x * weights) + RIDGE * np.eye(x.shape[1]), (x * weights).T)
    slopes = solver @ (targets - usual)
    sway = np.minimum((x * solver.T).sum(axis=1, keepdims=True) + weights / len(x), 0.98)
    left_out = targets - (targets - usual - x @ slopes) / (1 - sway)
    fits = [(log_softmax(s * left_out + unseen, axis=1) * targets).sum() for s in SHARPNESSES]
    sharpness = SHARPNESSES[np.argmax(fits - 3 * np.log(SHARPNESSES / USUAL_SHARPNESS) ** 2)]
    slopes *= sharpness * gains[:, None]
    return Classifier(slopes, sharpness * usual + unseen - means @ slopes)
