"""Finding every object, beside transformers' `mask-generation`, which takes minutes an image.

The peer is shown no examples, and finds whatever stands out.
"""

import os
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from maskwright.common.masks.patch import MaskPatch
from maskwright.common.messages.objects import MarkedObject
from maskwright.common.settings import Settings
from maskwright.evaluation.finding.panoptic import score, tally

from ..harness import Row, run_peer
from ..inputs import labelled_set, some, title
from .finding import SETS, search, taught

IMAGES = int(os.environ.get("IMAGES") or 1)  # of each set


def run() -> Iterator[Row]:
    for name in SETS:
        with labelled_set(name) as labelled, TemporaryDirectory() as out:
            finder, images = taught(labelled), some(labelled.part("reported").images, IMAGES)
            search(finder, images[:1])
            seconds, quality = search(finder, images)
            paths = [each.path for each in images]
            theirs = run_peer("mask_generation.py", Settings().sam_model, out, *paths)
            tallies = [
                tally(_objects(Path(out, f"{number}.npz"), labelled.categories[0]), each.objects)
                for number, each in enumerate(images)
            ]
        scores = score(tallies)
        yield Row(
            f"Finding every object in an image of {title(name)}",
            seconds / IMAGES,
            "transformers' `mask-generation`",
            np.mean(theirs),
            f"PQ {quality:.2f} / {scores.pq.value:.2f}; objects {scores.objects}, images {IMAGES}",
        )


def _objects(path: Path, category: str) -> list[MarkedObject]:
    with np.load(path) as masks:
        return [MarkedObject(category=category, mask=MaskPatch.of(m)) for m in masks.values()]
