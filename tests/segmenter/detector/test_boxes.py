import numpy as np

from maskwright.segmenter.detector.boxes import MOST_FAINT, MOST_STRONG, choose_boxes

SHAPE = 100, 200


def chosen(*rows, columns=(0, 1), usual_score=0.85):
    """Each row is a box in pixels, and its scores for three labels."""
    shares = np.reshape([box for box, _ in rows], (-1, 4)) / [200, 100, 200, 100]
    scores = np.reshape([scores for _, scores in rows], (-1, 3))
    return choose_boxes(shares, scores, list(columns), usual_score, SHAPE)


def test_boxes_are_clipped_and_those_outside_are_dropped():
    boxes = chosen(((-20, 80, 60, 50), (0.9, 0, 0)), ((210, 10, 30, 30), (0.99, 0, 0)))
    assert boxes.boxes.tolist() == [[0, 80, 40, 20]]


def test_a_duplicate_is_dropped_and_supports_its_original():
    boxes = chosen(
        ((10, 10, 40, 40), (0.8, 0, 0)),
        ((11, 10, 40, 40), (0.95, 0, 0)),
        ((11, 11, 40, 40), (0, 0.75, 0)),  # the same object under another name
        ((35, 10, 40, 40), (0.9, 0, 0)),  # a neighbour
    )
    assert boxes.boxes[:, 0].tolist() == [11, 35]
    assert boxes.support.round(2).tolist() == [0.8, 0]
    assert boxes.dissent.round(2).tolist() == [0.75, 0]


def test_a_box_of_an_unwanted_label_is_only_a_faint_one_of_a_wanted_label():
    boxes = chosen(((10, 10, 40, 40), (0.05, 0, 0.9)), ((90, 10, 40, 40), (0, 0, 0.99)))
    assert (len(boxes), boxes.strong_count) == (1, 0)


def test_categories_are_numbered_as_they_were_named():
    assert chosen(((10, 10, 40, 40), (0.9, 0, 0)), columns=(2, 0)).categories.tolist() == [1]


def test_a_score_is_judged_by_what_is_usual_for_its_detector():
    row = (10, 10, 40, 40), (0.3, 0, 0)
    assert (chosen(row).strong_count, chosen(row, usual_score=0.2).strong_count) == (0, 1)


def test_no_box_and_a_flood_of_boxes():
    assert len(chosen()) == 0
    grid = [(4 * x, 4 * y, 4, 4) for x in range(50) for y in range(25)]
    assert len(chosen(*((box, (0.9, 0, 0)) for box in grid))) == MOST_STRONG
    assert len(chosen(*((box, (0.1, 0, 0)) for box in grid))) == MOST_FAINT
