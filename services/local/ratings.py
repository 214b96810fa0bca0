"""Find or rate the masks of one image file. Nothing here writes, so it can run on any thread."""

import hashlib
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from pydantic import AliasChoices, Field

from .. import __version__
from ..allocator.planning.forecast import Prediction
from ..common.choices import Method, Tool
from ..common.errors import InvalidInput, MaskwrightError, ModelUnavailable
from ..common.formats.mask_files import to_png
from ..common.formats.output_folder import digest_of
from ..common.imaging.loading import Plane, load_picture, read_shape
from ..common.imaging.overlays import overlay_jpeg
from ..common.imaging.picture import Picture
from ..common.masks import rle
from ..common.masks.geometry import Mask, Shape
from ..common.masks.patch import MaskPatch
from ..common.messages.segmentation import MaskRequest, Ranking
from ..common.settings import Settings
from ..common.values import Value
from .inputs import ImageItems, InputItem


@dataclass(frozen=True)
class Recipe:
    method: Method = "neural"
    tool: Tool | None = None
    plane: Plane | None = None
    model: Path | None = None

    @cached_property
    def identity(self) -> str:
        """Everything besides the image that a result depends on."""
        settings = Settings()
        model = self.model or settings.model_for(self.method)
        choices = self.method, self.tool, self.plane, settings.sam_model, settings.dino_model
        return repr((__version__, *choices, model and digest_of(model)))


class Rating(Value):
    """What is kept of a result, so that a later run need not make it again."""

    fingerprint: str
    mask: rle.Rle
    origin: str
    low: float
    high: float
    # Output folders of release 0.1 have the other name.
    prediction: Prediction = Field(validation_alias=AliasChoices("prediction", "outlook"))


class Fresh(NamedTuple):
    rating: Rating
    png: bytes
    overlay: bytes


class Failure(NamedTuple):
    error: str


ItemResult = Rating | Fresh | Failure


def rate_image(
    source: ImageItems, recipe: Recipe, earlier: list[Rating | None]
) -> tuple[Shape | None, list[ItemResult]]:
    """A result for each item. An earlier rating stands if nothing behind it has changed."""
    if source.error:
        return None, [Failure(source.error)] * len(source.items)
    try:
        image = _Image(source.path, recipe)
    except (InvalidInput, OSError) as error:
        return None, [_failure(error)] * len(source.items)
    return image.shape, list(_results(image, source.items, earlier))


class _Image:
    def __init__(self, path: Path, recipe: Recipe) -> None:
        self.path, self.recipe = path, recipe
        self.shape = read_shape(path, recipe.plane)
        self._identity = (recipe.identity + digest_of(path)).encode()
        self._picture: Picture | None = None

    def picture(self) -> Picture:
        self._picture = self._picture or load_picture(self.path, self.recipe.plane)
        return self._picture

    def fingerprint(self, item: InputItem, given: Mask | None) -> str:
        mask = "" if given is None else f"{item.primary} {rle.encode(given)['counts']}"
        return hashlib.sha256(self._identity + mask.encode()).hexdigest()


def _results(
    image: _Image, items: list[InputItem], earlier: list[Rating | None]
) -> Iterator[ItemResult]:
    for item, rating in zip(items, earlier, strict=True):
        try:
            given = item.load(image.shape) if item.load else None
            fingerprint = image.fingerprint(item, given)
            if rating and rating.fingerprint == fingerprint:
                yield rating
            else:
                yield _rate(image, item, given, fingerprint)
        except Exception as error:  # one image's trouble is its own, but a model's is everyone's
            if isinstance(error, ModelUnavailable) or getattr(error, "code", "") == "invalid_model":
                raise
            yield _failure(error)


def _rate(image: _Image, item: InputItem, given: Mask | None, fingerprint: str) -> Fresh:
    picture = image.picture()
    ranking = _ranking(picture, image.recipe, given, item.primary)
    best = ranking.best
    mask = best.mask.render() if given is None else given
    rating = Rating(
        fingerprint=fingerprint,
        mask=rle.encode(mask),
        origin=best.origin,
        low=best.low,
        high=best.high,
        prediction=Prediction.of(ranking),
    )
    return Fresh(rating, to_png(mask), overlay_jpeg(picture, best.mask))


def _ranking(picture: Picture, recipe: Recipe, given: Mask | None, primary: bool) -> Ranking:
    from .pipeline import run_request  # a run that only resumes never needs the models

    if given is not None:
        request = MaskRequest(
            kind="score", method=recipe.method, mask=MaskPatch.of(given), primary=primary
        )
        return run_request(picture, request, recipe.model)
    found = run_request(picture, MaskRequest(method=recipe.method), recipe.model)
    if recipe.tool is None or found.best.mask.coverage.max() < 128:
        return found
    request = MaskRequest(
        kind="refine", method=recipe.method, tool=recipe.tool, mask=found.best.mask
    )
    refined = run_request(picture, request, recipe.model)
    return refined.no_surer_than(found) if recipe.method == "neural" else refined


def _failure(error: Exception) -> Failure:
    is_explained = isinstance(error, MaskwrightError)
    return Failure(str(error) if is_explained else f"{type(error).__name__}: {error}")
