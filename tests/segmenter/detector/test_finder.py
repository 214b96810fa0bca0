"""Each picture has a row of red squares, a row of blue ones, and a row that is never detected."""

import numpy as np
import pytest

from maskwright.common.errors import InvalidInput
from maskwright.common.imaging.crops import filled_box
from maskwright.common.imaging.picture import Picture
from maskwright.common.masks.patch import extent
from maskwright.common.messages.objects import Example, MarkedObject, Wanted
from maskwright.segmenter.detector import proposals
from maskwright.segmenter.finding import learn, load_finder
from maskwright.segmenter.networks import cache
from tests.support.detectors import ScriptedDetector

SHAPE = 120, 200
RED, BLUE, HIDDEN = ([(10 + 38 * n, top, 24, 24) for n in range(5)] for top in (8, 48, 88))
WHOLE, TOP = (0, 0, 200, 120), (0, 0, 200, 40)


def picture_of(name):
    pixels = np.zeros((*SHAPE, 3), np.uint8)
    pixels[:40, :, 0] = pixels[40:80, :, 2] = 200
    pixels[0, 0] = int(name)
    return Picture(pixels)


def marked(boxes, category="cat"):
    return [MarkedObject(category=category, mask=filled_box(box, SHAPE)) for box in boxes]


def examples(count=3, **said):
    return [Example(image=str(number), **said) for number in range(1, count + 1)]


@pytest.fixture
def detector(tmp_path, monkeypatch):
    detector = ScriptedDetector(tmp_path / "detector", monkeypatch, None)
    detector.wanted = Wanted(categories=["cat", "dog"], detector=detector.source)

    def offer(red, blue):
        offered = [("cat", red, box) for box in RED] + [("cat", blue, box) for box in BLUE]
        detector.script = lambda pixels: offered

    def find(*taught):
        return learn(detector.wanted, taught, picture_of).find(picture_of("99"))

    detector.offer, detector.find = offer, find
    return detector


def boxes_of(found):
    return sorted(extent(each.ranked[0].mask) for each in found.objects)


def test_without_examples_it_keeps_what_the_detector_is_sure_of(detector):
    detector.offer(red=0.99, blue=0.1)
    found = detector.find()
    assert boxes_of(found) == RED
    assert {each.category for each in found.objects} == {"cat"}
    assert detector.masks == len(RED)


def test_a_picture_in_which_nothing_is_detected(detector):
    detector.script = lambda pixels: []
    assert detector.find().objects == []
    taught = detector.find(*examples(objects=marked(RED), complete=[WHOLE]))
    assert taught.objects == []
    assert taught.missed == pytest.approx(len(RED), rel=0.25)


def test_removed_objects_teach_it_to_drop_those_that_look_like_them(detector):
    detector.offer(red=0.98, blue=0.99)
    assert boxes_of(detector.find()) == sorted(RED + BLUE)
    assert boxes_of(detector.find(*examples(objects=marked(RED), removed=marked(BLUE)))) == RED


def test_what_lies_outside_a_complete_view_is_not_taken_for_false(detector):
    detector.offer(red=0.98, blue=0.99)
    assert boxes_of(detector.find(*examples(objects=marked(RED), complete=[WHOLE]))) == RED
    partly = detector.find(*examples(objects=marked(RED), complete=[TOP]))
    assert boxes_of(partly) == sorted(RED + BLUE)


def test_one_mistaken_answer_changes_nothing(detector):
    detector.offer(red=0.99, blue=0.99)
    assert boxes_of(detector.find(*examples(1, removed=marked(RED[:1])))) == sorted(RED + BLUE)


def test_examples_bring_in_the_faint_boxes_that_are_right(detector):
    detector.offer(red=0.1, blue=0.2)
    assert detector.find().objects == []
    found = detector.find(*examples(objects=marked(RED), complete=[WHOLE]))
    assert boxes_of(found) == RED
    assert min(each.real for each in found.objects) > 0.6


def test_examples_teach_it_how_many_it_misses(detector):
    detector.offer(red=0.99, blue=0.99)
    found = detector.find(*examples(5, objects=marked(RED + BLUE + HIDDEN), complete=[WHOLE]))
    assert found.missed == pytest.approx(len(HIDDEN), rel=0.25)
    assert detector.find(*examples(5, objects=marked(RED + BLUE), complete=[WHOLE])).missed < 1


def test_a_refit_in_another_process_runs_no_network_again(detector, tmp_path, monkeypatch):
    monkeypatch.setattr(cache, "_CACHE", cache.FeatureCache(tmp_path / "cache"))
    detector.offer(red=0.98, blue=0.99)
    taught = examples(objects=marked(RED), complete=[WHOLE])
    first, work = detector.find(*taught), (detector.pictures, detector.masks)
    proposals._recent.clear()
    assert detector.find(*taught).model_dump_json() == first.model_dump_json()
    assert (detector.pictures, detector.masks) == work == (4, 40)


def test_a_saved_finder_finds_the_same(detector):
    detector.offer(red=0.1, blue=0.99)
    finder = learn(detector.wanted, examples(objects=marked(RED), complete=[WHOLE]), picture_of)
    loaded = load_finder(finder.to_bytes())
    assert loaded.wanted == detector.wanted
    assert boxes_of(loaded.find(picture_of("99"))) == RED


@pytest.mark.parametrize(
    ("part", "damaged"), [(b'"data":"', b'"data":"AAAA'), (b'"dtype"', b'"x"'), (b'"|i1"', b'"O"')]
)
def test_a_damaged_finder_is_refused(detector, part, damaged):
    detector.offer(red=0.99, blue=0.99)
    saved = learn(detector.wanted, examples(1, objects=marked(RED)), picture_of).to_bytes()
    with pytest.raises(InvalidInput, match="not a saved finder"):
        load_finder(saved.replace(part, damaged))


def test_an_unknown_name_fails_before_any_picture_is_read(detector):
    with pytest.raises(InvalidInput, match="does not know 'emu'"):
        learn(detector.wanted.model_copy(update={"categories": ["emu"]}), examples(), None)
