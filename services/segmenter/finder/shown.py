"""The examples' tiles, drawn and encoded: what their maps should be, and how candidates fare."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ...common.arrays import Flags, Floats, Indices, Singles
from ...common.masks.geometry import Mask
from ...common.masks.matching import overlapping
from ...common.masks.rle import Crop
from ..networks.sam import SIDE, load_network
from .adapter import FOLDS
from .candidates import Candidates, redrawn, with_signs
from .canvas import Tile
from .examples import Drawn, well_within
from .maps import CELL, CELLS, INSIDE, MAPS, to_cells, true_maps
from .rater import Judged
from .regions import Region, as_chances, read_regions
from .seen import Seen
from .tuning import Lesson

OWN_OUTLINE = 0.5  # how much a finder's own outline counts, if a person merely kept it


@dataclass(frozen=True)
class Shown:
    seen: Seen
    objects: list[Drawn]
    removed: list[Drawn]
    complete: Mask
    folds: Indices  # of each cell

    def lesson(self, has_background: bool) -> Lesson:
        crops = [each.crop for each in self.objects]
        size = np.sqrt(np.median([int(crop.mask.sum()) for crop in crops] or [0]))
        trust = well_within(self.complete, size or SIDE / 16).astype(np.float32)
        for crop, _ in self.removed:
            trust[crop.window][crop.mask] = 1
        for crop, marked in self.objects:
            trust[crop.window][crop.mask] = OWN_OUTLINE if marked.by_computer else marked.quality
        maps = true_maps(crops, (SIDE, SIDE))
        true = to_cells(maps[..., :MAPS])
        trust = trust.reshape(CELLS, CELL, CELLS, CELL).min(axis=(1, 3))
        weights = to_cells(maps[..., MAPS]).mean(axis=2) * trust
        if not has_background:
            # Lone objects would teach that everything is one, so the head's background stands in.
            heads = as_chances(self.seen.maps.reshape(CELLS, CELLS, 4, MAPS).copy())
            is_ground = (trust == 0) & (heads[..., INSIDE].max(axis=2) < 0.5)
            true[is_ground] = heads.reshape(true.shape)[is_ground]
            weights[is_ground] = 2 * weights.sum() / max(is_ground.sum(), 1)
        return Lesson(self.seen.inputs, true, weights, self.folds)

    def judge(self, candidates: Candidates) -> Judged:
        crops = [region.enlarged() for region in candidates.regions]
        jaccards, exactness = np.zeros((2, len(crops)))
        for place, other, index in overlapping(crops, [each.crop for each in self.objects]):
            if index > jaccards[place]:
                marked = self.objects[other].marked
                jaccards[place], exactness[place] = index, marked.quality * (not marked.by_computer)
        rows, columns = np.array([_centre(crop) for crop in crops], int).reshape(-1, 2).T
        is_complete: Flags = self.complete[rows, columns]
        is_known = is_complete | (jaccards > 0.25)
        for place, _, index in overlapping(crops, [each.crop for each in self.removed]):
            is_known[place] |= index > 0.5
        count = sum(bool(self.complete[_centre(each.crop)]) for each in self.objects)
        folds = self.folds[rows // CELL, columns // CELL]
        return Judged(candidates, jaccards, is_known, exactness, is_complete, folds, count)


@dataclass(frozen=True)
class Attempt:
    """What some maps make of an example's tile."""

    shown: Shown
    maps: Singles

    @cached_property
    def regions(self) -> list[Region]:
        return read_regions(self.maps)

    @cached_property
    def by_sam(self) -> list[Region]:
        pixels = self.shown.seen.inputs.pixels
        return redrawn(self.regions, [Tile(0, 0)], lambda _: load_network().encode(pixels))

    def judged(self, asks_sam: bool) -> Judged:
        regions = self.regions + (self.by_sam if asks_sam else [])
        return self.shown.judge(with_signs(regions, self.maps))

    def best_matches(self, regions: list[Region]) -> Floats:
        """Each object's greatest Jaccard index with a region that matches it, or 0."""
        true, best = [each.crop for each in self.shown.objects], np.zeros(len(self.shown.objects))
        for _, other, index in overlapping([region.enlarged() for region in regions], true):
            best[other] = max(best[other], index * (index > 0.5))
        return best


def quarters(objects: Sequence[Drawn], first: Indices) -> Indices:
    """Folds within an image: the quarters round the objects' middle."""
    middle = np.median([_centre(each.crop) for each in objects] or [(SIDE // 2, SIDE // 2)], axis=0)
    down, across = np.indices((CELLS, CELLS)) * CELL > middle[:, None, None]
    return np.asarray((first + 2 * down + across) % FOLDS)


def _centre(crop: Crop) -> tuple[int, int]:
    """Of its box, as a row and a column."""
    return crop.top + len(crop.mask) // 2, crop.left + crop.mask.shape[1] // 2
