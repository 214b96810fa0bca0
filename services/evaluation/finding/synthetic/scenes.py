"""Square scenes with every object labelled: made up, or cut from labelled photos."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import cv2
import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray
from scipy import ndimage

from ....common.imaging.picture import Picture, Pixels
from ....common.masks.rle import Crop
from ....segmenter.finder.look import stretched
from ....segmenter.networks.sam import SIDE
from ..sets import LabelledImage
from .layouts import lay_out, log_uniform
from .painting import Painter, captioned, clear, flat, glowing, photographed, solid

LEAST_AREA = 10  # pixels of an object that must show


class Scene(NamedTuple):
    pixels: Pixels
    labels: NDArray[np.int32]

    def objects(self) -> list[Crop]:
        crops = (
            Crop(self.labels[window] == number, window[1].start, window[0].start)
            for number, window in enumerate(ndimage.find_objects(self.labels), 1)
            if window
        )
        return [crop for crop in crops if crop.mask.sum() >= LEAST_AREA]


def made_up(
    rng: Generator, side: int, radii: tuple[float, float], photos: Sequence[Pixels]
) -> Scene:
    """Its objects' typical radius is drawn from the range `radii`."""
    radius = log_uniform(rng, *radii)
    painters: list[Painter] = [glowing, clear, solid]
    painter = painters[rng.choice(3, p=[0.3, 0.27, 0.43] if radius < 30 else [0.12, 0.13, 0.75])]
    layout = lay_out(rng, side, radius, rng.random() < (0.15 if painter is solid else 0.9))
    image, labels = painter(rng, layout, radius, photos), layout.labels
    if painter is solid and rng.random() < 0.5:
        image, hidden = captioned(rng, image)
        labels = np.where(hidden, 0, labels)
    pixels = photographed(rng, image)
    return Scene(stretched(pixels, Picture(pixels)), labels)


def colonies(rng: Generator, side: int) -> Scene:
    """Flat cells, pressed together."""
    radius = log_uniform(rng, 8, 28)
    layout = lay_out(rng, side, radius, is_soft=True, is_crowded=True)
    pixels = photographed(rng, flat(rng, layout, radius, ()), most_noise=0.02)
    return Scene(stretched(pixels, Picture(pixels)), layout.labels)


def four_of(make: Callable[[int], Scene]) -> Scene:
    """Four scenes of small objects for the price of one encoding."""
    half = SIDE // 2
    whole = Scene(np.zeros((SIDE, SIDE, 3), np.uint8), np.zeros((SIDE, SIDE), np.int32))
    for top, left in np.ndindex(2, 2):
        part = make(half)
        window = slice(top * half, (top + 1) * half), slice(left * half, (left + 1) * half)
        whole.pixels[window] = part.pixels
        whole.labels[window] = (part.labels + whole.labels.max()) * (part.labels > 0)
    return whole


def from_photo(photo: LabelledImage) -> Scene:
    picture, labels = photo.picture(), np.zeros((SIDE, SIDE), np.int32)
    masks = [each.mask.render((SIDE, SIDE)) for each in photo.objects]
    for number, mask in enumerate(sorted(masks, key=lambda mask: -mask.sum()), 1):
        labels[mask] = number
    return Scene(cv2.resize(stretched(picture.working, picture), (SIDE, SIDE)), labels)
