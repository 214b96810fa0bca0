"""Fits a finder to examples: first its maps, and then, on maps that never saw them, its rater."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import islice

import numpy as np
from numpy.random import Generator

from ...common.arrays import Flags, Indices, Singles
from ...common.errors import InvalidInput
from ...common.imaging.picture import Picture, Pixels
from ...common.masks.geometry import Mask
from ...common.masks.matching import overlapping
from ...common.masks.rle import Crop
from ...common.messages.objects import Example, Wanted
from ..networks.sam import SIDE, load_network
from . import adapter
from .adapter import CELLS, FOLDS, Adapter, Samples, Seen, see, to_cells
from .candidates import Candidates, propose
from .canvas import Canvas, Tile, canvas_for, window
from .categories import FEATURES, PLAIN, appearances, coarse_features, fit_classifier
from .examples import (
    Drawn,
    ExampleTile,
    check_shapes,
    choose_tiles,
    object_size,
    well_within,
    worth_opening,
)
from .learned import Known, LearnedFinder
from .look import LOOK_LENGTH, look_of
from .maps import INSIDE, MAPS, STRIDE, true_maps
from .rater import Judged, fit_rater
from .regions import as_chances

SAMPLES = 24_000  # cells, over all the tiles
SAM_TRIALS, SAM_GAIN = 4, 0.04  # tiles; and the mean Jaccard index that it must add on them
OWN_OUTLINE = 0.5  # how much a finder's own outline counts, if a person merely kept it


@dataclass(frozen=True)
class Shown:
    """An example's tile, drawn and encoded."""

    pixels: Pixels
    seen: Seen
    objects: list[Drawn]
    removed: list[Drawn]
    complete: Mask
    folds: Indices  # of each cell


def learn_finder(
    wanted: Wanted, examples: Sequence[Example], picture_of: Callable[[str], Picture]
) -> LearnedFinder:
    _check_categories(wanted, examples)
    picture_of, rng = lru_cache(1)(picture_of), np.random.default_rng(0)
    examples, known, canvases = _opened(worth_opening(examples), picture_of)
    tiles, further = choose_tiles(examples, canvases, known.looks)
    images = list(dict.fromkeys(tile.example.image for tile in tiles))
    with_objects = [i for i in images if any(e.image == i and e.objects for e in examples)]
    images = with_objects + [image for image in images if image not in with_objects]

    shown, rows, categories = [], [np.zeros((0, FEATURES + PLAIN), np.float32)], []
    for tile, pixels in _with_pixels([*tiles, *further], picture_of):
        objects, seen = tile.drawn(tile.example.objects), see(pixels)
        if wanted.categories[1:]:
            crops = [each.crop for each in objects]
            rows.append(appearances(crops, pixels, coarse_features(seen), tile.canvas.zoom))
            categories += [wanted.categories.index(each.marked.category) for each in objects]
        if any(tile is each for each in tiles):
            folds = np.full((CELLS, CELLS), images.index(tile.example.image) % FOLDS)
            folds = folds if len(with_objects) >= FOLDS - 1 else _quarters(objects, folds)
            removed = tile.drawn(tile.example.removed)
            shown.append(Shown(pixels, seen, objects, removed, tile.complete(), folds))

    fitted = _fit_maps(shown, rng)
    maps = [as_chances(fitted.maps(each.seen, each.folds)) for each in shown]
    asks_sam = _is_sam_better(shown, maps)
    judged = [
        _judged(each, _candidates(each, own, asks_sam))
        for each, own in zip(shown, maps, strict=True)
    ]
    areas = [np.count_nonzero(drawn.crop.mask) for each in shown for drawn in each.objects]
    # Parts of one image are more alike than two images, so folds within it flatter the finder.
    doubt = max(FOLDS - len(with_objects), 0) / FOLDS
    rater = fit_rater(judged, np.log(np.array(areas) / STRIDE**2) / 2, doubt)
    classifier = fit_classifier(np.vstack(rows), np.array(categories, int), len(wanted.categories))
    return LearnedFinder(wanted, known, fitted, rater, classifier, asks_sam)


def _check_categories(wanted: Wanted, examples: Sequence[Example]) -> None:
    if not (names := set(wanted.categories)):
        raise InvalidInput("Name at least one class of object to find.")
    for example in examples:
        if strays := {each.category for each in example.objects} - names:
            raise InvalidInput(
                f"{example.image} has an object of the class {min(strays)!r}, which is not among "
                "those that are wanted. Add the class, or remove the object."
            )


def _opened(
    examples: Sequence[Example], picture_of: Callable[[str], Picture]
) -> tuple[list[Example], Known, list[Canvas]]:
    checked, shapes, looks = [], [], np.zeros((len(examples), LOOK_LENGTH), np.float32)
    for example, look in zip(examples, looks, strict=True):
        picture = picture_of(example.image)
        checked.append(check_shapes(example, picture.shape))
        shapes.append(picture.shape)
        look[:] = look_of(picture)
    sizes = [object_size(each.objects) if each.objects else 0 for each in checked]
    known = Known(looks, np.array(sizes, np.float32))
    canvases = [
        canvas_for(shape, size or known.size_near(look))
        for shape, size, look in zip(shapes, sizes, looks, strict=True)
    ]
    return checked, known, canvases


def _with_pixels(
    tiles: Sequence[ExampleTile], picture_of: Callable[[str], Picture]
) -> Iterator[tuple[ExampleTile, Pixels]]:
    """An image at a time, so that only one is held."""
    draw = lru_cache(1)(lambda image, canvas: canvas.draw(picture_of(image)))
    for tile in sorted(tiles, key=lambda tile: tile.example.image):
        yield tile, draw(tile.example.image, tile.canvas)[window(tile.tile)].copy()


def _quarters(objects: Sequence[Drawn], first: Indices) -> Indices:
    """Folds for too few images to fill them: the quarters round the objects' middle."""
    middle = np.median([_centre(each.crop) for each in objects] or [(SIDE // 2, SIDE // 2)], axis=0)
    down, across = np.indices((CELLS, CELLS)) * SIDE / CELLS > middle[:, None, None]
    return np.asarray((first + 2 * down + across) % FOLDS)


def _fit_maps(shown: Sequence[Shown], rng: Generator) -> Adapter:
    has_background = any(each.complete.any() for each in shown)
    lessons = [(each, *_targets(each, has_background)) for each in shown]
    lessons = [lesson for lesson in lessons if lesson[2].any()]
    if not lessons:
        return adapter.no_adapter()
    shares = np.sqrt([weights.sum() for _, _, weights in lessons])
    counts = np.minimum(SAMPLES * shares / shares.sum(), CELLS**2 / 2).astype(int) + 20
    samples = [
        adapter.sample(each.seen, true, weights, each.folds, count, rng)
        for (each, true, weights), count in zip(lessons, counts, strict=True)
    ]
    return adapter.fit_adapter(Samples(*map(np.concatenate, zip(*samples, strict=True))), rng)


def _targets(shown: Shown, has_background: bool) -> tuple[Singles, Singles]:
    """What each cell's maps should be, and how much it counts."""
    crops = [each.crop for each in shown.objects]
    size = np.sqrt(np.median([int(crop.mask.sum()) for crop in crops] or [0]))
    trust = well_within(shown.complete, size or SIDE / 16).astype(np.float32)
    for crop, _ in shown.removed:
        trust[crop.window][crop.mask] = 1
    for crop, marked in shown.objects:
        trust[crop.window][crop.mask] = OWN_OUTLINE if marked.by_computer else marked.quality
    maps = true_maps(crops, (SIDE, SIDE))
    true, trust = to_cells(maps[..., :MAPS]), trust.reshape(CELLS, 4, CELLS, 4).min(axis=(1, 3))
    weights = to_cells(maps[..., MAPS]).mean(axis=2) * trust
    if not has_background:
        # Lone objects would teach that everything is one, so the head's background stands in.
        heads = as_chances(shown.seen.maps.reshape(CELLS, CELLS, 4, MAPS).copy())
        is_ground = (trust == 0) & (heads[..., INSIDE].max(axis=2) < 0.5)
        true[is_ground] = heads.reshape(true.shape)[is_ground]
        weights[is_ground] = 2 * weights.sum() / max(is_ground.sum(), 1)
    return true, weights


def _candidates(shown: Shown, maps: Singles, asks_sam: bool) -> Candidates:
    return propose(maps, [Tile(0, 0)] * asks_sam, lambda _: load_network().encode(shown.pixels))


def _is_sam_better(shown: Sequence[Shown], maps: Sequence[Singles]) -> bool:
    """Whether its masks add enough to the best that the objects could get."""
    gains: list[float] = []
    for each, own in islice(zip(shown, maps, strict=True), SAM_TRIALS):
        regions, best = _candidates(each, own, True).regions, np.zeros((2, len(each.objects)))
        crops = [region.enlarged() for region in regions]
        for place, other, index in overlapping(crops, [drawn.crop for drawn in each.objects]):
            by_sam = int(regions[place].sam_score > 0)
            best[by_sam, other] = max(best[by_sam, other], index * (index > 0.5))
        gains += (best.max(axis=0) - best[0]).tolist()
    return sum(gains) > SAM_GAIN * len(gains)


def _judged(shown: Shown, candidates: Candidates) -> Judged:
    crops = [region.enlarged() for region in candidates.regions]
    jaccards, exactness = np.zeros((2, len(crops)))
    for place, other, index in overlapping(crops, [each.crop for each in shown.objects]):
        if index > jaccards[place]:
            marked = shown.objects[other].marked
            jaccards[place], exactness[place] = index, marked.quality * (not marked.by_computer)
    rows, columns = np.array([_centre(crop) for crop in crops], int).reshape(-1, 2).T
    is_complete: Flags = shown.complete[rows, columns]
    is_known = is_complete | (jaccards > 0.25)
    for place, _, index in overlapping(crops, [each.crop for each in shown.removed]):
        is_known[place] |= index > 0.5
    count = sum(bool(shown.complete[_centre(each.crop)]) for each in shown.objects)
    folds = shown.folds[rows * CELLS // SIDE, columns * CELLS // SIDE]
    return Judged(candidates, jaccards, is_known, exactness, is_complete, folds, count)


def _centre(crop: Crop) -> tuple[int, int]:
    """Of its box, as a row and a column."""
    return crop.top + len(crop.mask) // 2, crop.left + crop.mask.shape[1] // 2
