import numpy as np
import pytest

from maskwright.common.masks.patch import MaskPatch
from maskwright.common.messages.findings import Claim
from maskwright.common.messages.segmentation import Candidate, Ranking
from maskwright.predictor.problems.within_image import inspect_image

ROWS, COLUMNS = np.indices((200, 300))


def disc(x, y=100, radius=40):
    return np.hypot(COLUMNS + 0.5 - x, ROWS + 0.5 - y) < radius


LEFT, RIGHT = disc(70), disc(220)
LEFT_BOX, RIGHT_BOX = (30, 60, 80, 80), (180, 60, 80, 80)
SQUARE = (abs(COLUMNS - 69.5) < 40) & (abs(ROWS - 99.5) < 40)


def rated(mask, quality=0.95):
    figures = {"quality": quality, "low": quality - 0.1, "high": 1}
    return Ranking(ranked=[Candidate(mask=MaskPatch.of(mask), origin="given", **figures)])


def problems(claims, rankings):
    return [finding.problem for finding in inspect_image(claims, rankings)]


@pytest.mark.parametrize(
    ("mask", "problem"),
    [
        (RIGHT, "wrong object"),
        (LEFT & (ROWS < 100), "part missing"),
        (disc(95), "shifted"),
        (disc(70, radius=55), "outside its box"),
        (LEFT & RIGHT, "empty"),
    ],
)
def test_a_mask_that_looks_perfect_is_still_held_to_its_box(mask, problem):
    [finding] = inspect_image([Claim(box=LEFT_BOX)], [rated(mask)])
    assert finding.problem == problem
    assert finding.low <= finding.quality <= finding.high < 0.5


@pytest.mark.parametrize(
    ("mask", "box"),
    [
        (LEFT, None),
        (LEFT, (29.2, 61.4, 82.1, 79)),
        (disc(9, 9, 2), (6.5, 6.2, 5.4, 5.6)),
        (disc(0), (-40, 60, 80, 80)),
        (SQUARE, LEFT_BOX),
    ],
)
def test_a_good_mask_keeps_its_quality(mask, box):
    [finding] = inspect_image([Claim(box=box)], [rated(mask)])
    assert (finding.quality, finding.problem) == (pytest.approx(0.95), "")


def test_a_low_quality_is_given_a_name():
    assert problems([Claim()] * 2, [rated(SQUARE, 0.6), rated(RIGHT, 0.3)]) == [
        "filled box",
        "poor mask",
    ]


def test_the_computers_mask_is_not_marked_down_twice_for_its_box():
    [finding] = inspect_image([Claim(box=(10, 40, 120, 120), imported=False)], [rated(LEFT, 0.7)])
    assert (finding.quality, finding.problem) == (0.7, "")


def test_of_several_copies_the_best_is_kept():
    rankings = [rated(disc(73), 0.8), rated(LEFT), rated(RIGHT), rated(LEFT)]
    findings = inspect_image([Claim(category="ball")] * 4, rankings)
    assert [finding.problem for finding in findings] == ["duplicate", "", "", "duplicate"]
    assert [finding.quality < 0.2 for finding in findings] == [True, False, False, True]


def test_of_two_items_with_one_mask_the_box_says_whose_it_is():
    claims = [Claim(box=RIGHT_BOX), Claim(box=LEFT_BOX)]
    assert problems(claims, [rated(LEFT, 0.99), rated(LEFT, 0.9)]) == ["wrong object", ""]


def test_a_part_of_another_category_and_a_crowd_are_no_duplicates():
    claims = [Claim(category="person"), Claim(category="coat"), Claim(is_crowd=True)]
    assert problems(claims, [rated(LEFT), rated(disc(70, radius=36)), rated(LEFT)]) == [""] * 3


def test_an_image_may_have_no_items():
    assert inspect_image([], []) == []
