import numpy as np

from maskwright.segmenter.prompted.cleaning import distinct, main_part, tidy
from maskwright.segmenter.prompted.views import GridCandidate


def candidate(*boxes, holes=()):
    logits = np.full((128, 128), -3, np.float32)
    for areas, logit in ((boxes, 3), (holes, -3)):
        for x, y, width, height in areas:
            logits[y : y + height, x : x + width] = logit
    return GridCandidate(logits, "sam-box")


def test_tidying_drops_specks_and_pinholes_but_keeps_holes_and_parts():
    body, part, hole = (5, 5, 80, 80), (100, 100, 20, 20), (20, 20, 15, 15)
    rough = candidate(body, part, (120, 3, 2, 2), holes=[hole, (60, 60, 1, 1)])
    np.testing.assert_array_equal(tidy(rough).mask, candidate(body, part, holes=[hole]).mask)


def test_near_copies_become_votes_and_empty_masks_go():
    pool = [
        candidate((5, 5, 80, 80)),
        candidate(),
        candidate((5, 5, 80, 79)),
        candidate((0, 0, 9, 9)),
    ]
    kept = distinct(pool, same=0.9, most=5)
    assert [(c.mask.sum(), c.votes) for c in kept] == [(6400, 2), (81, 1)]


def test_the_main_part_is_the_important_one_not_the_largest():
    importance = np.zeros((128, 128), np.float32)
    importance[100:] = 1
    part = main_part(candidate((5, 5, 80, 80), (100, 100, 20, 20)), importance)
    np.testing.assert_array_equal(part.mask, candidate((100, 100, 20, 20)).mask)
