import numpy as np
import pytest

from maskwright.common.errors import InvalidInput
from maskwright.lexicon.ellipses.posterior_matching import Posterior


def dense(posterior):
    widths = np.diff(posterior.edges)
    return np.repeat(posterior.masses / widths, widths)


@pytest.mark.parametrize("seed", range(10))
@pytest.mark.parametrize("weights", [1, 12, 600])
def test_the_pieces_match_a_dense_posterior_under_any_likelihoods(seed, weights):
    rng = np.random.default_rng(seed)
    prior = rng.random(weights)
    posterior = Posterior.start(600, prior)
    expected = np.repeat(prior, 600 // weights)
    for answers in range(1, 41):
        entry, (earlier, later) = posterior.choose(rng), rng.uniform(0.05, 0.95, 2)
        posterior = posterior.update(entry, earlier, later)
        expected *= np.where(np.arange(600) < entry, earlier, later)
        expected /= expected.sum()
        np.testing.assert_allclose(dense(posterior), expected, rtol=1e-9)
        assert posterior.median() == expected.cumsum().searchsorted(0.5)
        assert posterior.mass_before(entry) == pytest.approx(expected[:entry].sum())
        assert len(posterior.masses) <= weights + answers


def test_questions_halve_the_mass_on_average():
    posterior, rng = Posterior.start(4, [0.1, 0.3, 0.4, 0.2]), np.random.default_rng(0)
    entries = [posterior.choose(rng) for _ in range(2000)]
    assert set(entries) == {2, 3}
    assert np.mean([posterior.mass_before(e) for e in entries]) == pytest.approx(0.5, abs=0.015)


@pytest.mark.parametrize("target", [0, 1, 12_345_678, 39_999_999])
@pytest.mark.parametrize(("error_rate", "answers"), [(0, 28), (0.1, 150)])
def test_any_of_forty_million_entries_is_reached(target, error_rate, answers):
    posterior, rng = Posterior.start(40_000_000), np.random.default_rng(0)
    for _ in range(answers):
        entry = posterior.choose(rng)
        assert 0 < entry < posterior.size
        later = (target >= entry) != (rng.random() < error_rate)
        likelihoods = (error_rate, 1 - error_rate)
        posterior = posterior.update(entry, *(likelihoods if later else likelihoods[::-1]))
    assert posterior.median() == target


def test_an_impossible_answer_changes_nothing():
    posterior = Posterior.start(10).update(5, 0, 1)
    assert dense(posterior.update(3, 1, 0)).tolist() == [0] * 5 + [0.2] * 5


def test_a_posterior_survives_json():
    posterior = Posterior.start(40_000_000).update(123, 0.9, 0.2)
    copy = Posterior.model_validate_json(posterior.model_dump_json())
    assert (copy.edges.tolist(), copy.masses.tolist()) == (
        [0, 123, 40_000_000],
        posterior.masses.tolist(),
    )


@pytest.mark.parametrize("prior", [[], [1, 1, 1], [0, 0], [2, -1], [1, np.nan], [1, np.inf]])
def test_a_bad_prior_is_refused(prior):
    with pytest.raises(InvalidInput, match="rior weights"):
        Posterior.start(10, prior)
