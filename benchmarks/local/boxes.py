"""A photo's boxes to rated masks beside stock SAM 2.1, and scoring beside segmenting."""

from collections.abc import Iterator

import cv2
import numpy as np

import maskwright
from maskwright.common.formats.datasets.model import Item
from maskwright.common.masks.overlap import jaccard
from maskwright.common.masks.patch import extent
from maskwright.evaluation.finding.sets import LabelledImage
from maskwright.local.ratings import ImageJob, Recipe

from ..harness import Row, timed
from ..inputs import forget_encodings, labelled_set, some, title
from ..peers.stock_sam import StockSam

PHOTOS = 12
CROWDED_PHOTOS, ANNOTATIONS = 6, 30


def run() -> Iterator[Row]:
    with labelled_set("coco") as labelled:
        crowded = [each for each in labelled.images if len(each.records) >= ANNOTATIONS]
        crowded = some(
            [each for each in crowded if each.objects[ANNOTATIONS - 1 :]], CROWDED_PHOTOS
        )
        yield _scoring(crowded)
        yield from _boxes(some([i for i in labelled.part("reported").images if i.records], PHOTOS))


def _boxes(photos: list[LabelledImage]) -> Iterator[Row]:
    def ours(pixels, boxes):
        return [each.mask for each in maskwright.segment_many(pixels, boxes=boxes)]

    def measure(segment) -> tuple[float, float]:
        times, jaccards = [], []
        for photo in photos:
            forget_encodings()
            true = [each.mask for each in photo.objects]
            seconds, masks = timed(segment, photo.picture().pixels, list(map(extent, true)))
            times.append(seconds)
            jaccards += [jaccard(m, own.render()) for m, own in zip(masks, true, strict=True)]
        return np.mean(times), np.mean(jaccards)

    ours(photos[0].picture().pixels, [(0, 0, 400, 400), *[(9, 9, 20, 20), (9, 9, 99, 99)] * 3])
    seconds, quality = measure(ours)
    count = sum(len(photo.objects) for photo in photos)
    for side in (1024, 512):
        their_seconds, their_quality = measure(_stock(side))
        yield Row(
            f"A photo's boxes to rated masks, {title('coco')}",
            seconds,
            f"stock SAM 2.1 tiny at {side} px, boxes together",
            their_seconds,
            f"Jaccard {quality:.3f} / {their_quality:.3f}; {count} objects in {len(photos)} photos",
        )


def _stock(side: int):
    sam = StockSam(side)

    def segment(pixels, boxes):
        logits, _ = sam.decode(sam.encode(pixels), pixels.shape[:2], boxes)
        return [cv2.resize(each, pixels.shape[1::-1]) > 0 for each in logits]

    return segment


def _scoring(photos: list[LabelledImage]) -> Row:
    """What the two commands do with an image's file."""

    def seconds(photo: LabelledImage, items: list[Item]) -> float:
        forget_encodings()
        job = ImageJob(photo.path, items, Recipe(), primary=len(items) == 1)
        ranks = job.rank(list(range(len(items))))
        return timed(lambda: job.rate({n: rank for some in ranks for n, rank in some.items()}))[0]

    def both(photo: LabelledImage) -> tuple[float, float]:
        marked = photo.objects[:ANNOTATIONS]
        items = [Item("ok", each.mask, each.category, box=extent(each.mask)) for each in marked]
        return seconds(photo, items), seconds(photo, [Item()])

    both(photos[0])
    score, segment = np.array([both(photo) for photo in photos]).T
    ratios = score / segment
    return Row(
        f"`score` on a photo with {ANNOTATIONS} annotations, {title('coco')}",
        score.mean(),
        "one `segment` of it",
        segment.mean(),
        f"{score.sum() / segment.sum():.1f} times as long; "
        f"{ratios.min():.1f} to {ratios.max():.1f} over {len(photos)} photos",
    )
