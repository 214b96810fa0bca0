import numpy as np
import pytest

from maskwright.allocator.model.items import Answer
from maskwright.allocator.quality_control.consensus import consensus
from maskwright.common.masks.patch import MaskPatch
from maskwright.evaluation.simulation.store import MemoryMasks
from tests.support.squares import ELSEWHERE, OBJECT, rectangle

MASKS = MemoryMasks()
STANDING = MASKS.put(MaskPatch.of(rectangle(OBJECT)))


def agree(*answers):
    return consensus(answers, STANDING, MASKS)


def drawing(mask):
    return Answer(mask=MASKS.put(MaskPatch.of(mask)))


@pytest.mark.parametrize(
    ("choices", "winner"), [((2, 0, 2), 2), ((3, 1), 1), ((None, 2), 2), ((None, 0, None), None)]
)
def test_picks_are_a_vote(choices, winner):
    assert agree(*(Answer(choice=choice) for choice in choices)).choice == winner


def test_a_stray_box_is_left_out_of_the_mean():
    boxes = [ELSEWHERE, (10, 10, 40, 40), (12, 10, 40, 42)]
    assert agree(*(Answer(box=box) for box in boxes)).box == (11, 10, 40, 41)


def test_the_standing_mask_decides_between_two_boxes():
    assert agree(Answer(box=ELSEWHERE), Answer(box=OBJECT)).box == OBJECT


def test_drawings_are_a_vote_on_each_pixel_and_keep_their_holes():
    ring = rectangle(OBJECT) & ~rectangle((20, 20, 5, 5))
    agreed = agree(drawing(ring), drawing(rectangle(ELSEWHERE)), drawing(ring))
    assert np.array_equal(MASKS.get(agreed.mask).render(), ring)


def test_the_standing_mask_decides_between_two_drawings():
    agreed = agree(drawing(rectangle((10, 10, 45, 40))), drawing(rectangle((10, 10, 30, 40))))
    assert np.array_equal(MASKS.get(agreed.mask).render(), rectangle(OBJECT))


def test_no_object_needs_a_majority():
    nothing, box = Answer(no_object=True), Answer(box=OBJECT)
    assert agree(nothing, box) == box
    assert agree(nothing, box, nothing).no_object
