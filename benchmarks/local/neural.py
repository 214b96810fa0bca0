"""The automatic mask with its quality, beside stock SAM 2.1 on the very same views and prompts."""

from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from unittest.mock import patch

import cv2
import numpy as np
from skimage import data as bundled

import maskwright
from maskwright.common.masks.overlap import jaccard
from maskwright.segmenter.networks.sam import load_network

from ..harness import Row, peak_megabytes, timed
from ..inputs import forget_encodings, labelled_set, some, title

PHOTOS = 6


def run() -> Iterator[Row]:
    with labelled_set("coco") as labelled:
        lone = [each for each in labelled.part("reported").images if len(each.records) == 1]
        photos = [(i.picture().pixels, i.objects[0].mask.render()) for i in some(lone, PHOTOS)]
    views = [_views_and_prompts(pixels) for pixels, _ in photos]
    prompts = sum(count for own in views for _, calls in own for *_, count in calls)

    def measure(segment, inputs) -> tuple[float, float]:
        times, masks = zip(*(timed(segment, each) for each in inputs), strict=True)
        return np.mean(times), np.mean(list(map(jaccard, masks, (true for _, true in photos))))

    seconds, quality = measure(_ours, [pixels for pixels, _ in photos])
    for side in (512, 1024):
        their_seconds, their_quality = measure(_stock(side), views)
        yield Row(
            f"Automatic mask and quality, {title('coco')}",
            seconds,
            f"stock SAM 2.1 tiny at {side} px, our {prompts / len(photos):.0f} prompts",
            their_seconds,
            f"Jaccard {quality:.2f} / {their_quality:.2f}; {len(photos)} photos of one object",
        )
    with ProcessPoolExecutor(1, get_context("spawn")) as fresh:
        seconds, megabytes = fresh.submit(_large_photos).result()
    yield Row("Automatic mask and quality, 24 MP", seconds, note=f"peak memory {megabytes} MB")


def _ours(pixels: np.ndarray) -> np.ndarray:
    forget_encodings()
    return maskwright.segment(pixels).mask


def _views_and_prompts(pixels: np.ndarray) -> list[tuple[np.ndarray, list]]:
    """Each picture that we encode, with the boxes, points and count of each call to decode."""
    network, views = load_network(), []
    encode, decode = network.encode, network.decode

    def encoding(view, side):
        views.append((view, []))
        return encode(view, side)

    def decoding(embedding, boxes, points):
        views[-1][1].append((boxes, points, len(points if boxes is None else boxes)))
        return decode(embedding, boxes, points)

    with patch.multiple(network, encode=encoding, decode=decoding):
        _ours(pixels)
    return views


def _stock(side: int):
    """It rates nothing, so its mask is the one of the whole picture that it scores highest."""
    from ..peers.stock_sam import StockSam  # PyTorch must stay out of the measured process

    sam = StockSam(side)

    def answer(pixels, calls):
        embeddings, shape = sam.encode(pixels), pixels.shape[:2]
        answers = [sam.decode(embeddings, shape, *call[:2], several=True) for call in calls]
        logits, scores = map(np.concatenate, zip(*answers, strict=True))
        return cv2.resize(logits[scores.argmax()], shape[::-1]) > 0

    return lambda views: [answer(*view) for view in views][0]  # noqa: RUF015


def _large_photos() -> tuple[float, int]:
    photos = bundled.coffee(), bundled.rocket(), bundled.chelsea()
    times = [timed(_ours, cv2.resize(photo, (6000, 4000)))[0] for photo in photos]
    return np.mean(times[1:]), peak_megabytes()
