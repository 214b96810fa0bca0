"""Training the head further, with the real networks."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.special import expit

from maskwright.common.imaging.picture import Picture
from maskwright.common.masks.patch import MaskPatch
from maskwright.common.messages.objects import MarkedObject, Wanted
from maskwright.evaluation.finding.panoptic import best_masks, score, tally
from maskwright.segmenter.finder import learning
from maskwright.segmenter.finder.head import Head, inputs_of, shipped_head
from maskwright.segmenter.finder.maps import CELLS, INSIDE, MAPS, OUTPUTS
from maskwright.segmenter.finder.tuning import Lesson, tune
from maskwright.segmenter.finding import learn, load_finder
from tests.support.beads import beads, whole

CELL = Wanted(categories=["cell"])


@pytest.fixture(scope="module")
def nothing_wanted():
    """Beads, of which the left half is known to be no objects."""
    weights = np.zeros((CELLS, CELLS), np.float32)
    weights[:, : CELLS // 2] = 1
    true, folds = np.zeros((CELLS, CELLS, OUTPUTS), np.float32), np.zeros((CELLS, CELLS), int)
    return Lesson(inputs_of(beads(0, (512, 512))[0].pixels), true, weights, folds)


def share_inside(head, lesson):
    return expit(head.run(lesson.inputs)[0][:, CELLS // 2 :, INSIDE::MAPS]).mean()


def test_what_is_learned_in_one_part_holds_in_another(nothing_wanted):
    head = tune([shipped_head()], [nothing_wanted], np.random.default_rng(0), steps=20)
    assert share_inside(shipped_head(), nothing_wanted) > 0.15
    assert share_inside(head, nothing_wanted) < 0.03


def test_a_lesson_with_nothing_known_leaves_the_head_as_it_was(nothing_wanted):
    blank = nothing_wanted._replace(weights=0 * nothing_wanted.weights)
    head = tune([shipped_head()], [blank], np.random.default_rng(0))
    for name, array in shipped_head().weights.items():
        assert np.array_equal(head.weights[name], array)


def test_a_finder_with_a_head_of_its_own_is_saved_whole(nothing_wanted):
    head = tune([shipped_head()], [nothing_wanted], np.random.default_rng(0), steps=1)
    again = load_finder(replace(learn(CELL, [], {}.__getitem__), mapper=head).to_bytes())
    assert again.mapper.weights.keys() == head.weights.keys()
    assert all(np.array_equal(again.mapper.weights[n], each) for n, each in head.weights.items())
    assert len(again.find(beads(1)[0]).objects) > 30


def sheet(seed, side=400, step=28):
    """Cells with no borders at all. Each is the part of a plain ground that is nearest its spot."""
    rng = np.random.default_rng(seed)
    spots = (np.argwhere(np.ones((side // step,) * 2)) + 0.5) * step
    spots += rng.uniform(-7, 7, spots.shape)
    distances = np.linalg.norm(
        np.moveaxis(np.indices((side, side)), 0, 2)[:, :, None] - spots, axis=3
    )
    grey = np.where(distances.min(axis=2) < 3, 90, 150) + rng.normal(0, 6, (side, side))
    masks = (distances.argmin(axis=2) == n for n in range(len(spots)))
    objects = [MarkedObject(category="cell", mask=MaskPatch.of(mask)) for mask in masks]
    return Picture(np.dstack([grey] * 3).astype(np.uint8)), objects


@pytest.mark.slow
def test_the_head_is_tuned_when_the_adapter_does_poorly(monkeypatch):
    adapted = learning._adapted

    def poorly(*arguments):
        finder, fitted, lessons = adapted(*arguments)
        return finder, fitted._replace(f1=0.5), lessons

    monkeypatch.setattr(learning, "_adapted", poorly)
    (picture, objects), (other, others) = sheet(0), sheet(1)
    finder = learn(CELL, [whole("a", picture, objects)], lambda _: picture)
    assert isinstance(finder.mapper, Head)
    assert score([tally(best_masks(finder.find(other)), others)]).pq.value > 0.8
