import numpy as np
import pytest

from maskwright.common.errors import InvalidInput
from maskwright.lexicon.model.ellipses import ELLIPSE_LEXICONS, EllipseLexicon

LOW, HIGH = ELLIPSE_LEXICONS["ellipse-low"], ELLIPSE_LEXICONS["ellipse-high"]


def test_the_lexicons_have_the_papers_sizes():
    assert (LOW.size, HIGH.size) == (600_000, 40_000_000)


def test_entries_sort_as_their_letters_do():
    indices = np.sort(np.random.default_rng(0).integers(HIGH.size, size=200)).tolist()
    words = [HIGH.letters(index) for index in indices]
    assert words == sorted(words)
    assert [HIGH.index(word) for word in words] == indices


def test_letters_have_their_published_meanings():
    assert LOW.ellipse((1, 2, 5, 3, 4), (300, 400)) == (30, 50, np.pi / 2, 40, 0.5)


@pytest.mark.parametrize("seed", range(10))
def test_a_mask_holds_the_pixels_whose_centres_are_inside(seed):
    letters = HIGH.letters(np.random.default_rng(seed).integers(HIGH.size))
    y, x, angle, half_length, ratio = HIGH.ellipse(letters, (97, 131))
    dy, dx = np.mgrid[:97, :131] + 0.5 - np.array([y, x])[:, None, None]
    along, across = dx * np.cos(angle) + dy * np.sin(angle), dy * np.cos(angle) - dx * np.sin(angle)
    expected = np.hypot(along, across / ratio) <= half_length
    assert np.array_equal(HIGH.mask(letters, (97, 131)), expected)
    assert np.array_equal(HIGH.mask(letters, (970, 1310), (97, 131)), expected)


@pytest.mark.parametrize("sizes", [(5, 5), (5, 5, 0, 5, 5), (1,) * 5, (10**4,) * 5, (2.5,) * 5])
def test_bad_alphabets_are_refused(sizes):
    with pytest.raises(InvalidInput, match="alphabet sizes"):
        EllipseLexicon(sizes)
