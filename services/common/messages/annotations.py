"""The objects that a user names in one image, and what the computer makes of each."""

from ..choices import Method
from ..masks import rle
from ..masks.geometry import Box, Point
from ..values import Value
from .findings import Claim, Finding
from .segmentation import CandidateSet, MaskRequest, Ranking

ITEMS_AT_ONCE = 32  # more would share more of the encoder's work, and lose more to a stop


class Annotation(Value):
    """One object, as it was given."""

    id: str | None = None
    category: str | None = None
    box: Box | None = None
    point: Point | None = None
    mask: rle.Rle | None = None
    score: float | None = None
    is_crowd: bool = False
    error: str | None = None  # why it marks nothing
    record: str | None = None  # the JSON of its record in the user's file, for the export
    position: int | None = None  # that record's place in the file

    @property
    def claim(self) -> Claim:
        return Claim(
            category=self.category or "",
            box=self.box,
            imported=self.mask is not None,
            is_crowd=self.is_crowd,
        )

    @property
    def longer_side(self) -> float:
        """Objects of a size share the most encodings, so they are worked on in this order."""
        box = rle.area_and_box(self.mask)[1] if self.mask else self.box
        return max(box[2:]) if box else 0

    def request(self, method: Method, *, primary: bool = False) -> MaskRequest:
        if self.mask:
            mask = rle.decode_patch(self.mask)
            return MaskRequest(kind="score", method=method, mask=mask, primary=primary)
        return MaskRequest(method=method, box=self.box, point=self.point, primary=primary)


class Annotations(Value):
    """Those of one image. Each is known by its place in the list."""

    items: list[Annotation] = []
    record: str | None = None  # the JSON of the image's own record


class Results(Value):
    """What has been made of an image's annotations, by their places."""

    candidates: dict[int, CandidateSet] = {}
    rankings: dict[int, Ranking] = {}
    findings: dict[int, Finding] = {}
    errors: dict[int, str] = {}
