from hypothesis import given
from hypothesis import strategies as st

from maskwright.segmenter.clicks import tiles

SHAPES = st.tuples(st.integers(1, 9000), st.integers(1, 9000))


@given(SHAPES, st.floats(0, 1), st.floats(0, 1), st.data())
def test_a_small_object_anywhere_lies_within_a_tile_that_was_prepared(shape, across, down, data):
    zoom = data.draw(st.sampled_from(tiles.zooms_of(shape)))
    point = (across * shape[1], down * shape[0], 0, 0)
    box = tiles.grown(point, 0.1 * tiles.tile_side(shape, zoom))
    x, y, width, height = tile = tiles.tile_at(shape, zoom, box)
    assert tiles.holds(tile, box, shape)
    assert 0 <= x < x + width <= shape[1]
    assert 0 <= y < y + height <= shape[0]
    assert tile in tiles.tiles_over(shape, zoom, box)


def test_smaller_objects_are_seen_closer_and_large_ones_whole():
    shape = (3000, 4000)
    assert [tiles.zoom_to_see(shape, side) for side in (900, 200, 20)] == [1, 2, 24]
    assert tiles.zoom_to_see(shape, 200, own_side=100) == 2  # its tiles are encoded already
    assert tiles.zoom_to_see(shape, 200, own_side=20) == 24
    assert tiles.zoom_to_hold(shape, 24, (500, 500, 3000, 2000)) == 1
