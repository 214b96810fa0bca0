"""Find or rate the masks of one image file. Nothing here writes, so it can run on any thread."""

import hashlib
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from .. import __version__
from ..allocator.planning.forecast import Outlook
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
from ..common.messages.segmentation import Order, Outcome
from ..common.settings import Settings
from ..common.values import Value
from .inputs import ImageWork, Target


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
    outlook: Outlook


class Fresh(NamedTuple):
    rating: Rating
    png: bytes
    overlay: bytes


class Failure(NamedTuple):
    error: str


Verdict = Rating | Fresh | Failure


def rate_image(
    work: ImageWork, recipe: Recipe, earlier: list[Rating | None]
) -> tuple[Shape | None, list[Verdict]]:
    """A verdict for each target. An earlier rating stands if nothing behind it has changed."""
    if work.error:
        return None, [Failure(work.error)] * len(work.targets)
    try:
        image = _Image(work.path, recipe)
    except (InvalidInput, OSError) as error:
        return None, [_failure(error)] * len(work.targets)
    return image.shape, list(_verdicts(image, work.targets, earlier))


class _Image:
    def __init__(self, path: Path, recipe: Recipe) -> None:
        self.path, self.recipe = path, recipe
        self.shape = read_shape(path, recipe.plane)
        self._identity = (recipe.identity + digest_of(path)).encode()
        self._picture: Picture | None = None

    def picture(self) -> Picture:
        self._picture = self._picture or load_picture(self.path, self.recipe.plane)
        return self._picture

    def fingerprint(self, target: Target, given: Mask | None) -> str:
        mask = "" if given is None else f"{target.primary} {rle.encode(given)['counts']}"
        return hashlib.sha256(self._identity + mask.encode()).hexdigest()


def _verdicts(
    image: _Image, targets: list[Target], earlier: list[Rating | None]
) -> Iterator[Verdict]:
    for target, rating in zip(targets, earlier, strict=True):
        try:
            given = target.load(image.shape) if target.load else None
            fingerprint = image.fingerprint(target, given)
            if rating and rating.fingerprint == fingerprint:
                yield rating
            else:
                yield _rate(image, target, given, fingerprint)
        except Exception as error:  # one image's trouble is its own, but a model's is everyone's
            if isinstance(error, ModelUnavailable) or getattr(error, "code", "") == "invalid_model":
                raise
            yield _failure(error)


def _rate(image: _Image, target: Target, given: Mask | None, fingerprint: str) -> Fresh:
    picture = image.picture()
    outcome = _outcome(picture, image.recipe, given, target.primary)
    best = outcome.best
    mask = best.mask.render() if given is None else given
    rating = Rating(
        fingerprint=fingerprint,
        mask=rle.encode(mask),
        origin=best.origin,
        low=best.low,
        high=best.high,
        outlook=Outlook.of(outcome),
    )
    return Fresh(rating, to_png(mask), overlay_jpeg(picture, best.mask))


def _outcome(picture: Picture, recipe: Recipe, given: Mask | None, primary: bool) -> Outcome:
    from .pipeline import run_order  # a run that only resumes never needs the models

    if given is not None:
        order = Order(kind="score", method=recipe.method, mask=MaskPatch.of(given), primary=primary)
        return run_order(picture, order, recipe.model)
    found = run_order(picture, Order(method=recipe.method), recipe.model)
    if recipe.tool is None or found.best.mask.coverage.max() < 128:
        return found
    order = Order(kind="refine", method=recipe.method, tool=recipe.tool, mask=found.best.mask)
    refined = run_order(picture, order, recipe.model)
    return refined.no_surer_than(found) if recipe.method == "neural" else refined


def _failure(error: Exception) -> Failure:
    is_explained = isinstance(error, MaskwrightError)
    return Failure(str(error) if is_explained else f"{type(error).__name__}: {error}")
