import numpy as np
import pytest

from maskwright.common.errors import InvalidInput
from maskwright.common.imaging.picture import Picture
from maskwright.common.masks.overlap import jaccard
from maskwright.common.masks.patch import MaskPatch
from maskwright.common.messages.segmentation import MaskRequest
from maskwright.predictor.linear.model import assess_classic
from maskwright.segmenter.classic.find import find_classic
from maskwright.segmenter.tools.refine import refine_classic

TOOLS = ["grabcut", "chan-vese", "lankton"]
SHAPE = (1500, 2500)


def disc(x, y, radius):
    rows, columns = np.ogrid[: SHAPE[0], : SHAPE[1]]
    return (rows + 0.5 - y) ** 2 + (columns + 0.5 - x) ** 2 <= radius**2


@pytest.fixture(scope="module")
def image():
    """A large photo with a main object, and a small one in a corner."""
    main, small = disc(1000, 750, 450), disc(2440, 60, 40)
    grey = np.where(main | small, 200, 50).astype(np.uint8)
    return Picture(np.dstack([grey] * 3)), main, small


def best(picture, **hint):
    return assess_classic(find_classic(picture, MaskRequest(method="classic", **hint))).best


def test_the_main_object_is_found_unless_a_hint_marks_another(image):
    picture, main, small = image
    assert jaccard(best(picture).mask.render(), main) > 0.9
    assert jaccard(best(picture, box=(2398, 18, 84, 84)).mask.render(), small) > 0.8
    assert jaccard(best(picture, point=(2440, 60)).mask.render(), small) > 0.3
    assert not (best(picture, point=(2440, 60)).mask.render() & main).any()


@pytest.mark.parametrize("tool", TOOLS)
def test_a_small_object_in_a_large_photo_is_refined_at_full_resolution(image, tool):
    picture, _, small = image
    request = MaskRequest(kind="refine", tool=tool, mask=MaskPatch.of(disc(2443, 58, 42)))
    assert jaccard(refine_classic(picture, request).render(), small) > 0.99


@pytest.mark.parametrize("tool", ["grabcut", "chan-vese"])  # Lankton sees no edge from a corner
def test_a_box_round_a_large_object_is_refined(image, tool):
    picture, main, _ = image
    request = MaskRequest(kind="refine", tool=tool, box=(540, 290, 920, 920))
    assert jaccard(refine_classic(picture, request).render(), main) > 0.98


def test_the_start_is_kept_when_the_tool_loses_the_object():
    blank = Picture(np.full((40, 40, 3), 9, np.uint8))
    refined = refine_classic(blank, MaskRequest(kind="refine", tool="grabcut", box=(10, 12, 5, 6)))
    assert refined.render()[12:18, 10:15].all()
    assert refined.render().sum() == 30


def test_a_refinement_needs_a_start(image):
    with pytest.raises(InvalidInput, match="mask or a box"):
        refine_classic(image[0], MaskRequest(kind="refine", tool="grabcut"))


@pytest.mark.parametrize("shape", [(1, 1), (1, 50), (2000, 1), (2, 2), (3, 5000), (60, 60)])
@pytest.mark.parametrize("levels", [1, 256])
def test_degenerate_images_give_masks_and_sane_qualities(shape, levels):
    pixels = np.random.default_rng(0).integers(levels, size=(*shape, 3), dtype=np.uint8)
    picture, (height, width) = Picture(pixels), shape
    for hint in ({}, {"point": (width, height)}, {"box": (0, 0, width, height)}):
        rated = best(picture, **hint)
        assert 0 <= rated.low <= rated.quality <= rated.high <= 1
        for tool in TOOLS:
            request = MaskRequest(kind="refine", tool=tool, mask=rated.mask)
            assert refine_classic(picture, request).render().shape == shape
    if levels == 1:
        assert best(picture).quality == 0
