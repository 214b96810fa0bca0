import numpy as np
import pytest

from maskwright.common.errors import InvalidInput
from maskwright.common.imaging.picture import Picture
from maskwright.common.masks.overlap import jaccard
from maskwright.common.masks.patch import MaskPatch
from maskwright.common.messages.clicks import ClickRequest
from maskwright.segmenter.clicks.masks import mask_from_clicks, prepare
from maskwright.segmenter.clicks.splitting import split_by_clicks
from maskwright.segmenter.networks.sam import load_network
from tests.support.clicks import CENTRES, RADIUS, discs

PIXELS, (FIRST, SECOND, APART) = discs()
PICTURE = Picture(PIXELS)
ON = [(x, y, 1) for x, y in CENTRES]
OFF = [(x, y, 0) for x, y in CENTRES]
SIDE = 25


def clicked(*clicks, picture=PICTURE, start=None, **request):
    mask = None if start is None else MaskPatch.of(start)
    request = ClickRequest(clicks=clicks, mask=mask, **request)
    return mask_from_clicks(picture, request).render()


@pytest.mark.parametrize("side", [None, SIDE])
def test_a_click_gives_one_of_two_touching_objects(side):
    assert jaccard(clicked(ON[1], object_side=side), SECOND) > 0.85


def test_further_clicks_add_and_take_away():
    assert jaccard(clicked(ON[0], ON[1]), FIRST | SECOND) > 0.85
    box = (14, 24, 58, 36)
    assert jaccard(clicked(box=box), FIRST | SECOND) > 0.85
    assert clicked(OFF[1], box=box)[SECOND].mean() < 0.3


@pytest.mark.parametrize("click", [(110.5, 20.5, 1), (30.5, 46.5, 0)])
def test_a_click_is_obeyed_where_the_picture_gives_no_reason(click):
    x, y, on = click
    assert clicked(ON[0], click)[int(y), int(x)] == on


def test_a_starting_mask_changes_only_where_it_is_clicked():
    brushed = np.zeros_like(FIRST)
    brushed[80:83, 5:40] = True
    mask = clicked(OFF[1], start=FIRST | SECOND | brushed)
    assert mask[brushed].all()
    assert jaccard(mask & ~brushed, FIRST) > 0.8
    mask = clicked(ON[2], start=brushed)
    assert mask[brushed].all()
    assert mask[APART].mean() > 0.8


def test_a_first_click_on_the_starting_mask_asks_afresh():
    assert jaccard(clicked(ON[0], start=FIRST | SECOND, object_side=SIDE), FIRST) > 0.85


def test_with_nothing_to_take_from_a_click_off_gives_nothing():
    assert not clicked(OFF[0]).any()
    assert not clicked(OFF[0], start=np.zeros_like(FIRST)).any()


def test_a_mask_does_not_depend_on_what_was_asked_before():
    clicks = [ON[0], ON[1], (43, 42, 0)]
    one_by_one = [clicked(*clicks[:count]) for count in (1, 2, 3)]
    clicked(ON[0], ON[1], start=APART)
    np.testing.assert_array_equal(clicked(*clicks, picture=Picture(PIXELS.copy())), one_by_one[2])
    np.testing.assert_array_equal(clicked(*clicks[:2]), one_by_one[1])


def test_a_tiny_object_in_a_large_picture_needs_no_encoding_once_prepared(monkeypatch):
    pixels = np.full((2400, 3200, 3), 25, np.uint8)
    pixels[1000:1096, 2000:2128] = PIXELS
    picture, request = Picture(pixels), ClickRequest(object_side=SIDE)
    prepare(picture, request, (2090, 1060, 20, 20))
    monkeypatch.setattr(load_network(), "encode", None)
    mask = clicked((2098, 1070, 1), picture=picture, object_side=SIDE)
    assert jaccard(mask[1000:1096, 2000:2128], APART) > 0.85
    assert mask.sum() < 4 * RADIUS**2


@pytest.mark.parametrize("shape", [(1, 1), (2, 90)])
def test_a_picture_with_no_room_and_clicks_on_its_edges_are_no_error(shape):
    picture, corner = Picture(np.zeros((*shape, 3), np.uint8)), (shape[1], shape[0], 1)
    assert clicked(corner, (0, 0, 0), picture=picture).shape == shape
    assert clicked((0, 0, 0), corner, picture=picture, start=np.ones(shape, bool)).shape == shape


def test_a_split_shares_out_every_pixel_once():
    merged = FIRST | SECOND
    # Both clicks lie to the left, so that going by distance alone would cut the second disc.
    request = ClickRequest(clicks=[(20, 40, 1), (48, 44, 1)], mask=MaskPatch.of(merged))
    first, second = (part.render() for part in split_by_clicks(PICTURE, request))
    np.testing.assert_array_equal(first.astype(int) + second, merged)
    assert min(jaccard(first, FIRST), jaccard(second, SECOND)) > 0.9
    with pytest.raises(InvalidInput, match="empty"):
        split_by_clicks(PICTURE, ClickRequest(clicks=ON, mask=MaskPatch.of(merged & False)))
