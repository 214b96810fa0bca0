"""The maps from which objects are read. They have a value for every 2 x 2 pixels of a canvas."""

from collections.abc import Iterable

import cv2
import numpy as np

from ...common.arrays import Singles
from ...common.masks.geometry import Shape
from ...common.masks.rle import Crop
from ..networks.sam import SIDE

STRIDE = 2

# INSIDE and EDGE are predicted as log odds. DEPTH runs from 0 at an object's edge to 1 at its
# heart, and the flow, ACROSS and DOWN, is a unit vector towards the heart.
INSIDE, EDGE, DEPTH, ACROSS, DOWN = range(MAPS := 5)
FLOW = slice(ACROSS, DOWN + 1)

# The networks work on cells, each of which holds the maps of its four quarters.
CELL = 2 * STRIDE  # pixels
CELLS, OUTPUTS = SIDE // CELL, 4 * MAPS  # along a tile's side; and in each
IS_ODDS = np.tile(np.arange(MAPS) <= EDGE, 4)
_WORTH = np.tile(np.array([1, 1, 6, 3, 3], np.float32), 4)

EDGE_WIDTH = 2.2  # pixels
PLAIN_SIZE = 30  # pixels; smaller objects' pixels count for more, and larger ones' for less


def true_maps(objects: Iterable[Crop], shape: Shape) -> Singles:
    """The maps of known objects, and after them how much each place should count in a fit."""
    maps = np.zeros((*shape, MAPS + 1), np.float32)
    for crop in sorted(objects, key=lambda crop: -np.count_nonzero(crop.mask)):
        if crop.mask.any():
            padded = crop.padded(1, shape)
            maps[padded.window][padded.mask] = _values(padded)
    maps = cv2.resize(maps, None, fx=1 / STRIDE, fy=1 / STRIDE, interpolation=cv2.INTER_AREA)
    near = cv2.dilate(maps[..., MAPS], np.ones((5, 5), np.uint8))
    maps[..., MAPS] = np.where(near > 0, near, 0.4)
    return np.asarray(maps)


def to_cells(maps: Singles) -> Singles:
    """Gather each 2 x 2 block of a tile's (rows, columns, channels) into one cell."""
    blocks = maps.reshape(CELLS, 2, CELLS, 2, -1).swapaxes(1, 2)
    return blocks.reshape(CELLS, CELLS, -1)


def from_cells(cells: Singles) -> Singles:
    return cells.reshape(CELLS, CELLS, 2, 2, -1).swapaxes(1, 2).reshape(2 * CELLS, 2 * CELLS, -1)


def loss_slopes(cells: Singles, true: Singles) -> Singles:
    """The loss is cross-entropy for the odds, and within objects squared error for the rest."""
    inside = np.repeat(true[..., INSIDE::MAPS], MAPS, axis=-1)
    weights = _WORTH * np.where(IS_ODDS, 1, 0.1 + 0.9 * inside)
    chances = 0.5 + 0.5 * np.tanh(cells / 2)  # several times as quick as SciPy's logistic
    return np.asarray((np.where(IS_ODDS, chances, cells) - true) * weights)


def _values(crop: Crop) -> Singles:
    """The image's own border is no edge, but the heart keeps away from it."""
    mask = crop.mask.astype(np.uint8)
    to_edge = cv2.distanceTransform(mask, cv2.DIST_L2, 5)[crop.mask]
    to_edge = np.minimum(to_edge, max(mask.shape))
    inward = cv2.distanceTransform(np.pad(mask, 1), cv2.DIST_L2, 5)[1:-1, 1:-1][crop.mask]
    places = np.argwhere(crop.mask)[:, ::-1].astype(np.float32)
    deep = places[inward >= 0.7 * inward.max()]
    heart = deep[((deep - places.mean(axis=0)) ** 2).sum(axis=1).argmin()]
    size, way = np.sqrt(len(places)), heart - places
    flow = way / np.sqrt((way**2).sum(axis=1, keepdims=True) + (size / 10) ** 2)
    weight = np.full(len(places), np.clip(PLAIN_SIZE / size, 0.4, 2.5))
    columns = np.ones(len(places)), to_edge < EDGE_WIDTH, to_edge / to_edge.max(), flow, weight
    return np.column_stack(columns).astype(np.float32)
