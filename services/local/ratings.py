"""Find and rate the masks of one image file. Nothing here writes, so it can run on any thread."""

import hashlib
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from .. import __version__
from ..common.choices import Method, TaskKind, Tool
from ..common.errors import each_alone
from ..common.formats.datasets.coco import is_crowd
from ..common.formats.datasets.model import Image, Item
from ..common.formats.output_folder import digest_of
from ..common.imaging.loading import Plane, load_picture
from ..common.imaging.picture import Picture
from ..common.masks import rle
from ..common.messages.annotations import ITEMS_AT_ONCE, Annotation
from ..common.messages.findings import Finding
from ..common.messages.segmentation import MaskRequest, Ranking
from ..common.settings import Settings
from ..common.values import Value

if TYPE_CHECKING:
    from ..predictor.adapted.adaptation import Adaptation


@dataclass(frozen=True)
class Recipe:
    method: Method = "neural"
    tool: Tool | None = None
    plane: Plane | None = None
    model: Path | None = None
    adaptation: "Adaptation | None" = None  # of that model, for searches

    @cached_property
    def identity(self) -> str:
        """Everything besides the image that a result depends on."""
        settings = Settings()
        model = self.model or settings.model_for(self.method)
        choices = self.method, self.tool, self.plane, settings.sam_model, settings.dino_model
        learned = (
            [hashlib.sha256(self.adaptation.model_dump_json().encode()).hexdigest()]
            if self.adaptation
            else []
        )
        return repr((__version__, *choices, model and digest_of(model), *learned))


class Rating(Value):
    """What is kept of an item's result, so that a later run need not make it again."""

    finding: Finding
    prospects: dict[TaskKind, float] = {}
    mask: rle.Rle | None = None  # only the computer's; a given one is read from its file again
    origin: str | None = None


class Failure(NamedTuple):
    error: str


@dataclass(frozen=True)
class ImageJob:
    """The items of an image that are to be rated. Each is held against the others."""

    path: Path
    items: list[Item]
    recipe: Recipe
    primary: bool

    def fingerprint(self) -> str:
        """Changes with anything that the ratings depend on."""
        digest = hashlib.sha256(f"{self.recipe.identity} {digest_of(self.path)}".encode())
        for item in self.items:
            stated = None if self.primary else _annotation(item).claim
            known = _known(item)
            digest.update(repr((item.runs(), item.point, stated, *known)).encode())
        return digest.hexdigest()

    def known(self) -> dict[int, Rating]:
        """The ratings that items came with: a finder's own, or those of examples."""
        return {
            place: Rating(finding=finding)
            for place, item in enumerate(self.items)
            for finding in _known(item)
        }

    def rank(self, places: list[int]) -> Iterator[dict[int, Ranking | Failure]]:
        """Results for the items at these places, a few at a time."""
        if not places:
            return
        picture = load_picture(self.path, self.recipe.plane)
        # Objects of a size share the most encodings.
        places = sorted(places, key=lambda place: -_annotation(self.items[place]).longer_side)
        size = ITEMS_AT_ONCE if self.recipe.method == "neural" else 1
        for start in range(0, len(places), size):
            yield self._rank_or_fail(picture, places[start : start + size])

    def rate(self, rankings: Mapping[int, Ranking]) -> dict[int, Rating]:
        if not rankings:
            return {}
        from ..predictor.problems.within_image import inspect_image

        places = sorted(rankings)
        ranked = [rankings[place] for place in places]
        if self.primary:
            findings = [
                Finding(quality=r.best.quality, low=r.best.low, high=r.best.high, problem=r.problem)
                for r in ranked
            ]
        else:
            findings = inspect_image(
                [_annotation(self.items[place]).claim for place in places], ranked
            )
        ratings = {}
        for place, ranking, finding in zip(places, ranked, findings, strict=True):
            is_found = self.items[place].mask is None
            ratings[place] = Rating(
                finding=finding,
                prospects=ranking.prospects,
                mask=rle.encode(ranking.best.mask) if is_found else None,
                origin=ranking.best.origin if is_found else None,
            )
        return ratings

    def _rank_or_fail(self, picture: Picture, places: list[int]) -> dict[int, Ranking | Failure]:
        rankings, causes = each_alone(
            lambda some: self._rankings(picture, [self.items[place] for place in some]), places
        )
        return {**rankings, **{place: Failure(cause) for place, cause in causes.items()}}

    def _rankings(self, picture: Picture, items: list[Item]) -> list[Ranking]:
        from . import pipeline  # a run that only resumes never needs the models

        method, tool, model = self.recipe.method, self.recipe.tool, self.recipe.model

        def run(requests: list[MaskRequest]) -> list[Ranking]:
            if self.primary:
                return [
                    pipeline.run_request(picture, request, model, adaptation=self.recipe.adaptation)
                    for request in requests
                ]
            return pipeline.run_requests(picture, requests, model)

        rankings = run([_annotation(item).request(method, primary=self.primary) for item in items])
        rough = {
            place: found
            for place, (item, found) in enumerate(zip(items, rankings, strict=True))
            if tool and item.mask is None and found.best.mask.coverage.max() >= 128
        }
        refining = MaskRequest(kind="refine", method=method, tool=tool, primary=self.primary)
        requests = [refining.model_copy(update={"mask": r.best.mask}) for r in rough.values()]
        refined = run(requests) if requests else []
        for (place, found), fine in zip(rough.items(), refined, strict=True):
            rankings[place] = fine.no_surer_than(found) if method == "neural" else fine
        return rankings


def job_for(image: Image, recipe: Recipe, primary: bool) -> ImageJob | None:
    items = [item for item in image.items if item.status != "failed"]
    if image.path is None or not items:
        return None
    return ImageJob(image.path, items, recipe, primary and len(image.items) == 1)


def _known(item: Item) -> list[Finding]:
    if item.quality is None or item.interval is None:
        return []
    low, high = item.interval
    return [Finding(quality=item.quality, low=low, high=high, problem=item.problem or "")]


def _annotation(item: Item) -> Annotation:
    return Annotation(
        category=item.category,
        box=item.box,
        point=item.point,
        mask=item.runs(),
        is_crowd=is_crowd(item.record),
    )
