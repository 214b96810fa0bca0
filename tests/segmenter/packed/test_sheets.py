import math

import numpy as np
import pytest

from maskwright.segmenter.networks.sam import SIDE, Embedding
from maskwright.segmenter.packed.sheets import LEAST_SLOT, SMALL_BELOW, lay_out


@pytest.mark.parametrize("small", [0, 1, 3, 12, 17, 5000])
@pytest.mark.parametrize("medium", [0, 1, 2, 5])
def test_every_object_gets_a_slot_of_its_own_on_the_fewest_sheets(small, medium):
    sizes = dict(enumerate([SMALL_BELOW - 1] * small + [SMALL_BELOW] * medium))
    sheets = lay_out(sizes)
    assert len(sheets) == math.ceil((small + 4 * medium) / 16)
    assert sorted(slot.item for slots in sheets for slot in slots) == list(sizes)
    for slots in sheets:
        taken = np.zeros((SIDE // LEAST_SLOT,) * 2, int)
        for item, *place in slots:
            left, top, side = np.array(place) // LEAST_SLOT
            assert side >= (1 if item < small else 2)
            assert max(left, top) + side <= len(taken)
            taken[top : top + side, left : left + side] += 1
        assert taken.max() == 1


def test_spare_room_goes_to_the_largest():
    [slots] = lay_out({size: size for size in range(10, 23)})
    assert [(slot.item, slot.side) for slot in slots[:2]] == [(22, 256), (21, 128)]
    assert lay_out({0: 10})[0][0].side == SIDE


def test_a_window_holds_its_own_cells_at_every_level():
    cells = np.arange(16, dtype=np.float32)
    levels = [cells.repeat(4**level * 2).reshape(1, -1, 2) for level in range(3)]
    window = Embedding((64, 64), 64, levels).window(32, 16, 32, (9, 9))
    for level, features in enumerate(window.features):
        np.testing.assert_array_equal(features[0, :, 0], np.repeat([6, 7, 10, 11], 4**level))
