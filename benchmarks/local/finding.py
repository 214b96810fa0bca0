"""Learning from five images, finding, finding again, and an image of 25 megapixels."""

from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from tempfile import TemporaryDirectory

from maskwright.common.messages.objects import Wanted
from maskwright.evaluation.finding.panoptic import best_masks, score, tally
from maskwright.evaluation.finding.sets import LabelledImage, LabelledSet
from maskwright.segmenter.finding import Finder, learn
from maskwright.segmenter.networks.cache import keep_features
from tests.support.beads import beads, whole

from ..harness import Row, peak_megabytes, timed
from ..inputs import forget_encodings, labelled_set, some, title

SETS = "nuclei", "particles"
EXAMPLES, OTHERS = 5, 8
LARGE_SIDE = 5000


def run() -> Iterator[Row]:
    for name in SETS:
        with labelled_set(name) as labelled:
            yield from _rows(labelled)
    with ProcessPoolExecutor(1, get_context("spawn")) as fresh:
        yield fresh.submit(_large_image).result()


def taught(labelled: LabelledSet, count: int = EXAMPLES) -> Finder:
    forget_encodings()
    examples = [each.example() for each in some(labelled.part("tuning").images, count)]
    return learn(labelled.wanted, examples, labelled.picture_of)


def search(finder: Finder, images: list[LabelledImage]) -> tuple[float, float]:
    """The seconds for them all, from their files, and the panoptic quality."""
    forget_encodings()
    seconds, found = timed(lambda: [finder.find(each.picture()) for each in images])
    tallies = map(tally, map(best_masks, found), (each.objects for each in images))
    return seconds, score(tallies).pq.value


def _rows(labelled: LabelledSet) -> Iterator[Row]:
    name, examples = title(labelled.name), some(labelled.part("tuning").images, EXAMPLES)
    search(taught(labelled, 1), examples[:1])  # loads and compiles
    learning, finder = timed(taught, labelled)
    finding, _ = search(finder, examples)
    note = f"{learning / finding:.2f} times as long"
    yield Row(f"Learning from five images, {name}", learning, "finding in them", finding, note)

    others, refitted = (
        some(labelled.part("reported").images, OTHERS),
        taught(labelled, EXAMPLES + 1),
    )
    with TemporaryDirectory() as folder:
        keep_features(Path(folder))  # as a server does
        (first, before), (again, after) = search(finder, others), search(refitted, others)
        keep_features(None)
    yield Row(
        f"Finding again after a refit, an image of {name}",
        again / OTHERS,
        "the first time",
        first / OTHERS,
        f"{again / first:.2f} of the time; PQ {after:.2f} / {before:.2f} on {OTHERS} images",
    )


def _large_image() -> Row:
    def field(seed: int, side: int):
        return beads(seed, (side, side), radius=25, gap=3.6)

    def measure(seed: int, side: int) -> tuple[float, float, int]:
        picture, objects = field(seed, side)
        seconds, found = timed(finder.find, picture)
        return seconds, score([tally(best_masks(found), objects)]).pq.value, len(objects)

    picture, objects = field(0, 600)
    example = whole("example", picture, objects)
    finder = learn(Wanted(categories=["red", "blue"]), [example], lambda _: picture)
    finder.find(picture)
    tenth, tenth_quality, few = measure(1, round(LARGE_SIDE / 10**0.5))
    seconds, quality, count = measure(2, LARGE_SIDE)
    return Row(
        f"Finding {count:,} objects in 25 MP",
        seconds,
        f"{few} in a tenth of that",
        tenth,
        f"{seconds / tenth:.1f} times as long; PQ {quality:.2f} / {tenth_quality:.2f}; "
        f"peak memory {peak_megabytes():,} MB",
    )
