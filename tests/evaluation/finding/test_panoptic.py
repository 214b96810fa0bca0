import numpy as np
import pytest

from maskwright.common.masks.patch import MaskPatch
from maskwright.common.messages.objects import MarkedObject
from maskwright.evaluation.finding.panoptic import MatchCounts, match, score, tally


def bar(start, stop, category="cell"):
    mask = np.zeros((10, 100), bool)
    mask[2:8, start:stop] = True
    return MarkedObject(category=category, mask=MaskPatch.of(mask))


def test_a_match_needs_the_category_and_more_than_half():
    true = [bar(0, 10), bar(20, 30), bar(40, 50)]
    assert match([bar(40, 50, "dust"), bar(20, 25), bar(0, 8)], true) == {2: (0, 0.8)}


def test_a_duplicate_is_a_false_object():
    assert tally([bar(0, 8), bar(0, 10)], [bar(0, 10)]) == MatchCounts(2, 1, 1, 1.0)


def test_only_a_crowd_of_its_own_category_excuses_an_object():
    assert tally([bar(0, 10), bar(20, 30, "dust")], [], [bar(0, 50)]).found == 1


def test_scores_pool_the_images():
    scores = score([MatchCounts(2, 4, 2, 1.6), MatchCounts(3, 1, 1, 0.9), tally([], [])])
    values = [each.value for each in scores[:5]]
    assert values == pytest.approx([0.5, 0.6, 0.6, 0.6, 2.5 / 3])
    assert scores.recall.error > 0
    assert score([MatchCounts(2, 4, 2, 1.6)] * 3).pq.error == pytest.approx(0)
