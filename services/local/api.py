"""The Python calls. An image is a path or an array; a mask is a boolean array of its size."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Self

from ..common.choices import Method, Tool
from ..common.errors import InvalidInput, TooLarge
from ..common.formats.mask_files import load_mask
from ..common.imaging.loading import Plane, Source, load_picture
from ..common.imaging.picture import Picture
from ..common.imaging.previews import Preview, Shown
from ..common.limits import MAX_IMAGE_ITEMS
from ..common.masks.geometry import Box, Mask, Point
from ..common.masks.hints import check_hint
from ..common.masks.patch import MaskPatch
from ..common.messages.segmentation import MaskRequest, Ranking
from ..common.values import checked
from ..segmenter.requests import find_candidates
from .pipeline import run_request, run_requests

if TYPE_CHECKING:
    from ..segmenter.finding import Finder


@dataclass
class Candidate:
    quality: float  # the predicted Jaccard index
    interval: tuple[float, float]  # holds the true index nine times in ten
    origin: str
    _patch: MaskPatch = field(repr=False)
    _preview: Preview = field(repr=False)

    @cached_property
    def mask(self) -> Mask:
        return self._patch.render()

    def _shown(self) -> Shown:
        return Shown(self._patch, None, self.quality)

    def _repr_png_(self) -> bytes:
        return self._preview.png([self._shown()])


@dataclass
class Segmentation(Candidate):
    """The chosen mask, and all that were considered, best first."""

    candidates: list[Candidate] = field(repr=False)
    category: str | None = None
    score: float | None = None  # the chance that it is real, if the computer found it

    @classmethod
    def _of(
        cls,
        ranking: Ranking,
        preview: Preview,
        category: str | None = None,
        score: float | None = None,
    ) -> "Segmentation":
        rated = [(c.quality, (c.low, c.high), c.origin, c.mask, preview) for c in ranking.ranked]
        return cls(*rated[0], [Candidate(*fields) for fields in rated], category, score)

    def _shown(self) -> Shown:
        return Shown(self._patch, self.category, self.quality)


class Segmentations(list[Segmentation]):
    """The objects of one image: a list, which a notebook draws."""

    # If the computer found them:
    missed: float = 0  # how many more objects are probably there
    is_unlike_examples: bool = False  # if so, trust none of this, and label the image next

    def __init__(self, objects: Iterable[Segmentation], preview: Preview) -> None:
        super().__init__(objects)
        self._preview = preview

    @classmethod
    def _found_by(cls, finder: "Finder", picture: Picture) -> Self:
        """The likeliest first."""
        found, preview = finder.find(picture), Preview.of(picture)
        likeliest = sorted(found.objects, key=lambda each: -each.real)
        objects = cls(
            (
                Segmentation._of(Ranking(ranked=o.ranked), preview, o.category, o.real)
                for o in likeliest
            ),
            preview,
        )
        objects.missed, objects.is_unlike_examples = found.missed, found.is_unlike_examples
        return objects

    def _repr_png_(self) -> bytes:
        return self._preview.png([each._shown() for each in self])


def segment(
    image: Source,
    method: Method = "neural",
    *,
    box: Box | None = None,
    point: Point | None = None,
    plane: Plane | None = None,
    model: str | Path | None = None,
) -> Segmentation:
    """Find the most prominent object, or the one that `box` or `point` marks.

    `model` is a quality model from `maskwright train`.
    """
    if box is not None and point is not None:
        raise InvalidInput("Give either a box or a point.")
    primary = box is None and point is None
    request = checked(MaskRequest, method=method, box=box, point=point, primary=primary)
    picture = load_picture(image, plane)
    check_hint(request.box, request.point, picture.shape)
    ranking = run_request(picture, request, Path(model) if model else None)
    return Segmentation._of(ranking, Preview.of(picture))


def segment_many(
    image: Source,
    method: Method = "neural",
    *,
    boxes: Iterable[Box] | None = None,
    points: Iterable[Point] | None = None,
    categories: Iterable[str] | None = None,
    classes: Sequence[str] | None = None,
    detector: str | Path | None = None,
    plane: Plane | None = None,
    model: str | Path | None = None,
) -> Segmentations:
    """Find the object that each box, or each point, marks. They share the work on the image.

    `categories` names each object, and is handed back as its `category`. Or give `classes`, for a
    Hugging Face `detector` to find by name.
    """
    if sum(given is not None for given in (boxes, points, classes)) != 1:
        raise InvalidInput("Give either boxes or points, or classes to find by name.")
    if classes is not None:
        if method != "neural" or categories is not None or model:
            raise InvalidInput("Classes are found without `method`, `categories` or `model`.")
        from .examples import by_name, learn_from

        finder = learn_from([], by_name(classes, detector))
        return Segmentations._found_by(finder, load_picture(image, plane))
    if detector:
        raise InvalidInput("A detector needs `classes` to look for.")
    kind = "point" if boxes is None else "box"
    hints = [*(() if boxes is None else boxes), *(() if points is None else points)]
    if len(hints) > MAX_IMAGE_ITEMS:
        raise TooLarge(f"An image takes at most {MAX_IMAGE_ITEMS:,} objects. Cut it into tiles.")
    names: list[str | None] = [None] * len(hints) if categories is None else list(categories)
    if isinstance(categories, str) or len(names) != len(hints):
        raise InvalidInput(f"`categories` must be a list with a name for each {kind}.")
    picture = load_picture(image, plane)
    requests = []
    for index, hint in enumerate(hints):
        try:
            if hint is None:
                raise InvalidInput("It is None.")
            requests.append(checked(MaskRequest, method=method, primary=False, **{kind: hint}))
            check_hint(requests[-1].box, requests[-1].point, picture.shape)
        except InvalidInput as error:
            raise InvalidInput(f"The {kind} at index {index}: {error}", code=error.code) from None
    rankings = run_requests(picture, requests, Path(model) if model else None) if requests else []
    preview, named = Preview.of(picture), zip(rankings, names, strict=True)
    return Segmentations([Segmentation._of(each, preview, name) for each, name in named], preview)


def predict_quality(
    image: Source,
    mask: Source,
    method: Method = "neural",
    *,
    primary: bool = True,
    plane: Plane | None = None,
    model: str | Path | None = None,
) -> float:
    """Predict the Jaccard index of a mask made by any tool or person.

    Pass `primary=False` if the mask may show any object, not just the most prominent one.
    """
    picture = load_picture(image, plane)
    patch = MaskPatch.of(load_mask(mask, picture.shape, plane))
    request = checked(MaskRequest, kind="score", method=method, mask=patch, primary=primary)
    return run_request(picture, request, Path(model) if model else None).best.quality


def refine(
    image: Source, mask: Source, tool: Tool = "grabcut", *, plane: Plane | None = None
) -> Mask:
    """Fit a rough mask to the object's edges. An empty mask stays empty."""
    picture = load_picture(image, plane)
    start = load_mask(mask, picture.shape, plane)
    request = checked(
        MaskRequest, kind="refine", tool=tool, mask=MaskPatch.of(start), primary=False
    )
    if not start.any():
        return start.copy()
    if request.tool == "sam":  # the only tool that offers several masks to choose between
        return run_request(picture, request).best.mask.render()
    return (
        find_candidates(picture, request.model_copy(update={"method": "classic"})).masks[0].render()
    )
