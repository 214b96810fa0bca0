"""Fits a finder to examples: first its maps, and then, on maps that never saw them, its rater."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache

import numpy as np
from numpy.random import Generator

from ...common.errors import InvalidInput
from ...common.imaging.picture import Picture, Pixels
from ...common.masks.geometry import Shape
from ...common.messages.objects import Example, Wanted
from . import adapter
from .adapter import FOLDS, Adapter
from .canvas import CLOSE_SIZE, GOOD_SIZE, canvas_for, window
from .categories import FEATURES, PLAIN, Classifier, appearances, coarse_features, fit_classifier
from .examples import ExampleTile, check_shapes, choose_tiles, object_size, worth_opening
from .learned import Known, LearnedFinder
from .look import LOOK_LENGTH, look_of
from .maps import CELLS, STRIDE, from_cells
from .rater import Fitted, fit_rater
from .regions import as_chances
from .seen import Seen
from .shown import Attempt, Shown, quarters
from .tuning import Lesson, tune, tune_halves

SAMPLES = 24_000  # cells, over all the tiles
SAM_TRIALS, SAM_GAIN = 4, 0.04  # tiles; and the mean Jaccard index that it must add on them
SURE_FROM = 40  # objects, on which half of those tiles can show that it falls far short
TUNED_BELOW = 0.7  # the F1 on the examples, under which the head itself is trained
TUNED_FROM = 60  # objects in complete views
ONE_SCALE = 4  # examples whose objects' sizes differ by less than this factor are zoomed alike


@dataclass(frozen=True)
class Course:
    """The examples at one scale."""

    shown: list[Shown]
    classifier: Classifier
    doubt: float

    @cached_property
    def lessons(self) -> list[Lesson]:
        """One for each tile."""
        has_background = any(each.complete.any() for each in self.shown)
        return [each.lesson(has_background) for each in self.shown]

    def rated(self, attempts: Sequence[Attempt], asks_sam: bool) -> Fitted:
        judged = [each.judged(asks_sam) for each in attempts]
        areas = [np.count_nonzero(drawn.crop.mask) for each in self.shown for drawn in each.objects]
        return fit_rater(judged, np.log(np.array(areas) / STRIDE**2) / 2, self.doubt)


@dataclass(frozen=True)
class Opened:
    wanted: Wanted
    examples: list[Example]
    shapes: list[Shape]
    known: Known
    picture_of: Callable[[str], Picture]

    def course(self, least_size: float, folds_by_image: bool = True) -> Course:
        examples, categories = self.examples, self.wanted.categories
        canvases = [
            canvas_for(shape, size or self.known.size_near(look), least_size)
            for shape, look, size in zip(self.shapes, *self.known, strict=True)
        ]
        tiles, further = choose_tiles(examples, canvases, self.known.looks)
        images = list(dict.fromkeys(tile.example.image for tile in tiles))
        with_objects = [i for i in images if any(e.image == i and e.objects for e in examples)]
        images = with_objects + [image for image in images if image not in with_objects]

        shown, rows, classes = [], [np.zeros((0, FEATURES + PLAIN), np.float32)], []
        for tile, pixels in self._with_pixels([*tiles, *further]):
            objects, seen = tile.drawn(tile.example.objects), Seen(pixels)
            if categories[1:]:
                crops = [each.crop for each in objects]
                rows.append(appearances(crops, pixels, coarse_features(seen), tile.canvas.zoom))
                classes += [categories.index(each.marked.category) for each in objects]
            if any(tile is each for each in tiles):
                folds = np.full((CELLS, CELLS), images.index(tile.example.image) % FOLDS)
                if len(with_objects) < FOLDS - 1 or not folds_by_image:
                    folds = quarters(objects, folds)
                removed = tile.drawn(tile.example.removed)
                shown.append(Shown(seen, objects, removed, tile.complete(), folds))
        classifier = fit_classifier(np.vstack(rows), np.array(classes, int), len(categories))
        # Parts of one image are more alike than two images, so folds within it flatter the finder.
        apart = len(with_objects) if folds_by_image else 1
        return Course(shown, classifier, max(FOLDS - apart, 0) / FOLDS)

    def at_one_scale(self) -> Known:
        """A tuned head learns how large objects are, if every image is enlarged alike."""
        sizes = self.known.sizes[self.known.sizes > 0]
        if sizes.max() > ONE_SCALE * sizes.min():
            return self.known
        size = object_size([each for example in self.examples for each in example.objects])
        return self.known._replace(sizes=np.full_like(self.known.sizes, size))

    def _with_pixels(self, tiles: Sequence[ExampleTile]) -> Iterator[tuple[ExampleTile, Pixels]]:
        """An image at a time, so that only one is held."""
        draw = lru_cache(1)(lambda image, canvas: canvas.draw(self.picture_of(image)))
        for tile in sorted(tiles, key=lambda tile: tile.example.image):
            yield tile, draw(tile.example.image, tile.canvas)[window(tile.tile)].copy()


def learn_finder(
    wanted: Wanted, examples: Sequence[Example], picture_of: Callable[[str], Picture]
) -> LearnedFinder:
    _check_categories(wanted, examples)
    opened = _open(wanted, worth_opening(examples), lru_cache(1)(picture_of))
    rng = np.random.default_rng(0)
    finder, fitted, lessons = _adapted(opened, rng)
    # Where SAM draws better than the maps, what is wanted is told by meaning and not by texture.
    if fitted.f1 >= TUNED_BELOW or fitted.objects < TUNED_FROM or finder.asks_sam:
        return finder
    return _tuned(opened, lessons, fitted.f1, rng) or finder


def _check_categories(wanted: Wanted, examples: Sequence[Example]) -> None:
    if not (names := set(wanted.categories)):
        raise InvalidInput("Name at least one class of object to find.")
    for example in examples:
        if strays := {each.category for each in example.objects} - names:
            raise InvalidInput(
                f"{example.image} has an object of the class {min(strays)!r}, which is not among "
                "those that are wanted. Add the class, or remove the object."
            )


def _open(
    wanted: Wanted, examples: Sequence[Example], picture_of: Callable[[str], Picture]
) -> Opened:
    checked, shapes, looks = [], [], np.zeros((len(examples), LOOK_LENGTH), np.float32)
    for example, look in zip(examples, looks, strict=True):
        picture = picture_of(example.image)
        checked.append(check_shapes(example, picture.shape))
        shapes.append(picture.shape)
        look[:] = look_of(picture)
    sizes = [object_size(each.objects) if each.objects else 0 for each in checked]
    return Opened(wanted, checked, shapes, Known(looks, np.array(sizes, np.float32)), picture_of)


def _adapted(opened: Opened, rng: Generator) -> tuple[LearnedFinder, Fitted, list[Lesson]]:
    course = opened.course(GOOD_SIZE)
    mapper = _fit_adapter(course, rng)
    attempts = [Attempt(s, as_chances(mapper.maps(s.seen, s.folds))) for s in course.shown]
    asks_sam = _is_sam_better(attempts)
    fitted = course.rated(attempts, asks_sam)
    parts = mapper, fitted.rater, course.classifier, asks_sam
    return LearnedFinder(opened.wanted, opened.known, *parts), fitted, course.lessons


def _tuned(
    opened: Opened, earlier: list[Lesson], rival_f1: float, rng: Generator
) -> LearnedFinder | None:
    """None if it does worse than its rival. `earlier` lessons, at other scales, add variety."""
    opened = replace(opened, known=opened.at_one_scale())
    course = opened.course(CLOSE_SIZE, folds_by_image=False)
    heads, attempts = tune_halves(course.lessons, rng), []
    for each in course.shown:
        even, odd = (head.run(each.seen.inputs)[0] for head in heads)
        maps = from_cells(np.where(each.folds[..., None] % 2, odd, even))
        attempts.append(Attempt(each, as_chances(maps)))
    fitted = course.rated(attempts, asks_sam=False)
    if fitted.f1 < rival_f1:
        return None
    head = tune(heads, [*course.lessons, *earlier], rng)
    return LearnedFinder(opened.wanted, opened.known, head, fitted.rater, course.classifier, False)


def _fit_adapter(course: Course, rng: Generator) -> Adapter:
    shares = np.sqrt([each.weights.sum() for each in course.lessons])
    if not shares.any():
        return adapter.no_adapter()
    counts = np.minimum(SAMPLES * shares / shares.sum(), CELLS**2 / 2).astype(int) + 20
    tiles = [
        (each.seen, lesson, count)
        for each, lesson, count in zip(course.shown, course.lessons, counts, strict=True)
        if lesson.weights.any()
    ]
    return adapter.fit_adapter(adapter.sample(tiles, rng), rng)


def _is_sam_better(attempts: Sequence[Attempt]) -> bool:
    """Whether its masks add enough to the best that the objects could get."""
    gains: list[float] = []
    for tried, each in enumerate(attempts[:SAM_TRIALS], 1):
        gain = each.best_matches(each.by_sam) - each.best_matches(each.regions)
        gains += gain.clip(0).tolist()
        if 2 * tried >= SAM_TRIALS and len(gains) >= SURE_FROM and np.mean(gains) < SAM_GAIN / 2:
            break
    return sum(gains) > SAM_GAIN * len(gains)
