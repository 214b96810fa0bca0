"""The paper's candidates and features as one would first write them, with scikit-image."""

import numpy as np
from scipy import ndimage
from skimage import color, exposure, feature, filters, measure, morphology, transform, util

from maskwright.segmenter.classic.candidates import (
    EDGE_BLUR,
    EDGE_LEVELS,
    HOUGH_RADII,
    RIM_COVERAGE,
    WINDOW,
)


def local_median(grey):
    return filters.threshold_local(grey, WINDOW, method="median")


def histogram_median(grey):
    """The quickest median that scikit-image has."""
    return filters.rank.median(grey, np.ones((WINDOW, WINDOW), bool))


def candidates(pixels, median):
    grey = util.img_as_ubyte(color.rgb2gray(pixels))
    bright = grey > filters.threshold_otsu(grey)
    above_median = grey > median(grey)
    above_mean = grey > filters.threshold_local(grey, WINDOW, method="mean")
    masks = [bright, ~bright, above_median, ~above_median, above_mean, *_hough(grey)]
    return [_largest(ndimage.binary_fill_holes(mask)) for mask in masks]


def features(mask):
    if not mask.any():
        return np.zeros(9)
    (region,) = measure.regionprops(mask.astype(np.uint8))
    boundary = np.argwhere(mask & ~ndimage.binary_erosion(mask))
    radii = np.linalg.norm(boundary - region.centroid, axis=1)
    return np.array(
        [
            radii.mean(),
            radii.std(),
            region.extent,
            region.solidity,
            4 * np.pi * region.area / max(region.perimeter, 1) ** 2,
            region.centroid[1] / mask.shape[1],
            region.centroid[0] / mask.shape[0],
            region.area / mask.size,
            region.area_bbox / mask.size,
        ]
    )


def _hough(grey):
    stretched = exposure.rescale_intensity(grey, out_range=float)
    smooth = filters.gaussian(stretched, EDGE_BLUR)
    gradient = np.hypot(ndimage.sobel(smooth, 0), ndimage.sobel(smooth, 1)).mean()
    edges = feature.canny(stretched, EDGE_BLUR, *(level * gradient for level in EDGE_LEVELS))
    for radius, votes in zip(HOUGH_RADII, transform.hough_circle(edges, HOUGH_RADII), strict=True):
        yield ndimage.binary_dilation(votes >= RIM_COVERAGE, morphology.disk(radius))


def _largest(mask):
    labels = measure.label(mask)
    return labels == 1 + np.bincount(labels.ravel(), minlength=2)[1:].argmax()
