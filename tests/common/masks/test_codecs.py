import json

import cv2
import numpy as np
import pytest
from PIL import Image
from pycocotools import mask as coco_masks

from maskwright.common import limits
from maskwright.common.errors import InvalidInput, TooLarge
from maskwright.common.formats import brush
from maskwright.common.formats.mask_files import load_mask, load_reference, to_png
from maskwright.common.masks import polygons, rle
from maskwright.common.masks.overlap import jaccard
from maskwright.common.masks.patch import MaskPatch
from tests.support.pictures import encoded, random_masks, ring_and_dot, tiff

MASK = ring_and_dot()
LEVELS = MASK * np.uint8(255)
NUMBERS = 1 + np.arange(MASK.size).reshape(MASK.shape) // 9


def test_rle_agrees_with_pycocotools_and_round_trips():
    for mask in random_masks():
        theirs = coco_masks.encode(np.asfortranarray(mask))
        ours = json.loads(json.dumps(rle.encode(mask)))
        assert ours == {"size": theirs["size"], "counts": theirs["counts"].decode()}
        assert rle.encode(MaskPatch.of(mask)) == rle.encode(np.asfortranarray(mask)) == ours
        assert np.array_equal(rle.decode(theirs, mask.shape), mask)
        area, box = rle.area_and_box(ours)
        assert (area, list(box)) == (coco_masks.area(theirs), coco_masks.toBbox(theirs).tolist())


def test_rle_of_an_enlarged_patch_is_that_of_its_rendering():
    patch = MaskPatch.of(MASK, (1500, 2000), window=(300.4, 0, 1699.6, 1111))
    assert np.array_equal(rle.decode(rle.encode(patch)), patch.render())
    assert patch.render().sum() == pytest.approx(MASK.mean() * 1699.6 * 1111, rel=0.01)


@pytest.mark.parametrize("counts", ["01111", [0, 1, 1, 2.0, 2], [0, 1, 1, 1, 0, 1, 2, 0]])
def test_rle_runs_down_the_columns(counts):
    assert rle.decode({"size": [2, 3], "counts": counts}).tolist() == [[1, 1, 0], [0, 1, 0]]


@pytest.mark.parametrize(
    ("size", "counts", "cause"),
    [
        ([2, 3], [0, 1, 1, 2, 9], "add up to 13"),
        ([2, 3], "011", "add up to 2"),
        ([2, 3], [8, -2], "whole numbers"),
        ([2, 3], [3.5, 2.5], "whole numbers"),
        ([2, 3], "8N", "impossible length"),
        ([2, 3], "", "not COCO"),
        ([2, 3], "01é", "not COCO"),
        ([2, 3], "0a", "not COCO"),
        ([2, 3], "o" * 30 + "0", "not COCO"),
        ([2, 3], None, "must be COCO RLE"),
        ([3, 2], "01111", "upright"),
        ([2], "01111", "must be COCO RLE"),
    ],
)
def test_bad_rle_is_refused_with_its_cause(size, counts, cause):
    with pytest.raises(InvalidInput, match=cause):
        rle.decode({"size": size, "counts": counts}, (2, 3))


def test_rle_past_the_limits_is_refused():
    with pytest.raises(TooLarge):
        rle.decode({"size": [60_000, 60_000], "counts": [3_600_000_000]})
    with pytest.raises(TooLarge):
        rle.decode({"size": [2, 3], "counts": "0" * (limits.MAX_RLE_LENGTH + 1)})


def test_brush_rle_matches_label_studio_and_round_trips():
    mask = np.array([[1, 1, 0], [0, 1, 0]], bool)
    assert brush.encode(mask) == [0, 0, 0, 24, 57, 27, 252, 255, 243, 128, 71, 255, 24, 0]
    for mask in random_masks(60):
        assert np.array_equal(brush.decode(brush.encode(mask), mask.shape), mask)


def test_brush_rle_reads_the_alpha_of_soft_coloured_strokes():
    rgba = [255, 0, 0, 0, 255, 0, 0, 40, 255, 0, 0, 150, 0, 9, 0, 200]
    bits = f"{16:032b}{7:05b}{2:04b}{3:04b}{7:04b}{15:04b}" + f"001{15:04b}"
    bits += "".join(f"{value:08b}" for value in rgba)
    data = np.packbits([int(bit) for bit in bits]).tolist()
    assert brush.decode(data, (1, 4)).tolist() == [[False, False, True, True]]


def test_bad_brush_rle_is_refused():
    good = brush.encode(MASK)
    with pytest.raises(InvalidInput, match="3456 pixels"):
        brush.decode(good, (48, 73))
    for bad in (good[:-9], [300], "01111", 10**9, []):
        with pytest.raises(InvalidInput, match="not Label Studio brush RLE"):
            brush.decode(bad, MASK.shape)


def square(low, high):
    return [(low, low), (high, low), (high, high), (low, high)]


def test_an_inner_ring_is_a_hole_and_a_separate_one_a_part():
    expected = np.zeros((40, 50), bool)
    expected[0:30, 0:30] = expected[35:, 35:] = True
    expected[5:15, 5:15] = False
    rings = [square(-9, 30), square(5, 15), square(35, 99)]
    assert np.array_equal(polygons.fill(rings, (40, 50)), expected)
    assert not polygons.fill([], (40, 50)).any()
    assert not polygons.fill([[(60, 0), (70, 9), (60, 20)]], (40, 50)).any()


def test_a_pixel_is_inside_a_polygon_when_its_centre_is():
    rng = np.random.default_rng(0)
    for _ in range(30):
        ring = rng.uniform(-5, 35, (rng.integers(3, 12), 2)).astype(np.float32)
        expected = [
            [cv2.pointPolygonTest(ring, (x + 0.5, y + 0.5), False) > 0 for x in range(30)]
            for y in range(20)
        ]
        assert polygons.fill([ring], (20, 30)).tolist() == expected


def test_polygons_agree_with_pycocotools_but_for_its_rounding_at_the_edge():
    rng = np.random.default_rng(1)
    for _ in range(30):
        angles = np.linspace(0, 2 * np.pi, 9, endpoint=False)
        ring = (100, 70) + rng.uniform(30, 65, (9, 1)) * np.c_[np.cos(angles), np.sin(angles)]
        [theirs] = coco_masks.frPyObjects([ring.ravel().tolist()], 140, 200)
        assert jaccard(polygons.fill([ring], (140, 200)), rle.decode(theirs)) > 0.99


@pytest.mark.parametrize(
    "ring", [[(0, 0), (5, 5)], [0, 0, 5, 0, 5, 5], [(0, 0), (5, np.nan), (5, 5)], ["a", "b", "c"]]
)
def test_a_malformed_polygon_is_refused(ring):
    with pytest.raises(InvalidInput, match="at least three"):
        polygons.fill([ring], (9, 9))


def test_polygons_past_the_limits_are_refused():
    with pytest.raises(TooLarge, match="points"):
        polygons.fill([np.zeros((limits.MAX_POLYGON_POINTS + 1, 2))], (9, 9))
    with pytest.raises(TooLarge, match="rows"):
        polygons.fill([[(0, 0), (5, 9000)] * 2000], (9000, 9))


def test_a_traced_mask_fills_to_the_same_pixels_with_its_holes_and_parts():
    for mask in random_masks(60):
        parts = polygons.trace(rle.decode_crop(rle.encode(mask)), 0.2, 0.8)
        assert len(parts) == cv2.connectedComponents(mask.astype(np.uint8))[0] - 1
        assert np.array_equal(polygons.fill(parts, mask.shape), mask)
        if parts:
            assert np.array_equal(polygons.fill([polygons.join(parts)], mask.shape), mask)


def test_a_patch_is_decoded_as_if_from_the_whole_mask():
    for mask in random_masks(60):
        patch, whole = rle.decode_patch(rle.encode(mask)), MaskPatch.of(mask)
        assert patch.window == whole.window
        assert np.array_equal(patch.coverage, whole.coverage)


def test_png_masks_round_trip_as_0_and_255(tmp_path):
    for mask in random_masks(60):
        assert np.array_equal(load_mask(to_png(mask)), mask)
    (tmp_path / "a.png").write_bytes(to_png(MASK))
    assert np.array_equal(np.asarray(Image.open(tmp_path / "a.png")), LEVELS)


def with_palette(indices, *colours):
    image = Image.fromarray(indices.astype(np.uint8))
    image.putpalette([level for colour in colours for level in colour])
    return image


def soft(levels):
    edge = cv2.morphologyEx(levels, cv2.MORPH_GRADIENT, np.ones((3, 3))) > 0
    return np.where(edge, np.where(MASK, 170, 90), levels).astype(np.uint8)


ROWS, COLUMNS = np.indices(MASK.shape)
LEFT = COLUMNS < 22
BLOCKS = (1 + (ROWS // 4 * 18 + COLUMNS // 4) % 100).astype(np.uint8)
BORDERED = np.where(MASK, 1, cv2.dilate(LEVELS, np.ones((5, 5)))).astype(np.uint8)
SAVED = {
    "0/1": encoded(MASK.astype(np.uint8)),
    "0/255": encoded(LEVELS),
    "1-bit": encoded(MASK),
    "16-bit": encoded(MASK * np.uint16(65535)),
    "16-bit 0/1": encoded(MASK.astype(np.uint16)),
    "labels": encoded((MASK * (1 + np.indices(MASK.shape)[1] // 9)).astype(np.uint8)),
    "float": encoded(soft(LEVELS) / np.float32(255), "TIFF"),
    "dark red palette": encoded(with_palette(MASK, (0, 0, 0), (128, 0, 0))),
    "palette without black": encoded(with_palette(MASK, (68, 1, 84), (253, 231, 36))),
    "palette on white": encoded(with_palette(MASK, (255, 255, 255), (255, 0, 0))),
    "palette with black second": encoded(with_palette(~MASK, (255, 255, 255), (0, 0, 0))),
    "palette left black": encoded(with_palette(MASK, (0, 0, 0), (0, 0, 0))),
    "transparent palette": encoded(with_palette(MASK, (9, 9, 9), (0, 0, 0)), transparency=0),
    "white RGB": encoded(np.dstack([LEVELS] * 3)),
    "blue RGB": encoded(np.dstack([0 * LEVELS, 0 * LEVELS, LEVELS // 2])),
    "opaque RGBA": encoded(np.dstack([LEVELS] * 3 + [np.full_like(LEVELS, 255)])),
    "alpha only": encoded(np.dstack([0 * LEVELS] * 3 + [LEVELS])),
    "translucent paint": encoded(np.dstack([LEVELS, 0 * LEVELS, 0 * LEVELS, LEVELS // 3])),
    "soft edges": encoded(soft(LEVELS)),
    "JPEG": encoded(LEVELS, "JPEG", quality=60),
    "colour JPEG": encoded(np.dstack([LEVELS] * 3), "JPEG", quality=60),
    "hundreds of labels": encoded((MASK * NUMBERS).astype(np.uint16)),
    "hundreds of labels as floats": MASK * NUMBERS.astype(float),
    "soft 16-bit": encoded(soft(LEVELS) * np.uint16(257)),
    "floats that overshoot": soft(LEVELS) / 240,
    "booleans from tifffile": tiff(MASK),
    "ImageJ's inverted TIFF": tiff(
        LEVELS, photometric="miniswhite", description="ImageJ=1.54f\n", metadata=None
    ),
    "ImageJ's inverted PNG": encoded(with_palette(LEVELS, *[(255 - n,) * 3 for n in range(256)])),
    "white on black, fax style": tiff(~MASK, photometric="miniswhite", metadata=None),
    "100 labels in 8 bits": encoded(MASK * BLOCKS),
    "255 labels in 8 bits": encoded(
        np.where(MASK, BLOCKS.astype(int) * 51 // 20, 0).astype(np.uint8)
    ),
    "two flat greys": encoded(np.where(LEFT, LEVELS, LEVELS // 3)),
    "two flat colours": encoded(np.dstack([LEVELS * LEFT, (LEVELS // 4) * ~LEFT, 0 * LEVELS])),
    "a class and an ignored border": encoded(BORDERED),
    "high classes and an ignored border": encoded(np.where(MASK & LEFT, 140, BORDERED)),
    "a palette with a void border": encoded(
        with_palette(BORDERED, (0, 0, 0), *[(128, 0, 0)] * 254, (224, 224, 192))
    ),
    "-1 for ignored": np.where(BORDERED == 255, -1, MASK),
    "array": MASK.astype(np.int64),
}


@pytest.mark.parametrize("kind", SAVED)
def test_a_mask_is_the_same_however_it_was_saved(kind):
    mask = load_mask(SAVED[kind], MASK.shape)
    assert mask.dtype == bool
    assert np.array_equal(mask, MASK)


def test_a_gradient_is_cut_at_half_however_wide_its_steps():
    ramp = np.tile(np.arange(256, dtype=np.uint8).repeat(3), (5, 1))
    assert np.array_equal(load_mask(ramp), ramp >= 128)


def test_an_ambiguous_or_turned_mask_is_refused():
    red_on_white = np.dstack([np.full_like(LEVELS, 255), ~LEVELS, ~LEVELS])
    with pytest.raises(InvalidInput, match="either colour"):
        load_mask(encoded(red_on_white))
    with pytest.raises(InvalidInput, match="values 1, 2, 3 and no 0"):
        load_mask(encoded(np.choose(BORDERED % 253, [2, 1, 3]).astype(np.uint8)))
    with pytest.raises(InvalidInput, match=r"48 x 72, but the image is 72 x 48.*upright"):
        load_mask(encoded(LEVELS.T), MASK.shape)


def test_128_is_unknown_only_beside_255():
    levels = np.array([[0, 128, 255]], np.uint8)
    assert [part.tolist() for part in load_reference(levels)] == [[[0, 0, 1]], [[1, 0, 1]]]
    assert [part.tolist() for part in load_reference(levels[:, :2])] == [[[0, 1]], [[1, 1]]]
