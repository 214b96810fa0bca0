"""Plants the errors that real annotation files have. Each leaves the rest of its record alone."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace

import cv2
import numpy as np

from ...common.masks.distortions import deform
from ...common.masks.geometry import Mask, bounding_box
from .photos import Label, Photo

Damage = Callable[[Mask, np.random.Generator], Mask]

SHARE = 0.2  # of the annotations, duplicates included
SHIFTS = 0.15, 0.4  # as shares of the object's width and height
DUPLICATE_OVERLAPS = 0.8, 1.0  # as between two people's masks of one object
ANOTHER, WRONG_CLASS, DUPLICATE = "another object's mask", "wrong class", "duplicate"


def shifted(mask: Mask, rng: np.random.Generator) -> Mask:
    angle, (_, _, width, height) = rng.uniform(0, 2 * np.pi), bounding_box(mask)
    step = rng.uniform(*SHIFTS) * np.array([width * np.cos(angle), height * np.sin(angle)])
    motion = np.c_[np.eye(2), np.sign(step) * np.ceil(np.abs(step))]
    return np.asarray(cv2.warpAffine(mask.astype(np.uint8), motion, mask.shape[::-1]), bool)


def filled(mask: Mask, rng: np.random.Generator) -> Mask:
    x, y, width, height = bounding_box(mask)
    box = np.zeros_like(mask)
    box[y : y + height, x : x + width] = True
    return box


def halved(mask: Mask, rng: np.random.Generator) -> Mask:
    """Without what lies in the upper, lower, left or right half of its box."""
    x, y, width, height = bounding_box(mask)
    row, column, rest = y + height // 2, x + width // 2, mask.copy()
    rest[(np.s_[:row], np.s_[row:], np.s_[:, :column], np.s_[:, column:])[rng.integers(4)]] = False
    return rest


DAMAGES: dict[str, Damage] = {"shifted": shifted, "filled box": filled, "half missing": halved}
KINDS = (*DAMAGES, ANOTHER, WRONG_CLASS, DUPLICATE)


def choose_errors(counts: Sequence[int], rng: np.random.Generator) -> list[dict[int, str]]:
    """For photos with these numbers of labels, which labels get which kind, in equal parts."""
    free = [(photo, place) for photo, count in enumerate(counts) for place in range(count)]
    free = [free[index] for index in rng.permutation(len(free))]
    each = round(SHARE * len(free) / (len(KINDS) - SHARE))
    errors: list[dict[int, str]] = [{} for _ in counts]
    for kind in KINDS:
        victims = [
            (photo, place)
            for photo, place in free
            if place not in errors[photo] and (kind != ANOTHER or counts[photo] > 1)
        ]
        for photo, place in victims[:each]:
            errors[photo][place] = kind
    return errors


def plant(
    photo: Photo, errors: Mapping[int, str], categories: Sequence[str], seed: int
) -> list[Label]:
    """The photo's labels with the errors in them, shuffled. A wrong class is any other."""
    labels, rng = photo.labels(), photo.generator("errors", seed)
    planted = list(labels)
    for place, kind in sorted(errors.items()):
        label = labels[place]
        if kind == DUPLICATE:
            mask = deform(label.mask, rng.uniform(*DUPLICATE_OVERLAPS), rng)
            planted.append(replace(label, mask=mask, box=bounding_box(mask), error=kind))
        elif kind == ANOTHER:
            other = labels[(place + rng.integers(1, len(labels))) % len(labels)]
            planted[place] = replace(label, mask=other.mask, error=kind)
        elif kind != WRONG_CLASS:
            planted[place] = replace(label, mask=DAMAGES[kind](label.mask, rng), error=kind)
        elif others := [name for name in categories if name != label.category]:
            planted[place] = replace(label, category=str(rng.choice(others)), error=kind)
    return [planted[place] for place in rng.permutation(len(planted))]
