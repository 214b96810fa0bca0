"""The kernels against what a user would answer from the pixels."""

import numpy as np
import pytest

from maskwright.common.masks.distances import DIRECTIONS
from maskwright.lexicon.model.beliefs import Known
from maskwright.lexicon.model.channels import Channels, capacity
from maskwright.lexicon.model.questions import Disc, HalfPlane
from maskwright.lexicon.regions.candidates import CandidatePool
from maskwright.lexicon.regions.likelihood import ellipses_touch, information, to_probes
from maskwright.lexicon.regions.particles import COUNT, Evidence, Particles, Prior
from tests.support.talks import SHAPE, blob, bracket, candidates_of

PIXEL = np.float32(0.35)


def random_areas(count=600):
    rng = np.random.default_rng(0)
    points = rng.random((count, 2)) * SHAPE[::-1]
    normals = DIRECTIONS[rng.integers(16, size=count)]
    return [
        *(Disc(x=x, y=y, radius=1 + 80 * rng.random() ** 3) for x, y in points),
        *(HalfPlane(normal=n.tolist(), offset=n @ p) for n, p in zip(normals, points, strict=True)),
    ]


def as_proposed(*masks):
    return CandidatePool([candidates_of(masks)], Known(), unproposed=1).as_proposed


def assert_predicts(chances, mask):
    touched = np.array([(area.render(SHAPE) & mask).any() for area in random_areas()])
    assert np.mean((chances > 0.5) == touched) > 0.98
    errors = np.abs(chances - touched)
    assert np.quantile(errors, 0.998) < 0.8
    assert errors.max() < 0.9  # an area that grazes one pixel


@pytest.mark.parametrize("mask", [blob(), bracket(), blob(20, 20, 3, 9)])
def test_masks_predict_the_answers(mask):
    masks = as_proposed(mask)
    assert_predicts(masks.touch(to_probes(random_areas()), PIXEL)[:, 0], mask)


@pytest.mark.parametrize("lean", [0, 0.7, -0.7])
def test_ellipses_predict_the_answers(lean):
    v, u = (np.indices(SHAPE) + 0.5 - [[[60]], [[130]]]) / [[[20]], [[45]]]
    mask = u * u - 2 * lean * u * v + v * v <= 1 - lean**2
    ellipse = np.array([[130], [60], [45], [20], [lean]], np.float32)
    assert_predicts(ellipses_touch(ellipse, to_probes(random_areas()), PIXEL)[:, 0], mask)


def test_copies_of_a_mask_share_its_prior():
    prior = as_proposed(blob(), blob(), blob(), bracket()).prior
    assert prior[:3].sum() == pytest.approx(prior[3])


@pytest.mark.parametrize("rates", [(0.004, 0.004), (0.1, 0.1), (0.05, 0.25)])
def test_an_even_split_gives_the_capacity_and_a_foregone_answer_nothing(rates):
    chances = np.array([[1, 0], [1, 1], [0.5, 0.5]], np.float32)
    bits = information(chances, np.array([0.5, 0.5], np.float32), *rates)
    assert bits == pytest.approx([capacity(rates), 0, 0], abs=0.02)


def test_particles_agree_with_plain_importance_sampling():
    rng, prior, channels = np.random.default_rng(0), Prior(SHAPE, None), Channels.of(0.1, [])
    areas = [Disc(x=150, y=50, radius=40), HalfPlane(normal=(0, 1), offset=70)] * 3
    evidence = Evidence(to_probes(areas), channels.likelihoods([1, 0] * 3), channels.prior)
    clouds = [Particles(prior, prior.draw(COUNT, rng)) for _ in range(4)]
    for turn in range(1, 7):
        clouds = [cloud.advanced(evidence.first(turn), rng) for cloud in clouds]
    log_evidence = np.mean([cloud.log_evidence for cloud in clouds])
    states = np.hstack([cloud.states for cloud in clouds])

    draws = prior.draw(200_000, rng)
    chances = ellipses_touch(prior.ellipses(draws), evidence.probes, prior.pixel)
    fit = evidence.explained_by(chances).sum(axis=0)
    assert log_evidence == pytest.approx(np.log(fit.mean()), abs=0.1)
    error = states.mean(axis=1) - draws @ fit / fit.sum()
    assert np.all(np.abs(error) < 0.12 * states.std(axis=1))
