"""A finder that examples have taught, and how it goes through an image."""

import hashlib
import json
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from typing import Any, NamedTuple, Self

import numpy as np
import safetensors.numpy
from numpy.typing import NDArray
from safetensors import SafetensorError

from ...common.arrays import Singles
from ...common.errors import InvalidInput
from ...common.imaging.picture import Picture, Pixels
from ...common.limits import MAX_IMAGE_ITEMS
from ...common.looks import squared_distances
from ...common.masks.patch import MaskPatch
from ...common.messages.objects import UNLIKE, Found, FoundObject, Wanted
from ...common.messages.segmentation import Candidate
from ..networks.sam import load_network
from .adapter import Adapter, no_adapter
from .candidates import SAME, Candidates, propose
from .canvas import CLOSE_SIZE, GOOD_SIZE, Canvas, canvas_for, window
from .categories import FEATURE_STRIDE, FEATURES, PLAIN, Classifier, appearances, coarse_features
from .head import SHIPPED_HEAD, Head, shipped_head
from .look import LOOK_LENGTH, look_of
from .maps import MAPS, STRIDE, from_cells
from .rater import SHIPPED_RATER, Rater, Rating, fit_rater
from .regions import Region, as_chances, typical_size
from .seen import Seen

MAGIC = b"maskwright finder\n"
FORMAT = 1
VISIBLE_SIZE = 7  # pixels of a canvas, at which objects are found well enough to be measured
CLUMPING = 1.7  # objects may seem this much larger than they are, where they are not yet parted
FEW_TILES = 9
UNLIKE_AT = 0.55  # the squared distance from the nearest example's look
MOST_RANKED = 4


class Known(NamedTuple):
    """The example images, one a row."""

    looks: Singles
    sizes: Singles  # of a typical object, in the image's pixels; 0 if it has none

    def size_near(self, look: Singles) -> float:
        """That of the likest example. If none has an object, nothing is zoomed in on."""
        distances = squared_distances(look[None], self.looks[self.sizes > 0])[0]
        return float(self.sizes[self.sizes > 0][distances.argmin()]) if len(distances) else np.inf

    def unfamiliarity(self, look: Singles) -> float:
        distance = squared_distances(look[None], self.looks).min(initial=100 * UNLIKE_AT)
        return float(distance**2 / (distance**2 + UNLIKE_AT**2))


class Mapped(NamedTuple):
    canvas: Canvas
    pixels: Pixels
    maps: Singles
    features: Singles  # at FEATURE_STRIDE, if there are categories to tell apart


@dataclass(frozen=True)
class LearnedFinder:
    wanted: Wanted
    known: Known
    mapper: Adapter | Head  # corrections to the shipped head, or a tuned one
    rater: Rater
    classifier: Classifier
    asks_sam: bool  # whether SAM's own masks were better, often enough to be worth their time

    def find(self, picture: Picture) -> Found:
        look = look_of(picture)
        canvas, pixels, maps, features = self._at_best_scale(picture, look)
        tiles = canvas.tiles if self.asks_sam else []
        candidates = propose(maps, tiles, lambda t: load_network().encode(pixels[window(t)]))
        unfamiliarity = self.known.unfamiliarity(look)
        rating = self.rater.rate(candidates, unfamiliarity)
        kept = rating.kept
        chances = np.ones((len(kept), 1))
        if self.wanted.categories[1:]:
            crops = [candidates.regions[place].enlarged() for place in kept]
            chances = self.classifier.chances(appearances(crops, pixels, features, canvas.zoom))
        objects = [
            FoundObject(
                category=self.wanted.categories[own.argmax()],
                real=rating.real[place] * own.max(),
                ranked=self._ranked(place, candidates, rating, canvas),
            )
            for place, own in zip(kept[:MAX_IMAGE_ITEMS], chances, strict=False)
        ]
        lost = rating.real[kept].sum() - sum(each.real for each in objects)
        missed = rating.missed + max(lost, 0)
        return Found(objects=objects, missed=missed, unfamiliarity=unfamiliarity)

    def _at_best_scale(self, picture: Picture, look: Singles) -> Mapped:
        """A first, cheap look shows how large this image's own objects are."""
        is_tuned, expected_size = isinstance(self.mapper, Head), self.known.size_near(look)
        least = CLOSE_SIZE if is_tuned else GOOD_SIZE
        best = canvas_for(picture.shape, expected_size, least)
        if is_tuned and self.known.unfamiliarity(look) < UNLIKE and not np.ptp(self.known.sizes):
            return self._mapped(picture, best)  # objects that are hard to part would mislead it
        first = self._mapped(picture, canvas_for(picture.shape, expected_size, VISIBLE_SIZE))
        if cells := typical_size(first.maps):
            size = cells * STRIDE / first.canvas.zoom
            size = min(max(expected_size, size / CLUMPING), size)
            # Specks in an image that holds no objects must not lead to a long search.
            best = canvas_for(picture.shape, size, least, max(2 * len(best.tiles), FEW_TILES))
        return first if best == first.canvas else self._mapped(picture, best)

    def _mapped(self, picture: Picture, canvas: Canvas) -> Mapped:
        pixels, (rows, columns) = canvas.draw(picture), canvas.shape
        width = FEATURES if self.wanted.categories[1:] else 0
        maps = np.zeros((rows // STRIDE, columns // STRIDE, MAPS), np.float32)
        features = np.zeros((rows // FEATURE_STRIDE, columns // FEATURE_STRIDE, width), np.float32)
        for tile in canvas.tiles:
            seen = Seen(pixels[window(tile)])
            maps[window(tile, STRIDE)] += self._maps(seen) * canvas.share(tile, STRIDE)
            if width:
                share = canvas.share(tile, FEATURE_STRIDE)
                features[window(tile, FEATURE_STRIDE)] += coarse_features(seen) * share
        return Mapped(canvas, pixels, as_chances(maps), features)

    def _maps(self, seen: Seen) -> Singles:
        if isinstance(self.mapper, Head):
            return from_cells(self.mapper.run(seen.inputs)[0])
        return self.mapper.maps(seen)

    def _ranked(
        self, place: int, candidates: Candidates, rating: Rating, canvas: Canvas
    ) -> list[Candidate]:
        """A chosen mask, and then the likeliest distinct ones that may show the same object."""
        overlaps, worth = candidates.overlaps, rating.real * rating.quality
        rivals = [other for other, index in overlaps[place].items() if index > 0.3]
        places = [place]
        for other in sorted(rivals, key=lambda other: -worth[other]):
            if len(places) < MOST_RANKED and all(overlaps[other].get(p, 0) < SAME for p in places):
                places.append(other)
        ranked = []
        for other in places:
            quality = float(rating.quality[other])
            low, high = self.rater.ends(quality)
            if other != place:
                # If it is not the object, it still shares about this much with it.
                short = rating.quality[place] * min(overlaps[place][other], 0.5)
                share = min(rating.real[other] / (rating.real[place] + 1e-9), 1)
                quality = min(share * quality + (1 - share) * short, rating.quality[place])
                low, high = min(low, short, quality), max(high, quality)
            region = candidates.regions[other]
            origin = "finder-sam" if region.sam_score else "finder"
            mask = _patch(region, canvas)
            ranked.append(Candidate(mask=mask, origin=origin, quality=quality, low=low, high=high))
        return sorted(ranked, key=lambda candidate: -candidate.quality)

    def to_bytes(self) -> bytes:
        """MAGIC, a line of JSON, and the arrays as safetensors."""
        header = {"format": FORMAT, "models": _shipped_digest(), "wanted": self.wanted.model_dump()}
        header["asks_sam"] = self.asks_sam
        arrays = {name: np.ascontiguousarray(array) for name, array in self._arrays().items()}
        return MAGIC + json.dumps(header).encode() + b"\n" + bytes(safetensors.numpy.save(arrays))

    @classmethod
    def from_bytes(cls, data: bytes) -> Self:
        """Every array must have the shape that is expected, and hold ordinary numbers."""
        line, _, body = data.removeprefix(MAGIC).partition(b"\n")
        try:
            header = json.loads(line)
            if (header["format"], header["models"]) != (FORMAT, _shipped_digest()):
                raise InvalidInput(
                    "This finder was saved by another release of Maskwright, whose models differ. "
                    "Learn it again from its examples.",
                    code="invalid_finder",
                )
            arrays, wanted = safetensors.numpy.load(body), Wanted.model_validate(header["wanted"])
            blanks = _blank_parts(len(wanted.categories), len(arrays["Known.sizes"]))
            known, rater, classifier = (_filled(blank, arrays) for blank in blanks)
            mapper = _filled(no_adapter() if "Adapter.first" in arrays else shipped_head(), arrays)
            if rater.missing[0] < 0 or not 0 <= rater.doubt[0] <= 1:
                raise ValueError("a number is out of range")
            return cls(wanted, known, mapper, rater, classifier, bool(header["asks_sam"]))
        except InvalidInput:
            raise
        except (ValueError, KeyError, TypeError, RecursionError, SafetensorError) as error:
            message = "This is not a saved finder, or it is damaged."
            raise InvalidInput(message, code="invalid_finder") from error

    def _arrays(self) -> dict[str, NDArray[Any]]:
        return {
            f"{type(part).__name__}.{field}": array
            for part in (self.known, self.mapper, self.rater, self.classifier)
            for field, array in _named(part).items()
        }


def _blank_parts(categories: int, images: int) -> list[Any]:
    def blank(*shape: int) -> NDArray[Any]:
        return np.broadcast_to(np.float32(0), shape)

    if not categories:
        raise ValueError("no categories")
    known = Known(blank(images, LOOK_LENGTH), blank(images))
    classifier = Classifier(blank(FEATURES + PLAIN, categories), blank(categories))
    return [known, fit_rater([], np.zeros(0)).rater, classifier]


def _named(part: Any) -> Mapping[str, NDArray[Any]]:
    named: Mapping[str, NDArray[Any]] = part.weights if isinstance(part, Head) else part._asdict()
    return named


def _filled(blank: Any, arrays: dict[str, NDArray[Any]]) -> Any:
    own = {field: arrays[f"{type(blank).__name__}.{field}"] for field in _named(blank)}
    for array, expected in zip(own.values(), _named(blank).values(), strict=True):
        is_ordinary = array.dtype.kind == "f" and bool((np.abs(array, dtype=float) < 1e6).all())
        if array.shape != expected.shape or not is_ordinary:
            raise ValueError("an array is malformed")
    return Head(own) if isinstance(blank, Head) else type(blank)(**own)


def _patch(region: Region, canvas: Canvas) -> MaskPatch:
    rows, columns = region.coverage.shape
    cells = region.crop.left, region.crop.top, columns, rows
    left, top, width, height = (STRIDE * each for each in cells)
    window = canvas.in_image((left, top, width, height))
    return MaskPatch(coverage=region.coverage, window=window, image_shape=canvas.image_shape)


@cache
def _shipped_digest() -> str:
    """What was learned means nothing with other models than it was learned with."""
    return hashlib.sha256(SHIPPED_HEAD.read_bytes() + SHIPPED_RATER.read_bytes()).hexdigest()[:16]
