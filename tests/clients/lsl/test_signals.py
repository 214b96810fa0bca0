import pytest

from maskwright.clients.lsl.signals import Markers, Probabilities
from maskwright.common.errors import InvalidInput

YES, NO = {"answer": True}, {"answer": False}


@pytest.mark.parametrize(
    ("reading", "reply"),
    [(" Yes\n", YES), (1, YES), (0.0, NO), ("undecided", {"p_yes": 0.5}), ("trial start", None)],
)
def test_the_usual_markers(reading, reply):
    assert Markers.of().decode(reading, 0) == reply


def test_named_markers_replace_the_usual_ones():
    markers = Markers.of(yes=["33025", "右"], no=["769"])
    replies = [markers.decode(reading, 0) for reading in (33025, 33025.0, "右", 769, 1)]
    assert replies == [YES, YES, YES, NO, None]


@pytest.mark.parametrize("named", [{"yes": ["a"]}, {"yes": ["a"], "no": ["A"]}, {"undo": ["1"]}])
def test_ambiguous_markers_are_refused(named):
    with pytest.raises(InvalidInput):
        Markers.of(**named)


def test_probabilities_are_averaged_over_the_window_of_one_question():
    decoder = Probabilities(window_seconds=2)
    decoder.decode(0.0, 0.5)
    decoder.reset()
    heard = [(0.5, 0.5), (float("nan"), 1), (0.75, 1.5), (1.0, 2)]
    assert [decoder.decode(*sample) for sample in heard] == [None, None, None, {"p_yes": 0.75}]


def test_a_number_that_is_no_probability_is_refused():
    with pytest.raises(InvalidInput, match="--yes and --no"):
        Probabilities().decode(770.0, 0)
