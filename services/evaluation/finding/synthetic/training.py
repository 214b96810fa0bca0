"""Rebuilds the finder's shipped head, and then its rater."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import typer

from ....common.imaging.picture import Pixels
from ....segmenter.finder.head import SHIPPED_HEAD, inputs_of
from ....segmenter.finder.maps import true_maps
from ....segmenter.finder.rater import SHIPPED_RATER
from ....segmenter.networks.cache import keep_features
from ....segmenter.networks.sam import SIDE
from ..sets import LabelledImage, load_set
from .head_training import Arrays, train_head
from .rater_training import judge, train_rater
from .scenes import Scene, colonies, four_of, from_photo, made_up

MIXED, COLONIES = 600, 90  # scenes
RATER_EVERY = 13  # scenes, of which one is kept from the head for the rater
TEXTURES = 40  # photos
STEPS = 2400


def train(data: Path, cache: Path) -> None:
    keep_features(cache)
    photos = [p for p in load_set(data, "coco").part("tuning").images if p.objects and not p.crowds]
    textures = [photo.picture().pixels for photo in photos[:TEXTURES]]
    scenes = [scene(number, photos, textures) for number in range(MIXED + COLONIES)]
    encoded = [encode(each) for number, each in enumerate(scenes) if number % RATER_EVERY]
    head = train_head(encoded, STEPS, lambda step, loss: print(f"Step {step}: {loss:.3f}"))
    np.savez_compressed(SHIPPED_HEAD, allow_pickle=False, **head)
    judged = (judge(scenes[n], asks_sam=n % 10 > 6) for n in range(0, len(scenes), RATER_EVERY))
    np.savez(SHIPPED_RATER, allow_pickle=False, **train_rater(judged))


def scene(number: int, photos: Sequence[LabelledImage], textures: Sequence[Pixels]) -> Scene:
    """Of every ten mixed scenes, six hold small objects, three large ones, and one is a photo."""
    rng = np.random.default_rng(number)
    if number >= MIXED:
        return four_of(lambda side: colonies(rng, side))
    if number % 10 < 6:
        return four_of(lambda side: made_up(rng, side, (5.5, 28), textures))
    if number % 10 < 9:
        return made_up(rng, SIDE, (18, 130), textures)
    return from_photo(photos[number // 10 % len(photos)])


def encode(scene: Scene) -> Arrays:
    arrays = inputs_of(scene.pixels)._asdict() | {"maps": true_maps(scene.objects(), (SIDE, SIDE))}
    return {name: array.astype(np.float16) for name, array in arrays.items()}


if __name__ == "__main__":
    typer.run(train)
