"""An estimate's edge, bent by the answers given near it."""

import numpy as np
import pytest

from maskwright.common.masks.overlap import jaccard
from maskwright.common.masks.patch import MaskPatch
from maskwright.lexicon.model.questions import Disc, HalfPlane
from maskwright.lexicon.regions.edges import Edge
from tests.support.talks import SHAPE, bracket, candidates_of, f1, start, talk, user_of

VIEW = 0, 0, SHAPE[1], SHAPE[0]
CAREFUL, CARELESS = (0.0, 0.0), (0.3, 0.3)


def disc(radius, x=100, y=70):
    return Disc(x=x, y=y, radius=radius).render(SHAPE)


def bent(answered, rates=CAREFUL):
    return Edge(MaskPatch.of(disc(40)), answered, rates).mask().render()


def test_answers_far_from_the_edge_change_nothing():
    far = [(Disc(x=5, y=5, radius=3), False), (HalfPlane(normal=(1, 0), offset=154), False)]
    np.testing.assert_array_equal(bent(far), disc(40))


def test_a_no_is_cut_away_and_a_yes_is_reached_while_the_far_side_stays():
    no, yes = HalfPlane(normal=(1, 0), offset=136), Disc(x=100.5, y=26.5, radius=2)
    mask = bent([(no, False), (yes, True)])
    assert not (mask & no.render(SHAPE)).any()
    assert (mask & yes.render(SHAPE)).any()
    assert jaccard(mask[70:, :100], disc(40)[70:, :100]) > 0.95


def test_a_careless_devices_no_moves_the_edge_less():
    no = [(HalfPlane(normal=(1, 0), offset=133), False)]
    careful, careless = (np.count_nonzero(disc(40) & ~bent(no, r)) for r in (CAREFUL, CARELESS))
    assert careless < careful / 4


def test_a_classifiers_faint_no_cuts_nothing_away():
    assert jaccard(bent([(HalfPlane(normal=(1, 0), offset=133), 0.45)]), disc(40)) > 0.98


def test_a_speck_is_never_bent_away_to_nothing():
    rng = np.random.default_rng(0)
    for _ in range(100):
        speck = np.zeros(SHAPE, bool)
        speck[70 : 70 + rng.integers(1, 5), 100 : 100 + rng.integers(1, 5)] = True
        dots = [Disc(x=x, y=y, radius=1.5) for x, y in rng.uniform((99, 69), (105, 75), (4, 2))]
        assert Edge(MaskPatch.of(speck), [(dot, 0) for dot in dots], CAREFUL).mask().render().any()


def test_noes_that_cover_everything_leave_a_mask():
    everywhere = HalfPlane(normal=(1, 0), offset=0)
    assert bent([(everywhere, False)] * 20).any()


@pytest.mark.parametrize("true", [disc(44), disc(36), disc(40, x=104)])
def test_its_own_dots_find_an_edge_that_is_a_little_off(true):
    overlaps = []
    for seed in range(3):
        answered, rng = [], np.random.default_rng(seed)
        for _ in range(12):
            dot, _ = Edge(MaskPatch.of(disc(40)), answered, CAREFUL).best_dot(2, VIEW, rng)
            answered.append((dot, bool((dot.render(SHAPE) & true).any())))
        overlaps.append(jaccard(bent(answered), true))
    assert 1 - np.mean(overlaps) < 0.7 * (1 - jaccard(disc(40), true))


def test_a_dot_lies_in_the_view():
    edge = Edge(MaskPatch.of(disc(40)), [], CAREFUL)
    dots = [edge.best_dot(2, (0, 0, 80, 70), np.random.default_rng(seed))[0] for seed in range(5)]
    assert all(dot.x < 80 and dot.y < 70 for dot in dots)
    assert edge.best_dot(2, (0, 0, 20, 20), np.random.default_rng(0)) == (None, 0)


def test_a_session_mends_a_mask_that_no_stretching_would():
    """The only candidate has the right box, and two bites out of it."""
    true = np.zeros(SHAPE, bool)
    true[30:110, 50:150] = True
    bitten = true & ~disc(34, y=6) & ~disc(34, y=134)
    dialogues = [start("objects", error_rate=0, seed=s, auto_finish=False) for s in range(3)]
    for dialogue in dialogues:
        dialogue.join(candidates_of([bitten, bracket()]))
        talk(dialogue, user_of(true), 40)
    at_first = 2 * bitten.sum() / (bitten.sum() + true.sum())
    assert np.mean([f1(dialogue, true) for dialogue in dialogues]) > at_first
