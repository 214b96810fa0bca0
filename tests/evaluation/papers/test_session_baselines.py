import numpy as np
import pytest

from maskwright.common.masks.overlap import jaccard
from maskwright.evaluation.papers.n_questions import NQuestions
from maskwright.evaluation.simulation.ellipse_user import best_ellipse
from maskwright.lexicon.model.ellipses import ELLIPSE_LEXICONS, EllipseLexicon


@pytest.mark.parametrize("letters", [(40, 60, 3, 7, 4), (70, 20, 19, 4, 2), (5, 95, 10, 9, 5)])
def test_the_user_recognises_an_entry_of_the_lexicon(letters):
    lexicon = ELLIPSE_LEXICONS["ellipse-high"]
    truth = lexicon.mask(letters, (200, 300))
    assert jaccard(lexicon.mask(best_ellipse(truth, lexicon), (200, 300)), truth) > 0.95


def test_the_users_ellipse_is_as_good_as_an_exhaustive_search():
    lexicon, truth = EllipseLexicon((4, 4, 4, 4, 3)), np.zeros((40, 50), bool)
    truth[5:30, 8:20] = truth[22:30, 8:40] = True
    words = map(lexicon.letters, range(lexicon.size))
    scores = {word: jaccard(lexicon.mask(word, truth.shape), truth) for word in words}
    assert scores[best_ellipse(truth, lexicon)] == max(scores.values())


def test_n_questions_finds_the_object_that_the_answers_describe():
    wanted, other = np.zeros((2, 120, 160), bool)
    wanted[20:100, 10:70] = other[20:100, 90:150] = True
    pixels = np.dstack([np.where(wanted | other, 220, 40)] * 3).astype(np.uint8)
    session, asked = NQuestions(pixels), set()
    for _ in range(20):
        asked.add(session.question)
        session.answer(wanted[session.question])
    assert len(asked) == 20
    assert jaccard(session.mask, wanted) > 0.85
