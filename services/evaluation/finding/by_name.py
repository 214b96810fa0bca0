"""Finding by name on COCO: with no people, and with some of its images as examples.

Run as a module, it fits the shipped rater to every second image of train2017.
"""

from collections.abc import Callable, Sequence
from functools import cache
from pathlib import Path

import numpy as np
import typer

from ...common.imaging.picture import Picture
from ...common.messages.objects import Example, Found, MarkedObject, Wanted
from ...common.settings import Settings
from ...segmenter.detector.proposals import propose
from ...segmenter.detector.rater import SHIPPED_MODEL
from ...segmenter.detector.training import fit_rater
from ...segmenter.finding import learn
from ...segmenter.networks.cache import keep_features
from ..report import mean_and_error, print_table, save_results
from .panoptic import MatchCounts, best_masks, match, score, tally
from .sets import LabelledImage, LabelledSet, load_set

PLAIN_STRENGTH = 0.46  # DETR's score of 0.9, the best plain threshold on train2017
DRAWS = 5
SMALL = 32**2  # COCO's own bound, in pixels

Truth = Callable[[LabelledImage], list[MarkedObject]]


def report(data: Path, out: Path, seed: int) -> None:
    coco = load_set(data, "coco").part("reported")
    wanted, picture_of = _wanted(coco), cache(coco.picture_of)
    finder = learn(wanted, [], picture_of)
    found = [finder.find(picture_of(image.name)) for image in coco.images]
    pairs = list(zip(found, coco.images, strict=True))
    scores = {
        "by name": score(tally(best_masks(f), image.objects, image.crowds) for f, image in pairs),
        "counting those in crowds as false": score(
            tally(best_masks(each), image.objects) for each, image in pairs
        ),
        "a plain threshold on the detector's score": score(
            tally(_thresholded(picture_of(image.name), wanted), image.objects, image.crowds)
            for image in coco.images
        ),
    }
    print_table(
        f"{wanted.detector} on {len(found)} images with {scores['by name'].objects} objects",
        ["", "PQ", "F1", "precision", "recall", "Jaccard"],
        ([name, *each[:5]] for name, each in scores.items()),
    )
    honesty = _honesty(pairs)
    print_table("What it states", ["", "stated", "true"], ([k, *v] for k, v in honesty.items()))
    gains = {
        f"{count} examples, {name}": _gain(coco, picture_of, truth, count, seed)
        for name, truth in (("as COCO", _all_objects), ("without small objects", _large_objects))
        for count in (5, 20, 60)
        if count < len(found)
    }
    print_table(
        f"With examples, scored on the other images (mean of {DRAWS} draws)",
        ["", "PQ before", "gain", "its error", "stated less true PQ"],
        ([name, *row] for name, row in gains.items()),
    )
    figures = {name: each._asdict() for name, each in scores.items()}
    save_results(out, "finding-names", {"scores": figures, "stated": honesty, "examples": gains})


def _wanted(coco: LabelledSet) -> Wanted:
    return Wanted(categories=coco.categories, detector=Settings().detector)


def _thresholded(picture: Picture, wanted: Wanted) -> list[MarkedObject]:
    proposals = propose(picture, wanted)
    boxes = proposals.boxes
    return [
        MarkedObject(category=wanted.categories[boxes.categories[row]], mask=outline.masks[0])
        for row, outline in enumerate(proposals.outlines)
        if boxes.strengths[row] >= PLAIN_STRENGTH
    ]


def _honesty(pairs: Sequence[tuple[Found, LabelledImage]]) -> dict[str, tuple[float, float]]:
    """Images with a crowd region are left out, since their true counts are not known."""
    pairs = [(found, image) for found, image in pairs if not image.crowds]
    rows = []
    for found, image in pairs:
        matches = match(best_masks(found), image.objects)
        for place, each in enumerate(found.objects):
            best = each.ranked[0]
            rows.append(
                (each.real, best.quality, best.low, best.high, matches.get(place, (0, 0))[1])
            )
    real, quality, low, high, jaccard = np.array(rows).reshape(-1, 5).T
    is_real, missed = jaccard > 0, sum(found.missed for found, _ in pairs)
    true = sum(len(image.objects) for _, image in pairs)
    figures = {
        "PQ": (
            _stated_quality([found for found, _ in pairs]),
            2 * jaccard.sum() / (len(real) + true),
        ),
        "share that is real": (real.mean(), is_real.mean()),
        "the same, where stated under 0.8": (real[real < 0.8].mean(), is_real[real < 0.8].mean()),
        "missed an image": (missed / len(pairs), (true - is_real.sum()) / len(pairs)),
        "Jaccard index of the real": (quality[is_real].mean(), jaccard[is_real].mean()),
        "share in their interval": (0.9, ((low <= jaccard) & (jaccard <= high))[is_real].mean()),
    }
    return {name: (float(stated), float(seen)) for name, (stated, seen) in figures.items()}


def _gain(
    coco: LabelledSet, picture_of: Callable[[str], Picture], truth: Truth, count: int, seed: int
) -> tuple[float, ...]:
    """PQ with no examples, what they add and its error over the draws, and how far it boasts."""
    wanted, rng = _wanted(coco), np.random.default_rng([seed, count])
    objects = {image.name: truth(image) for image in coco.images}

    def search(examples: list[Example], images: list[LabelledImage]) -> dict[str, Found]:
        finder = learn(wanted, examples, picture_of)
        return {image.name: finder.find(picture_of(image.name)) for image in images}

    def tallies(found: dict[str, Found]) -> dict[str, MatchCounts]:
        return {
            name: tally(best_masks(each), objects[name], coco.by_name[name].crowds)
            for name, each in found.items()
        }

    unaided, befores, gains, boasts = tallies(search([], coco.images)), [], [], []
    for _ in range(DRAWS):
        images = [coco.images[place] for place in rng.permutation(len(coco.images))]
        examples = [
            image.example().model_copy(update={"objects": objects[image.name]})
            for image in images[:count]
        ]
        found = search(examples, images[count:])
        aided = tallies(found)
        befores.append(score(unaided[name] for name in found).pq.value)
        gains.append(score(aided.values()).pq.value - befores[-1])
        counted = [name for name in found if not coco.by_name[name].crowds]
        true = score(aided[name] for name in counted).pq.value
        boasts.append(_stated_quality([found[name] for name in counted]) - true)
    return float(np.mean(befores)), *mean_and_error(gains), float(np.mean(boasts))


def _stated_quality(found: Sequence[Found]) -> float:
    above, below = np.sum([each.quality_terms for each in found], axis=0)
    return float(above / below)


def _all_objects(image: LabelledImage) -> list[MarkedObject]:
    return image.objects


def _large_objects(image: LabelledImage) -> list[MarkedObject]:
    """What a user would mark who wants something else than the detector was taught."""
    return [each for each in image.objects if each.mask.render_part()[0].sum() >= SMALL]


def train(data: Path, cache: Path) -> None:
    keep_features(cache)
    coco = load_set(data, "coco").part("tuning")
    images = sorted(coco.images, key=lambda image: image.name)[::2]
    labelled = [
        (propose(image.picture(), _wanted(coco)), image.example())
        for image in images
        if not image.crowds  # whose objects would pass for false ones
    ]
    SHIPPED_MODEL.write_text(fit_rater(labelled, coco.categories).model_dump_json(indent=1) + "\n")
    objects = sum(len(example.objects) for _, example in labelled)
    print(f"Fitted to {objects} objects in {len(labelled)} images.")


if __name__ == "__main__":
    typer.run(train)
