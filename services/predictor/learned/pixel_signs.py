"""What the picture says of each pixel near a mask's edge.

`lab` is the picture, `inside` a soft mask, and `size` the square root of the mask's area. Every
reach is a share of that size, so a nucleus and a horse are read alike.
"""

from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from ...common.arrays import Singles
from ...common.masks.geometry import Mask


def colour_signs(lab: Singles, inside: Singles, size: float) -> list[Singles]:
    """Whether each pixel's colour is more that of the object or of its surroundings."""
    smooth, signs = blur(lab, max(size * 0.02, 0.8)), []
    weights = [inside**2 + 1e-4, (1 - inside) ** 2 + 1e-4]
    # Local means change slowly, so they are found on a coarser grid.
    coarse = tuple(max(round(n * min(24 / size, 1)), 2) for n in inside.shape[::-1])
    moments = np.dstack([lab, _dot(lab, lab)])
    sums = [
        [cv2.resize(x, coarse, interpolation=cv2.INTER_AREA) for x in (moments * w[..., None], w)]
        for w in weights
    ]
    for reach in (0.04, 0.14):
        sigma = reach * size * coarse[0] / inside.shape[1]
        near, far = (
            cv2.resize(blur(total, sigma) / blur(weight, sigma)[..., None], inside.shape[::-1])
            for total, weight in sums
        )
        gap, middle = (near - far)[..., :3], (near + far)[..., :3] / 2
        contrast = _dot(gap, gap)
        spreads = [np.maximum(m[..., 3] - _dot(m[..., :3], m[..., :3]), 0) + 1 for m in (near, far)]
        clarity = contrast / (contrast + spreads[0] + spreads[1])
        for colours in (lab, smooth):
            side = (_dot(colours - middle, gap) / (contrast + 1)).clip(-1, 1)
            signs += [side, side * clarity]
        signs += [clarity, np.log(spreads[0] / spreads[1])]
        strays = [lab - mean[..., :3] for mean in (near, far)]
        signs += [
            np.log(_dot(s, s) / spread + 0.1) for s, spread in zip(strays, spreads, strict=True)
        ]
    signs += [_guided(lab, inside, size * 0.05) - inside, _histogram_odds(smooth, weights)]
    return [*signs, gap[..., 0] / np.sqrt(contrast + 1), *_edge_signs(lab, gap, inside, size)]


def _edge_signs(lab: Singles, gap: Singles, inside: Singles, size: float) -> list[Singles]:
    """How steep the picture is at each pixel, and whether it is steeper further in or out.

    `gap` is the colour of the object less that of its surroundings.
    """
    inward = _slopes(blur(inside, size * 0.05))
    inward /= np.hypot(*inward) + 1e-4
    contrast, signs = np.sqrt(_dot(gap, gap)) + 3, []
    for reach in (0.012, 0.04):
        sigma = max(size * reach, 60 * reach)
        smooth = blur(lab, sigma)
        steepness = np.sqrt(sum(_dot(slope, slope) for slope in _slopes(smooth))) * sigma
        usual = blur(steepness, 3 * sigma) + 0.1
        signs += [
            _dot(smooth - blur(smooth, 1.5 * sigma), gap) / contrast**2,
            steepness / usual,
            np.log(usual / contrast),
            (_slopes(blur(steepness, sigma)) * inward).sum(axis=0) * sigma / usual,
        ]
    return signs


def _slopes(layer: Singles) -> Singles:
    return np.array([cv2.Sobel(layer, -1, *axis, scale=1 / 8) for axis in ((1, 0), (0, 1))])


def _guided(lab: Singles, inside: Singles, reach: float) -> Singles:
    """The guided filter (He et al., 2010), with one slope for each channel."""
    box = (2 * max(round(reach), 1) + 1,) * 2
    mean, level = cv2.blur(lab, box), cv2.blur(inside, box)
    spread = cv2.blur(_dot(lab, lab), box) - _dot(mean, mean)
    slope = (cv2.blur(lab * inside[..., None], box) - mean * level[..., None]) / (spread + 4)[
        ..., None
    ]
    return np.asarray(_dot(cv2.blur(slope, box), lab) + cv2.blur(level - _dot(slope, mean), box))


def _histogram_odds(lab: Singles, weights: list[Singles]) -> Singles:
    low, span = lab[..., 0].min(), np.ptp(lab[..., 0]) + 1e-3
    light = ((lab[..., 0] - low) / span * 15.99).astype(np.intp)
    hues = (lab[..., 1:] / 8 + 8.5).clip(0, 15).astype(np.intp)
    bins = (light * 16 + hues[..., 0]) * 16 + hues[..., 1]
    near, far = (np.bincount(bins.ravel(), w.ravel()) / w.sum() + 3e-4 for w in weights)
    return np.asarray(np.log(near / far).astype(np.float32)[bins])


def looks(lab: Singles, size: float, band: Mask) -> Singles:
    """Colour, ridges and texture at three scales, against the canvas as a whole."""
    light = (lab[..., 0] - lab[..., 0].mean()) / (lab[..., 0].std() + 0.5)
    layers, finer = [lab[..., 0] / 30, lab[..., 1] / 15, lab[..., 2] / 15], light
    for reach in (0.02, 0.05, 0.12):
        coarser = blur(light, max(size * reach, 0.7))
        detail = finer - coarser
        energy = blur(np.abs(detail), max(size * reach, 0.7))
        layers += [coarser, 3 * detail, np.log(energy / (energy.mean() + 1e-6) + 0.2)]
        finer = coarser
    return np.array([layer[band] for layer in layers], np.float32).T


def blur(layer: NDArray[Any], sigma: float) -> NDArray[Any]:
    if sigma < 3:
        return np.asarray(cv2.GaussianBlur(layer, (0, 0), max(sigma, 0.3)))
    box = (2 * round(1.22 * sigma - 0.5) + 1,) * 2  # two boxes cost the same at any size
    return np.asarray(cv2.blur(cv2.blur(layer, box), box))


def _dot(first: Singles, second: Singles) -> Singles:
    return np.asarray(cv2.transform(first * second, np.ones((1, 3), np.float32)))
