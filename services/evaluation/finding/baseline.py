"""The clicking baseline, in which a simulated person clicks every object with stock SAM.

Only a seeded sample of each image's objects is clicked. It stands for the rest of that image.
"""

import math
import zlib
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...common.choices import MATCH
from ...common.imaging.picture import Picture
from ...common.masks.patch import MaskPatch
from ...common.messages.clicks import Click, ClickRequest
from ...common.settings import Settings
from ...segmenter.clicks.masks import mask_from_clicks
from ...segmenter.networks.cache import feature_cache
from ..report import print_table, save_results
from ..simulation.clicking import Assist, click_object
from ..simulation.people import Skill
from .panoptic import Estimate, MatchCounts, ratio, score
from .sets import LabelledImage, load_set
from .stock_clicks import StockClicks

SETS = ("nuclei", "cells", "particles", "coco")
SKILLS: tuple[Skill, ...] = ("expert", "crowd")
CLICK_SECONDS, IMAGE_SECONDS = 3, 5


class ClickedImage(NamedTuple):
    """Estimates for all of an image's objects."""

    clicks: float
    tally: MatchCounts
    sampled: int

    @property
    def seconds(self) -> float:
        return IMAGE_SECONDS + CLICK_SECONDS * self.clicks


class Clicking(NamedTuple):
    seconds: float  # for all the images
    clicks: Estimate  # an object
    pq: Estimate
    sampled: int


def report(data: Path, out: Path, seed: int) -> None:
    results: dict[str, dict[str, Clicking]] = {}
    for name in SETS:
        rows = defaultdict(list)
        for image in load_set(data, name).part("reported").images:
            picture = image.picture()
            for skill in SKILLS:
                rows[f"{skill}, stock SAM"].append(stock_clicking(image, skill, seed))
                for label, knows in (("ours", False), ("ours, size known", True)):
                    rows[f"{skill}, {label}"].append(
                        own_clicking(image, picture, skill, seed, knows)
                    )
        results[name] = {label: summarise(images) for label, images in rows.items()}
        print_table(
            f"Simulated people clicking every object of {name}",
            ["", "seconds", "clicks an object", "PQ", "objects sampled"],
            ([label, round(row.seconds), *row[1:]] for label, row in results[name].items()),
        )
    figures = {name: {k: v._asdict() for k, v in rows.items()} for name, rows in results.items()}
    save_results(out, "finding-baseline", figures)


def stock_clicking(image: LabelledImage, skill: Skill, seed: int = 0) -> ClickedImage:
    """The baseline on one image. It is kept in the feature cache."""
    labels = zlib.crc32(repr(image.records).encode())
    key = f"clicking {Settings().sam_model} {zlib.crc32(image.path.read_bytes())} {labels} {seed}"
    if not image.objects:
        return _scaled(np.zeros((0, 2)), 0)
    if not (results := feature_cache().load(key)):
        stock = StockClicks(image.picture())  # the encoding is most of the cost, so all share it
        results = [_click_sample(image, stock, each, seed) for each in SKILLS]
        feature_cache().save(key, results)
    return _scaled(results[SKILLS.index(skill)], len(image.objects))


def own_clicking(
    image: LabelledImage, picture: Picture, skill: Skill, seed: int, knows_size: bool
) -> ClickedImage:
    """The same objects with our clicks. The size is that of the objects outside the sample."""
    sample = _sample(image, seed)
    others = (each.mask for place, each in enumerate(image.objects) if place not in sample)
    areas = [np.count_nonzero(mask.render_part()[0]) for mask in others]
    side = math.sqrt(np.median(areas)) if knows_size and areas else None

    def assist(clicks: list[Click]) -> MaskPatch:
        return mask_from_clicks(picture, ClickRequest(clicks=clicks, object_side=side))

    return _scaled(_click_sample(image, assist, skill, seed), len(image.objects))


def summarise(images: Iterable[ClickedImage]) -> Clicking:
    images = list(images)
    clicks, objects = np.array([(each.clicks, each.tally.true) for each in images]).T
    return Clicking(
        seconds=sum(each.seconds for each in images),
        clicks=ratio(clicks, objects),
        pq=score(each.tally for each in images).pq,
        sampled=sum(each.sampled for each in images),
    )


def _sample(image: LabelledImage, seed: int) -> list[int]:
    """About the root of their number, so that crowded images weigh more and cost little more."""
    count = len(image.objects)
    rng = np.random.default_rng([seed, zlib.crc32(image.name.encode())])
    return list(map(int, rng.permutation(count)[: math.ceil(math.sqrt(count)) + 1]))


def _click_sample(
    image: LabelledImage, assist: Assist, skill: Skill, seed: int
) -> NDArray[np.float64]:
    """Each sampled object's number of clicks and Jaccard index."""
    results = []
    for place in _sample(image, seed):
        rng = np.random.default_rng([seed, zlib.crc32(image.name.encode()), place])
        clicked = click_object(assist, image.objects[place].mask, skill, rng)
        results.append((len(clicked.clicks), clicked.jaccard))
    return np.reshape(results, (-1, 2)).astype(np.float64)


def _scaled(results: NDArray[np.float64], objects: int) -> ClickedImage:
    weight, matched = objects / max(len(results), 1), results[results[:, 1] > MATCH, 1]
    tally = MatchCounts(
        objects, objects, round(weight * len(matched)), float(weight * matched.sum())
    )
    return ClickedImage(float(weight * results[:, 0].sum()), tally, len(results))
