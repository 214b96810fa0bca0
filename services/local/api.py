"""The Python calls. An image is a path or an array; a mask is a boolean array of its size."""

from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from ..common.choices import Method, Tool
from ..common.errors import InvalidInput
from ..common.formats.mask_files import load_mask
from ..common.imaging.loading import Plane, Source, load_picture
from ..common.masks.geometry import Box, Mask, Point
from ..common.masks.hints import check_hint
from ..common.masks.patch import MaskPatch
from ..common.messages.segmentation import MaskRequest
from ..common.values import checked
from ..segmenter.requests import find_candidates
from .pipeline import run_request


@dataclass
class Candidate:
    quality: float  # the predicted Jaccard index
    interval: tuple[float, float]  # holds the true index nine times in ten
    origin: str
    _patch: MaskPatch = field(repr=False)

    @cached_property
    def mask(self) -> Mask:
        return self._patch.render()


@dataclass
class Segmentation(Candidate):
    """The chosen mask, and all that were considered, best first."""

    candidates: list[Candidate] = field(repr=False)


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
    rated = [(one.quality, (one.low, one.high), one.origin, one.mask) for one in ranking.ranked]
    return Segmentation(*rated[0], candidates=[Candidate(*fields) for fields in rated])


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
