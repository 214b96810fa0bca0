"""The requests that the learned predictor is trained on, made up from labelled images."""

import math
import zlib
from collections.abc import Iterator
from dataclasses import dataclass, replace
from enum import IntEnum
from typing import Any, Literal

import cv2
import numpy as np
from numpy.typing import NDArray

from ...common.formats.labelled import Reference, Sample
from ...common.imaging.crops import filled_box
from ...common.imaging.picture import Picture
from ...common.masks.distortions import SLIP, deform, rough_box, rough_outline
from ...common.masks.geometry import Mask, bounding_box
from ...common.masks.patch import MaskPatch
from ...common.messages.segmentation import CandidateSet, MaskRequest
from ..learned.features import SCORE
from .lens import through_a_lens

Framing = Literal["whole", "off-centre", "lens"]

OFF_CENTRE_SHARE, LENS_SHARE = 0.4, 0.25  # of the pictures, which are searched a second time so
EXPERT, CROWD, CARELESS = SLIP["expert"], SLIP["crowd"], SLIP["careless"]


class Draw(IntEnum):
    """Each use of chance has its own stream, so that no scored damage was ever trained on."""

    REQUESTS = 0
    OBJECTS = 1
    VICTIMS = 2
    DAMAGE = 3
    MACHINE = 4
    BLUNDERS = 5
    CROP = 6
    LENS = 7
    OFF_CENTRE = 8


@dataclass(frozen=True, eq=False)
class TrainingRequest:
    picture: Picture
    reference: Reference
    request: MaskRequest
    task: Literal["box", "outline"] | None = None  # if the request carries an expert's answer
    framing: Framing = "whole"


def training_requests(sample: Sample, primary: bool) -> Iterator[TrainingRequest]:
    """A seeded mix of requests about one object, which is or is not its image's primary one."""
    picture, reference = sample.picture(), sample.reference()
    truth, rng = reference.mask, generator_for(sample, Draw.REQUESTS)
    if not truth.any():
        return

    def box(slip: float) -> MaskRequest:
        return MaskRequest(
            kind="refine", tool="sam", box=rough_box(truth, slip, rng), primary=False
        )

    def outline(slip: float) -> MaskRequest:
        mask = MaskPatch.of(rough_outline(truth, slip, rng))
        return MaskRequest(kind="refine", tool="sam", mask=mask, primary=False)

    def score(truth: Mask, primary: bool) -> MaskRequest:
        return MaskRequest(kind="score", mask=MaskPatch.of(flawed(truth, rng)), primary=primary)

    def amateur() -> float:
        return CARELESS if rng.random() < 0.15 else CROWD

    yield TrainingRequest(picture, reference, box(EXPERT), "box")
    yield TrainingRequest(picture, reference, outline(EXPERT), "outline")
    yield TrainingRequest(picture, reference, score(truth, primary=False))
    if rng.random() < 0.5:
        y, x = rng.choice(np.argwhere(truth)) + 0.5
        yield TrainingRequest(picture, reference, MaskRequest(point=(x, y), primary=False))
    if primary:
        yield TrainingRequest(picture, reference, box(amateur()))
        yield TrainingRequest(picture, reference, outline(amateur()))
        for search in searches(sample, picture, reference):
            yield search
            yield replace(search, request=score(search.reference.mask, primary=True))


def searches(sample: Sample, picture: Picture, reference: Reference) -> Iterator[TrainingRequest]:
    """The picture as it is, and now and then framed in another way."""
    if not reference.mask.any():
        return
    yield TrainingRequest(picture, reference, MaskRequest())
    if sample.is_crop:  # only its place in the middle says which object is meant
        return
    if (rng := generator_for(sample, Draw.OFF_CENTRE)).random() < OFF_CENTRE_SHARE:
        yield TrainingRequest(
            *off_centre(picture, reference, rng), MaskRequest(), framing="off-centre"
        )
    rng = generator_for(sample, Draw.LENS)
    if rng.random() < LENS_SHARE and (seen := through_a_lens(picture, reference, rng)):
        yield TrainingRequest(*seen, MaskRequest(), framing="lens")


def blunders(sample: Sample, primary: bool) -> Iterator[TrainingRequest]:
    """Now and then, a mask from a tool that failed outright."""
    rng = generator_for(sample, Draw.BLUNDERS)
    if rng.random() > 0.3 or not (reference := sample.reference()).mask.any():
        return
    picture, truth = sample.picture(), reference.mask
    boxed = filled_box(bounding_box(truth), picture.shape).render()
    mask = [np.ones_like(truth), ~truth, boxed][rng.integers(3)]
    request = MaskRequest(
        kind="score", mask=MaskPatch.of(mask), primary=primary and rng.random() < 0.6
    )
    yield TrainingRequest(picture, reference, request)


def score_machine_mask(
    trial: TrainingRequest,
    found: CandidateSet,
    qualities: NDArray[np.float32],
    rng: np.random.Generator,
) -> TrainingRequest:
    """Score one of a request's candidates as if another tool had made it.

    Where the primary object is wanted, it is often a clean mask of some other object.
    """
    primary, scores = trial.request.seeks_primary, found.evidence["measures"][:, SCORE]
    if primary and rng.random() < 0.45 and qualities.min() < 0.1:
        chosen = np.argmax(scores * (qualities < 0.1))
    else:
        chosen = rng.integers(min(len(qualities), 6) if rng.random() < 0.7 else len(qualities))
    request = MaskRequest(
        kind="score", mask=MaskPatch.of(found.masks[chosen].render()), primary=primary
    )
    return replace(trial, request=request, task=None)


def generator_for(sample: Sample, draw: Draw) -> np.random.Generator:
    return np.random.default_rng([zlib.crc32(f"{sample.set}/{sample.id}".encode()), draw])


def off_centre(
    picture: Picture, reference: Reference, rng: np.random.Generator
) -> tuple[Picture, Reference]:
    """Mirror the picture, and cut most of the margin from one side of the object on each axis."""
    x, y, width, height = bounding_box(reference.mask)
    window = []
    for start, stop, limit in ((y, y + height, picture.shape[0]), (x, x + width, picture.shape[1])):
        before, after = rng.permutation([rng.uniform(0.05, 0.5), rng.uniform(0.8, 1)])
        window.append(slice(int(start * (1 - before)), math.ceil(stop + after * (limit - stop))))

    def cut(layer: NDArray[Any]) -> NDArray[Any]:
        return np.ascontiguousarray(layer[window[0], window[1]][:, ::-1])

    return Picture(cut(picture.pixels)), Reference(cut(reference.mask), cut(reference.known))


def flawed(truth: Mask, rng: np.random.Generator) -> Mask:
    """A mask as some other person or tool might make it: often right, sometimes far out."""
    flaws = [_exact, _warped, _shifted, _swollen, _cut, _leaked, _cornered]
    mask = flaws[rng.choice(len(flaws), p=[0.26, 0.34, 0.09, 0.11, 0.07, 0.08, 0.05])](truth, rng)
    return mask if mask.any() else truth


def _exact(truth: Mask, rng: np.random.Generator) -> Mask:
    return truth


def _warped(truth: Mask, rng: np.random.Generator) -> Mask:
    return deform(truth, rng.beta(2.2, 1.1), rng)


def _shifted(truth: Mask, rng: np.random.Generator) -> Mask:
    offset = rng.normal(size=2) * bounding_box(truth)[2:] * rng.choice([0.04, 0.15, 0.6])
    moved = cv2.warpAffine(truth.astype(np.uint8), np.c_[np.eye(2), offset], truth.shape[::-1])
    return np.asarray(moved > 0)


def _swollen(truth: Mask, rng: np.random.Generator) -> Mask:
    """Grown or shrunk all round."""
    reach, grows = 1 + rng.exponential(0.07) * np.sqrt(truth.sum()), rng.random() < 0.5
    distances = cv2.distanceTransform((truth != grows).view(np.uint8), cv2.DIST_L2, 5)
    return np.asarray((distances > reach) != grows)


def _cut(truth: Mask, rng: np.random.Generator) -> Mask:
    rows, columns = np.ogrid[: truth.shape[0], : truth.shape[1]]
    along = rows * rng.normal() + columns * rng.normal()
    return np.asarray(truth & (along <= np.quantile(along[truth], rng.uniform(0.25, 0.95))))


def _leaked(truth: Mask, rng: np.random.Generator) -> Mask:
    return truth | _shifted(deform(truth, 0.4, rng), rng)


def _cornered(truth: Mask, rng: np.random.Generator) -> Mask:
    return rough_outline(truth, CROWD, rng)
