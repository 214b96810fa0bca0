"""Masks as image files: read however they were saved, written as 0/255 PNG.

Flat levels and colours are labels. Levels that only grade an edge, or are a codec's noise, are not.
"""

from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from ..errors import InvalidInput
from ..imaging.loading import Plane, Source, load_raster
from ..imaging.rasters import Raster
from ..masks.geometry import Mask, Shape, check_mask_shape

Labels = NDArray[Any]  # whole numbers, with 0 for the background. A colour is 0xRRGGBB

UNKNOWN = 128  # the level of pixels that a reference leaves undecided
LARGEST_LABEL = 63  # whole numbers that stop here number objects; they are not shades
WHITES = (255, 65535)
VOID = 255  # beside class numbers, it marks pixels to ignore
VOID_COLOUR = 0xE0E0C0  # as PASCAL VOC shows it
_DIMMEST_SHADE = 32  # a level below this was not chosen to be seen
_FEW_LEVELS = 16


def load_mask(source: Source, shape: Shape | None = None, plane: Plane | None = None) -> Mask:
    """Read 0/1, 0/255, labels, a palette, colour on black, alpha, soft edges or a JPEG."""
    return load_labels(source, shape, plane).astype(bool, copy=False)


def load_labels(
    source: Source, shape: Shape | None = None, plane: Plane | None = None, by_class: bool = False
) -> Labels:
    """Each pixel's label, with 0 where it is to be ignored. A soft mask has the one label.

    Classes may cover a whole image, but objects without a background are ambiguous.
    """
    raster = _load(source, shape, plane)
    if (labels := _colour_labels(raster, by_class)) is not None:
        return labels
    return _grey_labels(_levels(raster), by_class)


def load_reference(source: Source, shape: Shape | None = None) -> tuple[Mask, Mask]:
    """A labelled mask, and the pixels where it is known. Unknown pixels are not in the mask."""
    raster = _load(source, shape, None)
    if (labels := _colour_labels(raster, False)) is not None:
        return labels != 0, np.ones(labels.shape, bool)
    levels = _levels(raster)
    known = levels != UNKNOWN if levels.max() == 255 else np.ones(levels.shape, bool)
    mask = _grey_labels(levels if known.all() else levels * known, False)
    return mask != 0, known


def to_png(mask: Mask) -> bytes:
    """An 8-bit PNG. A 1-bit file is smaller, but many programs read that back as 0/1."""
    levels = np.multiply(mask, 255, dtype=np.uint8)
    options = [
        cv2.IMWRITE_PNG_COMPRESSION,
        1,
        cv2.IMWRITE_PNG_STRATEGY,
        cv2.IMWRITE_PNG_STRATEGY_RLE,
    ]
    options += [cv2.IMWRITE_PNG_FILTER, cv2.IMWRITE_PNG_FILTER_NONE]
    return bytes(cv2.imencode(".png", levels, options)[1])


def _load(source: Source, shape: Shape | None, plane: Plane | None) -> Raster:
    raster = load_raster(source, plane)
    check_mask_shape((raster.values.shape[0], raster.values.shape[1]), shape)
    return raster


def _colour_labels(raster: Raster, by_class: bool) -> Labels | None:
    """The labels of a colour palette, or of flat colours on black or on nothing."""
    values, alpha, indices = raster
    if values.shape[2] == 1 or values.dtype != np.uint8 or _is_grey(values):
        return None
    red, green, blue = np.moveaxis(values, 2, 0)
    colours = red.astype(np.int32) << 16 | green.astype(np.int32) << 8 | blue
    if alpha is not None and _is_cut_out(alpha):
        if indices is None or ((alpha > 0) & (alpha < alpha.max())).any():
            return None
        is_shown = alpha > 0
    elif indices is not None:
        is_shown = (colours if colours.min() == 0 else indices) != 0
    elif (by_class or colours.min() == 0) and _flat_shares(colours, colours > 0)[1].mean() > 0.5:
        return np.where(colours == VOID_COLOUR, 0, colours)
    else:
        return None
    is_last = indices == VOID
    if not (is_shown & ~is_last).any():
        is_last &= colours == VOID_COLOUR
    elif (indices == VOID - 1).any():
        is_last[:] = False
    return np.where(is_shown & ~is_last, np.where(indices, indices, np.int32(VOID + 1)), 0)


def _levels(raster: Raster) -> NDArray[Any]:
    """One value a pixel, higher on the object."""
    values, alpha, indices = raster
    if alpha is not None and _is_cut_out(alpha):
        levels = alpha
    elif values.shape[2] == 1:
        levels = values[..., 0] if indices is None else indices
    else:
        red, green, blue = np.moveaxis(values, 2, 0)
        levels = np.maximum(np.maximum(red, green), blue)
        if indices is not None:
            is_inverted = (indices == 255 - levels).all()  # ImageJ shows the object black
            is_blank = _varies(indices) and not _varies(levels)
            return indices if is_inverted or is_blank else levels
        is_bright = levels.min() > levels.max() / 2
        if is_bright and not _is_grey(values) and (values != values[0, 0]).any():
            raise InvalidInput(
                "The mask has no dark or transparent background, so either colour could be the "
                "object. Save it with the object white on black.",
                code="invalid_mask",
            )
    return np.nan_to_num(levels) if levels.dtype.kind == "f" else levels


def _grey_labels(levels: NDArray[Any], by_class: bool) -> Labels:
    if levels.dtype == np.bool_:
        return levels
    lowest, peak = levels.min(), levels.max()
    if levels.dtype.kind == "f":
        if peak < 2:  # resampling overshoots 1
            return np.asarray(levels >= 0.5)
        if (levels != np.rint(levels)).any():
            return np.asarray(levels > peak / 2)
        levels = levels.astype(np.int64)
    if lowest < 0:  # -1 is another way to say "ignore"
        levels, lowest = levels.clip(0), 0
    between = (levels > lowest) & (levels < peak)
    if not between.any() and (lowest in (0, peak) or (lowest > 1 and peak > LARGEST_LABEL)):
        return levels if lowest in (0, peak) else levels == peak
    found, shares = _flat_shares(levels, between if between.any() else levels == lowest)
    # More than 8 bits are spent on a mask to number many objects, unless it reaches white.
    is_numbered = peak <= LARGEST_LABEL or (levels.itemsize > 1 and peak not in WHITES)
    if not is_numbered:
        if len(found) > _FEW_LEVELS and _largest_step(levels) < peak / 2:
            return np.asarray(levels > peak // 2)  # a ramp, however wide its steps
        if shares.mean() <= 0.5 and not _counts_objects(found, levels):
            solid = found[(shares > 0.9) & (found >= _DIMMEST_SHADE) & (peak <= 255)]
            return np.asarray(levels > solid.min(initial=peak) // 2)
    if lowest > 0 and not by_class:
        named = [str(int(level)) for level in np.unique(levels)]
        raise InvalidInput(
            f"The mask has the values {', '.join(named[:6])}{'...' * (len(named) > 6)} and no 0, "
            "so any of them could be the background. Save it with the background as 0.",
            code="invalid_mask",
        )
    is_far_above = found[0] < _DIMMEST_SHADE and peak - found[-1] > _DIMMEST_SHADE
    if peak in WHITES and (by_class or found[-1] <= LARGEST_LABEL or is_far_above):
        return np.where(levels == peak, 0, levels)
    return levels


def _flat_shares(levels: NDArray[Any], among: Mask) -> tuple[NDArray[Any], NDArray[np.float64]]:
    """The levels `among` these pixels, and the share of each that lies in flat 2 x 2 blocks."""
    corner = levels[:-1, :-1]
    blocks = (corner == levels[1:, :-1]) & (corner == levels[:-1, 1:]) & (corner == levels[1:, 1:])
    blocks = np.pad(blocks, 1)
    is_flat = blocks[:-1, :-1] | blocks[1:, :-1] | blocks[:-1, 1:] | blocks[1:, 1:]
    found, which, counts = np.unique(levels[among], return_inverse=True, return_counts=True)
    return found, np.bincount(which, is_flat[among]) / counts


def _counts_objects(found: NDArray[Any], levels: NDArray[Any]) -> bool:
    """Specks and lines are never flat, but they count up from 1 and lie in no gradient."""
    is_every_number = len(found) == levels.max() - 1 and levels.max() not in WHITES
    return bool(is_every_number and _largest_step(levels) >= 0.9 * levels.max())


def _largest_step(levels: NDArray[Any]) -> float:
    signed = levels.astype(np.int32)
    return max(float(abs(np.diff(signed, axis=axis)).max(initial=0)) for axis in (0, 1))


def _is_cut_out(alpha: NDArray[Any]) -> bool:
    return _varies(alpha) or not alpha.any()


def _is_grey(values: NDArray[Any]) -> bool:
    return bool((values[..., 1:] == values[..., :1]).all())


def _varies(values: NDArray[Any]) -> bool:
    return bool(values.min() < values.max())
