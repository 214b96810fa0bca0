import numpy as np

from maskwright.common.masks.overlap import jaccard
from maskwright.segmenter.prominent.necks import central_lobe
from maskwright.segmenter.prompted.views import GridCandidate

ROWS, COLUMNS = np.indices((112, 112))
MIDDLE, BESIDE = (np.hypot(ROWS - 56, COLUMNS - x) < 18 for x in (52, 83))


def lobe_of(mask):
    return central_lobe(GridCandidate(np.where(mask, 6, -6).astype(np.float32), "sam"))


def test_two_touching_discs_are_parted_and_the_middle_one_is_kept():
    assert jaccard(lobe_of(MIDDLE | BESIDE).mask, MIDDLE) > 0.93


def test_a_mask_with_no_neck_has_no_lobe():
    oval = np.hypot((ROWS - 56) / 14, (COLUMNS - 56) / 45) < 1
    for mask in (oval, MIDDLE, ROWS == 50, ROWS >= 0, ROWS < 0):
        assert lobe_of(mask) is None
