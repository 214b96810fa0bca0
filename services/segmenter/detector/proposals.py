"""What the detector and SAM make of a picture. No example changes it, so it is computed once."""

import hashlib
import threading
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from cachetools import LRUCache

from ... import __version__
from ...common.arrays import Floats, Singles
from ...common.imaging.picture import Picture
from ...common.masks.matching import overlapping
from ...common.masks.rle import Crop
from ...common.messages.objects import Wanted
from ...common.settings import Settings
from ..networks.cache import feature_cache
from .boxes import FAINT, Boxes, choose_boxes, strength_of
from .catalogue import Detector, describe_detector
from .outlines import Outline, Outlines, outline_boxes

CACHE_PREFIXES = "boxes ", "masks "  # of its keys
REMEMBERED = 128  # pictures, at about 300 kB each, so that a refit reads none of them again

_recent: LRUCache[str, "Proposals"] = LRUCache(REMEMBERED)
_lock = threading.Lock()


@dataclass(frozen=True, eq=False)
class Proposals:
    """The boxes that have masks, strongest first."""

    boxes: Boxes
    outlines: list[Outline]
    unmasked: Boxes  # the faint ones, unless they were asked for
    image_area: int

    def crops(self) -> list[Crop]:
        return [Crop(*outline.masks[0].render_part()) for outline in self.outlines]

    @cached_property
    def overlaps(self) -> Floats:
        """The Jaccard index of each pair of masks, with zeros on the diagonal."""
        crops, overlaps = self.crops(), np.zeros((len(self.boxes), len(self.boxes)))
        for place, other, index in overlapping(crops, crops):
            overlaps[place, other] = index * (place != other)
        return overlaps

    @cached_property
    def areas(self) -> Floats:
        return np.array([np.count_nonzero(crop.mask) for crop in self.crops()], float)

    @cached_property
    def appearances(self) -> Floats:
        """Unit vectors."""
        looks = np.array([outline.appearance for outline in self.outlines], float)
        return looks / np.linalg.norm(looks, axis=-1, keepdims=True) if len(looks) else looks


def propose(picture: Picture, wanted: Wanted, with_faint: bool = False) -> Proposals:
    """Faint boxes are seldom objects, and outnumber the others, so most finders do without."""
    pixels = np.ascontiguousarray(picture.pixels).data
    subject = f"{picture.shape} {hashlib.sha1(pixels, usedforsecurity=False).hexdigest()}"
    key = f"{subject} {wanted!r} {with_faint}"
    with _lock:
        proposals = _recent.get(key)
    proposals = proposals or _propose(picture, subject, wanted, with_faint)
    with _lock:
        _recent[key] = proposals
    return proposals


def _propose(picture: Picture, subject: str, wanted: Wanted, with_faint: bool) -> Proposals:
    detector = describe_detector(wanted.detector)
    columns = detector.columns(wanted.categories)
    shares, scores = _detect(picture, subject, detector, wanted.categories)
    boxes = choose_boxes(shares, scores, columns, detector.usual_score, picture.shape)
    # Boxes share sheets, so the two tiers go apart: asking for one must not change the other.
    strong, faint = boxes[: boxes.strong_count], boxes[boxes.strong_count :]
    outlines = _outline(picture, subject, strong.boxes)
    outlines += _outline(picture, subject, faint.boxes) if with_faint else []
    masked = np.flatnonzero([outline is not None for outline in outlines])
    return Proposals(
        boxes[masked],
        [outline for outline in outlines if outline],
        boxes[len(outlines) :],
        picture.shape[0] * picture.shape[1],
    )


def _detect(
    picture: Picture, subject: str, detector: Detector, names: list[str]
) -> tuple[Singles, Singles]:
    key = f"boxes {__version__} {detector.version} {names * detector.reads_names} {subject}"
    if kept := feature_cache().load(key):
        return kept[0], kept[1]
    from .network import load_network  # PyTorch takes seconds to import

    shares, scores = load_network(detector.source).detect(picture.working, names)
    rows = strength_of(scores.max(axis=1), detector.usual_score) >= FAINT
    feature_cache().save(key, [shares[rows], scores[rows]])
    return shares[rows], scores[rows]


def _outline(picture: Picture, subject: str, boxes: Floats) -> list[Outline | None]:
    if not len(boxes):
        return []
    settings = Settings()
    key = f"masks {__version__} {settings.sam_model} {settings.dino_model} {subject} "
    key += str(boxes.tolist())
    if kept := feature_cache().load(key):
        return Outlines.model_validate_json(kept[0].tobytes()).each
    outlines = outline_boxes(picture, boxes)
    feature_cache().save(key, [np.frombuffer(outlines.model_dump_json().encode(), np.uint8)])
    return outlines.each
