import numpy as np
import pytest

from maskwright.common.masks.matching import overlapping
from maskwright.common.masks.rle import Crop
from maskwright.segmenter.finder.candidates import SIGNS, propose
from maskwright.segmenter.finder.maps import INSIDE, MAPS, STRIDE, true_maps
from maskwright.segmenter.finder.regions import read_regions, typical_size

SHAPE = 80, 120
ROWS, COLUMNS = np.indices(SHAPE)


def disc(x, y, radius):
    return Crop(np.hypot(COLUMNS - x, ROWS - y) < radius, 0, 0).tight()


def maps_of(objects):
    return np.ascontiguousarray(true_maps(objects, SHAPE)[..., :MAPS])


def best_fits(objects, regions):
    pairs = list(overlapping(objects, [region.enlarged() for region in regions]))
    return [max((j for p, _, j in pairs if p == place), default=0) for place in range(len(objects))]


def test_touching_objects_and_those_at_the_border_are_read_back():
    objects = [disc(30, 30, 12), disc(53, 30, 12), disc(119, 0, 14), disc(90, 60, 5)]
    assert min(best_fits(objects, read_regions(maps_of(objects)))) > 0.85


def test_a_faint_object_is_still_a_candidate():
    maps = maps_of([faint := disc(60, 40, 10)])
    maps[..., INSIDE] *= 0.35
    assert best_fits([faint], read_regions(maps))[0] > 0.8


def test_empty_maps_give_nothing():
    assert typical_size(maps_of([])) is None
    assert propose(maps_of([]), [], None).signs.shape == (0, len(SIGNS))


def test_the_typical_size_is_that_of_the_objects():
    maps = maps_of([disc(x, 40, 8) for x in (20, 50, 80)])
    assert typical_size(maps) * STRIDE == pytest.approx(8 * np.pi**0.5, rel=0.1)


def test_a_mask_that_fits_its_maps_has_good_signs():
    signs = dict(zip(SIGNS, propose(maps_of([disc(60, 40, 12)]), [], None).signs[0], strict=True))
    assert signs["inside"] > 0.9 > 0.3 > signs["inside beyond"]
    assert signs["flow"] > 0.8 > 0.3 > signs["flow error"]
    assert signs["solidity"] > 0.9
    assert not signs["at border"]
