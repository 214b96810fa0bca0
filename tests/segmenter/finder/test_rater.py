import numpy as np
import pytest

from maskwright.segmenter.finder.candidates import SIGNS, SIZE, Candidates
from maskwright.segmenter.finder.rater import Judged, choose, fit_rater

GOOD = {"size": 2.5, "inside": 0.95, "most inside": 1, "inside at rim": 0.8, "inside beyond": 0.15}
GOOD |= {"edge at rim": 0.6, "edge within": 0.1, "edge beyond": 0.1, "depth": 0.9, "flow": 0.8}
GOOD |= {"depth error": 0.1, "flow error": 0.25, "roundness": 0.52, "solidity": 0.97, "votes": 1}


def lookalikes(count):
    signs = np.tile(np.float32([GOOD.get(name, 0) for name in SIGNS]), (count, 1))
    return Candidates([], signs, [{} for _ in signs])


def taught(jaccards, exactness=1.0, unfound=0):
    count, yes = len(jaccards), np.ones(len(jaccards), bool)
    objects = int((jaccards > 0.5).sum()) + unfound
    folds = np.arange(count) % 4
    judged = Judged(lookalikes(count), jaccards, yes, yes * exactness, yes, folds, objects)
    return fit_rater([judged], np.full(objects, GOOD["size"])).rater


def test_many_examples_set_the_chance_the_quality_and_the_misses():
    rng = np.random.default_rng(0)
    jaccards = rng.permutation(np.r_[rng.uniform(0.6, 0.8, 360), np.zeros(240)])
    rater = taught(jaccards, unfound=300)
    rating = rater.rate(lookalikes(600))
    assert rating.real[0] == pytest.approx(0.6, abs=0.05)
    assert rating.quality[0] == pytest.approx(0.7, abs=0.02)
    assert rater.ends(rating.quality[0]) == pytest.approx((0.61, 0.79), abs=0.04)
    assert rating.missed == pytest.approx(300, rel=0.15)


def test_a_finders_own_outlines_do_not_flatter_it():
    before = taught(np.zeros(0)).rate(lookalikes(1)).quality[0]
    assert taught(np.ones(200), exactness=0).rate(lookalikes(1)).quality[0] == pytest.approx(before)
    assert taught(np.ones(200)).rate(lookalikes(1)).quality[0] > before + 0.02


def test_less_is_promised_of_an_unfamiliar_image():
    rater = taught(np.full(50, 0.85))
    like, unlike = (rater.rate(lookalikes(20), unfamiliarity) for unfamiliarity in (0, 1))
    assert unlike.real[0] < like.real[0]
    assert unlike.quality[0] < like.quality[0]
    assert unlike.missed > like.missed


def test_a_whole_and_its_halves_are_never_both_chosen():
    signs = np.zeros((3, len(SIGNS)), np.float32)
    signs[:, SIZE] = np.log([200, 100, 100]) / 2
    candidates = Candidates([], signs, [{1: 0.5, 2: 0.5}, {0: 0.5}, {0: 0.5}])
    assert choose(candidates, np.array([0.9, 0.5, 0.6]), np.ones(3)) == [0]
    assert choose(candidates, np.array([0.7, 0.9, 0.6]), np.ones(3)) == [1, 2]
