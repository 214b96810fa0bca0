"""Pictures of discs, their annotation files, and a quick finder that goes by colour."""

import json
from collections import Counter

import cv2
import numpy as np

from maskwright.common.masks import rle
from maskwright.common.masks.geometry import bounding_box
from maskwright.common.masks.patch import MaskPatch
from maskwright.common.messages.objects import Found, FoundObject, Wanted
from maskwright.common.messages.segmentation import Candidate
from maskwright.common.values import Value
from maskwright.segmenter import finding
from tests.support.pictures import save

SHAPE = 96, 160
COLOURS = {"red": (220, 40, 40), "blue": (40, 80, 220)}


def discs(seed, count=4):
    """(category, mask) pairs. Every second disc is blue."""
    rng, (rows, columns) = np.random.default_rng(seed), np.indices(SHAPE)
    return [
        (list(COLOURS)[n % 2], np.hypot(rows - rng.integers(20, 76), columns - 20 - 40 * n) < 13)
        for n in range(count)
    ]


def picture(objects, background=200):
    pixels = np.full((*SHAPE, 3), background, np.uint8)
    for category, mask in objects:
        pixels[mask] = COLOURS[category]
    return pixels


def write_photos(folder, names="abcd"):
    truth = {f"{name}.png": discs(seed) for seed, name in enumerate(names)}
    for name, objects in truth.items():
        save(folder / name, picture(objects))
    return truth


def write_examples(path, truth, as_boxes=False, categories=tuple(COLOURS)):
    images, annotations = [], []
    for number, (name, objects) in enumerate(truth.items(), 7):
        images.append({"id": number, "file_name": name, "height": SHAPE[0], "width": SHAPE[1]})
        annotations += [
            {"id": 100 * number + n, "image_id": number, "note": "mine", "bbox": bounding_box(mask)}
            | {"category_id": 5 + categories.index(category)}
            | ({} if as_boxes else {"segmentation": rle.encode(mask)})
            for n, (category, mask) in enumerate(objects)
            if category in categories
        ]
    listed = [{"id": 5 + n, "name": name} for n, name in enumerate(categories)]
    path.write_text(
        json.dumps({"images": images, "annotations": annotations, "categories": listed})
    )
    return json.loads(path.read_text())


class ColourFinder(Value):
    """It is sure of red discs, doubts blue ones, and knows only light backgrounds."""

    wanted: Wanted

    def find(self, picture):
        objects = []
        for category in self.wanted.categories:
            inside = (picture.pixels == COLOURS[category]).all(axis=2)
            count, labels = cv2.connectedComponents(inside.view(np.uint8))
            for number in range(1, count):
                mask = MaskPatch.of(labels == number)
                best = Candidate(mask=mask, origin="finder", quality=0.8, low=0.6, high=0.9)
                real = 0.9 if category == "red" else 0.4
                objects.append(FoundObject(category=category, real=real, ranked=[best]))
        return Found(objects=objects, missed=0.5, unfamiliarity=float(picture.pixels[0, 0, 0] < 99))

    def to_bytes(self):
        return self.model_dump_json().encode()


def find_by_colour(monkeypatch):
    """Put it in the real finder's place. Returns the examples of each lesson, and a count."""
    lessons, calls, find = [], Counter(), ColourFinder.find

    def learn(wanted, examples, picture_of):
        assert all(picture_of(example.image).shape == SHAPE for example in examples)
        lessons.append(examples)
        return ColourFinder(wanted=wanted)

    monkeypatch.setattr(finding, "learn", learn)
    monkeypatch.setattr(finding, "load_finder", ColourFinder.model_validate_json)
    monkeypatch.setattr(finding, "look_of", lambda picture: np.float32(picture.pixels[0, 0]))
    monkeypatch.setattr(ColourFinder, "find", lambda *given: calls.update(["find"]) or find(*given))
    return lessons, calls
