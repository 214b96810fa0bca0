"""Predicts how deep each cell lies in an object from SAM's features, by ridge regression."""

from collections.abc import Callable, Sequence

import cv2
import numpy as np
from scipy import ndimage
from skimage.morphology import local_maxima
from skimage.segmentation import watershed

from ...common.arrays import Singles
from ...common.imaging.picture import Picture
from ...common.looks import squared_distances
from ...common.masks.patch import MaskPatch
from ...common.messages.objects import Example, Found, FoundObject, Wanted
from ...common.messages.segmentation import Candidate
from ...common.values import Array, Value
from ..networks.sam import load_network
from ..networks.sam_decoder import raster_order
from .look import LOOK_LENGTH, look_of, stretched

GRID = 128
MAGIC = b"maskwright finder\n"


class LearnedFinder(Value):
    wanted: Wanted
    weights: Array  # from a cell's features to its depth and its share of each category
    looks: Array

    def find(self, picture: Picture) -> Found:
        maps = cv2.resize((_cells(picture) @ self.weights).reshape(GRID, GRID, -1), (512, 512))
        depth, shares = cv2.GaussianBlur(maps[..., 0], (0, 0), 3), maps[..., 1:]
        inside = shares.sum(axis=2) > 0.5
        labels = watershed(-depth, ndimage.label(local_maxima(depth) & inside)[0], mask=inside)
        objects = []
        for number, window in enumerate(ndimage.find_objects(labels), 1):
            own = labels[window] == number
            real, share = float(np.clip(depth[window][own].max(), 0, 0.95)), shares[window][own]
            if real > 0.4:
                mask = MaskPatch.of(labels == number, picture.shape)
                best = Candidate(mask=mask, origin="finder", quality=0.75, low=0.55, high=0.92)
                category = self.wanted.categories[share.mean(axis=0).argmax()]
                objects.append(FoundObject(category=category, real=real, ranked=[best]))
        distance = squared_distances(look_of(picture)[None], self.looks).min(initial=1)
        missed = sum(1 - each.real for each in objects)
        return Found(objects=objects, missed=missed, unfamiliarity=float(distance))

    def to_bytes(self) -> bytes:
        return MAGIC + self.model_dump_json().encode()


def learn_finder(
    wanted: Wanted, examples: Sequence[Example], picture_of: Callable[[str], Picture]
) -> LearnedFinder:
    gram, moments = 30 * np.eye(353), np.zeros((353, 1 + len(wanted.categories)))
    looks = []
    for example in examples[-20:]:
        picture = picture_of(example.image)
        targets = np.zeros((GRID, GRID, moments.shape[1]), np.float32)
        known = np.zeros((GRID, GRID), bool)
        for view in example.complete:
            known |= MaskPatch.of(np.ones((1, 1), bool), picture.shape, view).render(known.shape)
        for each in [*example.objects, *example.removed]:
            known |= each.mask.render(known.shape)
        for each in example.objects:
            if (mask := each.mask.render(known.shape)).any():
                depth = cv2.distanceTransform(mask.view(np.uint8), cv2.DIST_L2, 3)
                targets[mask, 0] = depth[mask] / depth.max()
                targets[mask, 1 + wanted.categories.index(each.category)] = 1
        cells = _cells(picture)[known.ravel()]
        gram += cells.T @ cells
        moments += cells.T @ targets[known]
        looks.append(look_of(picture))
    weights = np.linalg.solve(gram, moments).astype(np.float32)
    return LearnedFinder(wanted=wanted, weights=weights, looks=np.reshape(looks, (-1, LOOK_LENGTH)))


def _cells(picture: Picture) -> Singles:
    embedding = load_network().encode(stretched(picture.working, picture))
    order = raster_order(GRID // 4)
    middle, fine = embedding.features[1][0, order[::2, ::2] // 4], embedding.features[2][0, order]
    levels = [cv2.resize(part, (GRID, GRID)) for part in (*np.split(embedding.cells, 4, 2), middle)]
    return np.dstack([*levels, fine, np.ones((GRID, GRID), np.float32)]).reshape(GRID**2, -1)
