import numpy as np
import pytest

from maskwright.segmenter.finder.canvas import GOOD_SIZE, MOST_TILES, canvas_for, window


def test_large_objects_need_one_tile():
    assert len(canvas_for((4000, 5000), 400).tiles) == 1


def test_small_objects_are_brought_to_a_good_size():
    assert GOOD_SIZE <= 40 * canvas_for((4000, 6000), 40).zoom < 1.3 * GOOD_SIZE


@pytest.mark.parametrize(
    "shape", [(1, 1), (1, 65_000), (65_000, 3000), (14_000, 14_000), (99, 900)]
)
@pytest.mark.parametrize("size", [1, np.inf])
def test_no_shape_or_size_asks_for_too_many_tiles(shape, size):
    assert 1 <= len(canvas_for(shape, size).tiles) <= MOST_TILES


@pytest.mark.parametrize("stride", [2, 16])
def test_the_tiles_shares_add_up_to_one_everywhere(stride):
    canvas = canvas_for((1000, 1400), 12)
    total = np.zeros((*np.floor_divide(canvas.shape, stride), 1))
    for tile in canvas.tiles:
        total[window(tile, stride)] += canvas.share(tile, stride)
    assert min(canvas.rows, canvas.columns) > 1
    assert np.allclose(total, 1)
