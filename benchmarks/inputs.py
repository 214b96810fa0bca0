"""Labelled images to time: the sets in the folder DATA if it is given, and else generated ones."""

import json
import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import cv2
import numpy as np
from skimage import data as bundled

from maskwright.common.masks import rle
from maskwright.evaluation.finding.sets import FILE, LabelledImage, LabelledSet, load_set
from maskwright.segmenter.networks.dino import load_dino
from maskwright.segmenter.networks.sam import load_network

DATA = os.environ.get("DATA")
SHAPE = (480, 640)

# The number of objects in each image, in turn, and the range of their radii.
_GENERATED = {
    "coco": ([1, 1, 3, 6, 9, 30], (8, 110)),
    "nuclei": ([20, 30, 40], (9, 14)),
    "particles": ([15, 25, 35], (14, 30)),
}
_IMAGES = 48


@contextmanager
def labelled_set(name: str) -> Iterator[LabelledSet]:
    if DATA:
        yield load_set(Path(DATA), name)
        return
    with TemporaryDirectory() as folder:
        _generate(Path(folder, name))
        yield load_set(Path(folder), name)


def title(name: str) -> str:
    return name if DATA else f"generated {name}"


def some(images: Sequence[LabelledImage], count: int) -> list[LabelledImage]:
    """The same random ones in every run."""
    return [images[place] for place in np.random.default_rng(0).permutation(len(images))[:count]]


def forget_encodings() -> None:
    load_network().encoder.forget()
    load_dino().forget()


def _generate(folder: Path) -> None:
    (counts, radii), rng = _GENERATED[folder.name], np.random.default_rng(0)
    (folder / "images").mkdir(parents=True)
    images, annotations = [], []
    for number in range(_IMAGES):
        count = counts[number % len(counts)]
        pixels, labels = _scene(rng, count, radii, in_colour=folder.name == "coco")
        cv2.imwrite(str(folder / "images" / f"{number}.jpg"), pixels)
        split = "val" if 2 * number >= _IMAGES else "train"
        images.append({"id": number, "file_name": f"{number}.jpg", "split": split})
        for label in np.unique(labels)[1:]:
            runs = rle.encode(labels == label)
            shape = {"segmentation": runs, "bbox": rle.area_and_box(runs)[1]}
            annotations.append(
                {"id": len(annotations), "image_id": number, "category_id": 1} | shape
            )
    categories = [{"id": 1, "name": "object"}]
    document = {"images": images, "annotations": annotations, "categories": categories}
    (folder / FILE).write_text(json.dumps(document))


def _scene(
    rng: np.random.Generator, count: int, radii: tuple[int, int], in_colour: bool
) -> tuple[np.ndarray, np.ndarray]:
    """Ellipses, which may cover each other: coloured on gravel, or else grey on black."""
    ground = cv2.resize(bundled.gravel(), SHAPE[::-1])[..., None] * (0.5 if in_colour else 0.1)
    labels, size = np.zeros(SHAPE, np.uint8), np.array(SHAPE[::-1])
    sizes = np.exp(rng.uniform(*np.log(radii), count)) if count > 1 else radii[1:]
    for label, radius in enumerate(sorted(sizes, reverse=True), 1):
        middle, axes = rng.uniform(radius, size - radius), radius * rng.uniform((2, 1.3), 2)
        cv2.ellipse(labels, (middle.tolist(), axes.tolist(), rng.uniform(0, 180)), label, -1)
    colours = rng.uniform(*((0, 255) if in_colour else (90, 200)), (count + 1, 1 + 2 * in_colour))
    pixels = np.where(labels[..., None] > 0, colours[labels], ground) + np.zeros(3)
    noise = rng.normal(0, 6, (*SHAPE, 1))
    return (cv2.GaussianBlur(pixels, (0, 0), 0.8) + noise).clip(0, 255).astype(np.uint8), labels
