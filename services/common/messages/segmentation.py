"""What the segmenter is asked to do, what it hands the predictor, and what comes back."""

from collections.abc import Callable
from typing import Literal

from ..choices import Method, TaskKind, Tool
from ..imaging.picture import Picture
from ..masks.geometry import Box, Point
from ..masks.patch import MaskPatch
from ..values import Array, Value

MANY_OBJECTS = "many objects"  # the problem of an item whose ranking `holds_many`
_MORE_ERROR = 0.6  # of the predicted error, on an image that is like none that was trained on


def wariness(unfamiliarity: float) -> float:
    """The power to which a quality is raised on an unfamiliar image."""
    return 1 + _MORE_ERROR * unfamiliarity


class MaskRequest(Value):
    """One piece of machine work on one image.

    find     candidates for the primary object, or for the one that `box` or `point` marks
    refine   run `tool` from `mask` or `box`
    score    rate `mask` as it is
    sharpen  look at `mask` again in a zoomed crop
    """

    kind: Literal["find", "refine", "score", "sharpen"] = "find"
    method: Method = "neural"
    tool: Tool | None = None
    mask: MaskPatch | None = None
    box: Box | None = None
    point: Point | None = None
    primary: bool = True  # False when a person or a file has said which object is meant

    @property
    def seeks_primary(self) -> bool:
        """Whether it is up to the computer to say which object is meant."""
        return not (self.box or self.point) and (self.primary or not self.mask)

    @property
    def is_packable(self) -> bool:
        """Whether it can share its encoding with the image's other requests."""
        kind = "score" if self.mask else "find"
        return self.method == "neural" and self.kind == kind and not self.seeks_primary


class CandidateSet(Value):
    """The segmenter's masks for a request, with whatever the network saw in each."""

    request: MaskRequest
    masks: list[MaskPatch]
    origins: list[str]  # how each mask was made, such as "otsu" or "sam"
    evidence: dict[str, Array] = {}


Segmenter = Callable[[Picture, MaskRequest], CandidateSet]


class Candidate(Value):
    mask: MaskPatch
    origin: str
    quality: float  # predicted Jaccard index
    low: float  # the ends of its 90% interval
    high: float


class Ranking(Value):
    """The predictor's rating of a candidate set."""

    ranked: list[Candidate]  # best first, never empty
    shortlist: list[int] = []  # at most four distinct masks to offer a person, as indices
    prospects: dict[TaskKind, float] = {}  # expected quality after an expert's pick, box, outline
    unfamiliarity: float = 0  # from 0, like the images that the predictor learned from, to 1
    holds_many: bool = False  # the image plainly shows many objects, where one was looked for
    is_adaptable: bool = False  # it is of a search, which a batch's examples could change
    follow_up: MaskRequest | None = None  # more machine work, whose ranking goes on top of this one
    appearance: Array | None = None  # of the object, if its request was packed with others

    @property
    def best(self) -> Candidate:
        return self.ranked[0]

    @property
    def problem(self) -> str:
        return MANY_OBJECTS if self.holds_many else ""

    def followed_by(self, later: "Ranking") -> "Ranking":
        """Put the best mask of this ranking's follow-up in place of the one that it sharpened."""
        sharpened = self.best.model_copy(update={"mask": later.best.mask})
        return self.model_copy(update={"ranked": [sharpened, *self.ranked[1:]], "follow_up": None})

    def on_unfamiliar_image(self, unfamiliarity: float) -> "Ranking":
        """The predictor promises too much there: expect more error, and allow for far more."""
        lowered = self.raised_to(wariness(unfamiliarity), 1 + unfamiliarity)
        return lowered.model_copy(update={"unfamiliarity": unfamiliarity})

    def raised_to(self, power: float, low_power: float | None = None) -> "Ranking":
        """Every quality to this power. An interval keeps its high end, if that is still above."""
        ranked = [
            each.model_copy(
                update={
                    "quality": each.quality**power,
                    "low": each.low ** (low_power or max(power, 1)),
                    "high": max(each.high, each.quality**power),
                }
            )
            for each in self.ranked
        ]
        prospects = {kind: max(value, 0) ** power for kind, value in self.prospects.items()}
        return self.model_copy(update={"ranked": ranked, "prospects": prospects})

    def no_surer_than(self, found: "Ranking") -> "Ranking":
        """For a refinement of the computer's own mask, which may still show the wrong object."""
        ends = {"quality", "low", "high"}
        ceilings = found.best.model_dump(include=ends)
        ranked = [
            candidate.model_copy(
                update={end: min(getattr(candidate, end), ceilings[end]) for end in ends}
            )
            for candidate in self.ranked
        ]
        kept = {"prospects": found.prospects, "holds_many": found.holds_many}
        return self.model_copy(update={"ranked": ranked} | kept)
