"""The finder, with the real networks."""

import json
import subprocess
import sys

import numpy as np
import pytest
import safetensors.numpy

from maskwright.common.errors import InvalidInput
from maskwright.common.imaging.picture import Picture
from maskwright.common.masks.patch import extent
from maskwright.common.messages.objects import Example, Found, Wanted
from maskwright.evaluation.finding.panoptic import best_masks, score, tally
from maskwright.segmenter.finding import learn, load_finder
from tests.support.beads import beads, whole

BOTH, RED = Wanted(categories=["red", "blue"]), Wanted(categories=["red"])
PICTURE, OBJECTS = beads(0)
OTHER, OTHERS = beads(1)


def taught(wanted, *examples):
    pictures = {"a": PICTURE, "empty": beads(2, radius=500)[0]}
    return learn(wanted, examples, pictures.__getitem__)


def scores(finder, picture=OTHER, objects=OTHERS):
    true = [each for each in objects if each.category in finder.wanted.categories]
    return score([tally(best_masks(finder.find(picture)), true)])


def only(category, objects=OBJECTS):
    return [each for each in objects if each.category == category]


@pytest.fixture(scope="module")
def finder():
    return taught(BOTH, whole("a", PICTURE, OBJECTS))


def test_one_image_teaches_two_categories(finder):
    found = finder.find(OTHER)
    assert score([tally(best_masks(found), OTHERS)]).pq.value > 0.85
    assert found.missed < 0.2 * len(OTHERS)
    assert not found.is_unlike_examples
    for each in found.objects:
        assert 0.7 < each.real <= 1
        assert 1 <= len(each.ranked) <= 4
        assert all(0 <= mask.low <= mask.quality <= mask.high <= 1 for mask in each.ranked)
    assert len(Found.model_validate_json(found.model_dump_json()).objects) == len(OTHERS)


def test_a_blank_image_holds_nothing_and_is_unlike_the_examples(finder):
    found = finder.find(Picture(np.zeros((3, 2, 3), np.uint8)))
    assert (found.objects, found.is_unlike_examples) == ([], True)


def test_a_saved_finder_finds_the_same(finder):
    again = load_finder(finder.to_bytes())
    assert again.find(OTHER).model_dump_json() == finder.find(OTHER).model_dump_json()


def test_a_damaged_or_foreign_file_is_refused(finder):
    magic, header, body = (data := finder.to_bytes()).split(b"\n", 2)
    arrays = safetensors.numpy.load(body)

    def changed(fields=(), **own):
        line = json.dumps(json.loads(header) | dict(fields)).encode()
        return b"\n".join([magic, line, safetensors.numpy.save(arrays | own)])

    load_finder(changed())
    for bad in [
        *(b"", b"[]", b"[" * 10**5, data[:-9], data[:30]),
        changed({"wanted": {"categories": ["red"]}}),
        changed(**{"Rater.real": arrays["Rater.real"] * np.nan}),
        changed(**{"Rater.missing": -arrays["Rater.missing"]}),
        changed(**{"Adapter.first": arrays["Adapter.first"][1:]}),
        changed(**{"Known.sizes": np.array(1.0)}),
    ]:
        with pytest.raises(InvalidInput, match="not a saved finder"):
            load_finder(bad)
    with pytest.raises(InvalidInput, match="another release"):
        load_finder(changed({"format": 99}))


def test_examples_that_do_not_fit_are_refused():
    with pytest.raises(InvalidInput, match="class 'blue'"):
        taught(RED, whole("a", PICTURE, OBJECTS))
    with pytest.raises(InvalidInput, match="size is 128 x 128"):
        taught(BOTH, whole("a", PICTURE, beads(0, (128, 128))[1]))


def test_without_examples_every_image_is_unlike_them():
    assert load_finder(taught(BOTH).to_bytes()).find(OTHER).is_unlike_examples


@pytest.mark.slow
def test_unmarked_objects_in_a_complete_view_are_not_wanted():
    assert scores(taught(RED, whole("a", PICTURE, only("red")))).f1.value > 0.95


@pytest.mark.slow
def test_unmarked_objects_beyond_a_complete_view_teach_nothing():
    within = [each for each in OBJECTS if max(extent(each.mask)[:2]) < 126]
    example = Example(image="a", objects=within, complete=[(0, 0, 126, 126)])
    assert scores(taught(BOTH, example)).pq.value > 0.8


@pytest.mark.slow
def test_lone_and_removed_objects_teach():
    blue = [each.model_copy(update={"category": "red"}) for each in only("blue")]
    kept = Example(image="a", objects=only("red")[:6])
    assert scores(taught(RED, kept)).recall.value > 0.9
    assert scores(taught(RED, kept.model_copy(update={"removed": blue[:6]}))).f1.value > 0.85


@pytest.mark.slow
def test_a_view_that_holds_nothing_teaches():
    assert not taught(RED, whole("a", PICTURE, [])).find(OTHER).objects
    examples = whole("empty", PICTURE, []), whole("a", PICTURE, OBJECTS)
    assert scores(taught(BOTH, *examples)).pq.value > 0.85


@pytest.mark.slow
def test_a_few_wrong_examples_do_little_harm():
    swapped = [each.model_copy(update={"category": "blue"}) for each in only("red")[:2]]
    strays = beads(5, radius=7, gap=16)[1]
    objects = [*swapped, *only("red")[4:], *only("blue"), *strays]
    assert scores(taught(BOTH, whole("a", PICTURE, objects))).pq.value > 0.8


LARGE = """
import time
from tests.segmenter.test_finding import *
picture, objects = beads(0, (600, 600), 25, 3.6)
finder = learn(BOTH, [whole("a", picture, objects)], lambda _: picture)
picture, objects = beads(1, (5000, 5000), 25, 3.6)
start, pq = time.process_time(), scores(finder, picture, objects).pq.value
# Not ru_maxrss, which starts at the peak of the process that started this one.
peak = int(open("/proc/self/status").read().split("VmHWM:")[1].split()[0]) / 2**20
print(len(objects), pq, peak, time.process_time() - start)
"""


@pytest.mark.slow
def test_three_thousand_objects_in_25_megapixels():
    said = subprocess.run([sys.executable, "-c", LARGE], capture_output=True, text=True, check=True)
    print(said.stdout)
    count, pq, gigabytes, _ = map(float, said.stdout.split())
    assert count >= 3000
    assert pq > 0.8
    assert gigabytes < 1.5
