"""Fits the two models that serve packed requests, to a COCO file's train2017 split.

python -m maskwright.evaluation.annotations.training DATA CACHE
"""

from collections.abc import Iterator, Sequence
from pathlib import Path
from shutil import rmtree

import numpy as np
import typer

from ...common.masks.distortions import deform, rough_outline
from ...common.masks.geometry import Box, Mask
from ...common.masks.overlap import jaccard
from ...common.masks.patch import MaskPatch
from ...common.messages.segmentation import MaskRequest
from ...common.progress import progress
from ...local.candidate_cache import CandidateCache
from ...predictor import correction
from ...predictor.learned.model import load_learned_model, rate
from ...predictor.training.correction import Example, fit_corrections
from ...segmenter.packed import box_filler
from ...segmenter.packed import training as filler_training
from .label_errors import DAMAGES, Damage
from .photos import Label, Photo, load_photos

SPLIT = "train2017"
LOOSE_SHARE, DAMAGED_SHARE = 0.25, 0.4
TRAINING_DAMAGES: list[Damage] = [
    *DAMAGES.values(),
    lambda mask, rng: deform(mask, rng.uniform(0.3, 0.95), rng),
    lambda mask, rng: rough_outline(mask, rng.uniform(0, 0.1), rng),
]


def train(data: Path, cache: Path) -> None:
    """Write over the models in the package. CACHE keeps the encodings, which take 4 GB."""
    photos, candidates = load_photos(data, SPLIT), CandidateCache(cache)
    (cache / "embeddings").mkdir(parents=True, exist_ok=True)
    candidates.keep_embeddings()
    fillings: list[filler_training.Example] = []
    for photo in progress(photos, "Answering boxes"):
        labels = photo.labels()
        masks, boxes = [label.mask for label in labels], training_boxes(photo, labels)
        fillings += filler_training.examples_from(photo.picture(), masks, boxes)
    filler_training.fit_filler(fillings, box_filler.SHIPPED_MODEL)

    rmtree(cache / "packed", ignore_errors=True)  # made with the old filler
    examples = [e for photo in progress(photos, "Rating") for e in rated(photo, candidates)]
    fit_corrections(examples).save(correction.SHIPPED_MODEL)


def training_boxes(photo: Photo, labels: Sequence[Label]) -> list[list[Box]]:
    """Each object's box, of which some are loose. Some have the other sort of box after it."""
    rng, boxes = photo.generator("boxes"), []
    for label in labels:
        loose, draw = _loosened(label.box, rng), rng.random()
        own = [loose, label.box] if draw < LOOSE_SHARE else [label.box, loose]
        boxes.append(own if draw < 2 * LOOSE_SHARE else own[:1])
    return boxes


def rated(photo: Photo, cache: CandidateCache) -> Iterator[Example]:
    """Each object's box is given a mask, and its own mask, perhaps damaged, is scored."""
    picture, labels, rng = photo.picture(), photo.labels(), photo.generator("damage")
    boxes = [MaskRequest(box=own[0]) for own in training_boxes(photo, labels)]
    masks = [MaskPatch.of(_perhaps_damaged(label.mask, rng)) for label in labels]
    for requests in (boxes, [MaskRequest(kind="score", mask=m, primary=False) for m in masks]):
        for label, found in zip(labels, cache.find_for_each(picture, requests), strict=True):
            if "signs" in found.evidence:
                ranking = rate(found, load_learned_model())
                truth = jaccard(ranking.best.mask.render(), label.mask)
                features = correction.features_of(found, ranking)
                yield Example(found.request.kind, photo.name, features, truth)


def _loosened(box: Box, rng: np.random.Generator) -> Box:
    """As a person in a hurry or a detector gives it: more often too large than too small."""
    x, y, width, height = box
    left, top, right, bottom = (rng.normal(0.03, 0.045, 4) * np.tile(box[2:], 2)).tolist()
    return x - left, y - top, width + left + right, height + top + bottom


def _perhaps_damaged(mask: Mask, rng: np.random.Generator) -> Mask:
    if rng.random() >= DAMAGED_SHARE:
        return mask
    return TRAINING_DAMAGES[rng.integers(len(TRAINING_DAMAGES))](mask, rng)


if __name__ == "__main__":
    typer.run(train)
