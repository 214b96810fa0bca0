"""The payloads of the steps that one service hands to another."""

from typing import Literal

from ..choices import Method, Queue
from ..logs import LOGGED_IDS
from ..masks.patch import MaskPatch
from ..values import Array, Value
from .objects import Wanted
from .segmentation import MaskRequest
from .step import FallibleStep, Step
from .windows import WindowRequest

TaskStatus = Literal["leased", "lost", "sending", "accepted", "late", "gone", "released", "failed"]


# Masks for an item or a session: segment, predict, and then the step of whoever asked.


class ForItem(Value):
    batch: str
    index: int
    job_number: int

    def deliver(self, ranking: str) -> Step:
        return TakeRanking(**dict(self), ranking=ranking)

    def fail(self, cause: str) -> Step:
        return FailItem(**dict(self), cause=cause)


class ForSession(Value):
    session: str
    turn: int

    def deliver(self, ranking: str) -> Step:
        return KeepRefinement(**dict(self), ranking=ranking)

    def fail(self, cause: str) -> Step:
        return FailRefinement(**dict(self), cause=cause)


class Segment(FallibleStep):
    queue: Literal["segment", "refine"]  # `refine` only when a person is waiting
    image: str
    request: MaskRequest
    recipient: ForItem | ForSession
    earlier: str | None = None  # the blob of the ranking that this request follows up
    adaptation: str | None = None  # the blob of what a batch has learned of its one object

    def on_failure(self, cause: str) -> Step:
        """A follow-up only sharpens a mask, so without it the earlier one stands."""
        return self.recipient.deliver(self.earlier) if self.earlier else self.recipient.fail(cause)

    def logged_ids(self) -> dict[str, str]:
        return {"image": self.image, **self.recipient.model_dump(include=set(LOGGED_IDS))}


class Predict(FallibleStep):
    queue: Queue = "predict"
    segment: Segment
    candidates: str  # a blob

    def on_failure(self, cause: str) -> Step:
        return self.segment.on_failure(cause)

    def logged_ids(self) -> dict[str, str]:
        return self.segment.logged_ids()


class TakeRanking(ForItem, FallibleStep):
    queue: Queue = "allocate"
    ranking: str  # a blob

    def on_failure(self, cause: str) -> Step:
        return FailItem(batch=self.batch, index=self.index, job_number=self.job_number, cause=cause)


class FailItem(ForItem, Step):
    queue: Queue = "allocate"
    cause: str


class KeepRefinement(ForSession, FallibleStep):
    queue: Queue = "lexicon"
    ranking: str

    def on_failure(self, cause: str) -> Step:
        return FailRefinement(session=self.session, turn=self.turn, cause=cause)


class FailRefinement(ForSession, Step):
    queue: Queue = "lexicon"
    cause: str


# Masks and ratings for an image's annotations: segment and predict by turns, a few at a time.


class ForEntry(Value):
    batch: str
    entry: int
    job_number: int
    only: int | None = None  # the place of the one annotation that is being tried again


class SegmentEach(FallibleStep):
    queue: Queue = "segment"
    image: str
    method: Method
    annotations: str  # a blob
    recipient: ForEntry
    left: list[int] | None = None  # the places that are still to do, once they have been listed
    done: list[str] = []  # blobs of results

    def on_failure(self, cause: str) -> Step:
        return FailEntry(**dict(self.recipient), cause=cause)

    def logged_ids(self) -> dict[str, str]:
        return {"image": self.image, "batch": self.recipient.batch}


class PredictEach(FallibleStep):
    queue: Queue = "predict"
    segment: SegmentEach
    candidates: str  # a blob of results

    def on_failure(self, cause: str) -> Step:
        return self.segment.on_failure(cause)

    def logged_ids(self) -> dict[str, str]:
        return self.segment.logged_ids()


class TakeResults(ForEntry, FallibleStep):
    queue: Queue = "allocate"
    results: str  # a blob

    def on_failure(self, cause: str) -> Step:
        return FailEntry(**self.model_dump(include=set(ForEntry.model_fields)), cause=cause)


class FailEntry(ForEntry, Step):
    queue: Queue = "allocate"
    cause: str


# An image's look, and the objects that its batch's finder finds in it.


class ForSurvey(Value):
    batch: str
    survey: int
    job_number: int
    revision: int  # of the finder


class SearchStep(FallibleStep):
    recipient: ForSurvey

    def on_failure(self, cause: str) -> Step:
        return FailSearch(**dict(self.recipient), cause=cause)

    def logged_ids(self) -> dict[str, str]:
        return super().logged_ids() | {"batch": self.recipient.batch}


class Search(SearchStep):
    queue: Queue = "segment"
    image: str
    finder: str | None  # a blob


class TakeSearch(SearchStep):
    queue: Queue = "allocate"
    look: Array
    found: str | None  # a blob


class FailSearch(ForSurvey, Step):
    queue: Queue = "allocate"
    cause: str


# A batch's next finder: learned from its examples, or saved from another batch.


class ForRefit(Value):
    batch: str
    number: int
    ordered_at: float
    is_saved: bool = False


class RefitStep(FallibleStep):
    recipient: ForRefit

    def on_failure(self, cause: str) -> Step:
        return FailRefit(**dict(self.recipient), cause=cause)

    def logged_ids(self) -> dict[str, str]:
        return {"batch": self.recipient.batch}


class LearnFinder(RefitStep):
    queue: Queue = "segment"
    wanted: Wanted
    examples: str  # a blob, with a line for each


class LoadFinder(RefitStep):
    queue: Queue = "segment"
    finder: str  # a blob


class TakeFinder(RefitStep):
    queue: Queue = "allocate"
    finder: str  # a blob
    wanted: Wanted


class SearchExamples(RefitStep):
    """This and the next two are for a batch of one object an image."""

    queue: Queue = "segment"
    examples: str  # a blob, with a line for each


class FitAdaptation(RefitStep):
    queue: Queue = "predict"
    examples: str
    searches: str  # a blob, with a line of candidates for each example


class TakeAdaptation(RefitStep):
    queue: Queue = "allocate"
    adaptation: str | None  # a blob, unless learning did not help


class FailRefit(ForRefit, Step):
    queue: Queue = "allocate"
    cause: str


# Candidates for a session.


class Propose(FallibleStep):
    queue: Queue = "refine"
    session: str
    image: str
    request: WindowRequest
    joined: int  # how many replies the session had had, which tells a repeat

    def on_failure(self, cause: str) -> Step:
        return FailPropose(session=self.session, joined=self.joined, cause=cause)


class JoinCandidates(Step):
    queue: Queue = "lexicon"
    session: str
    joined: int
    candidates: str  # a blob


class FailPropose(Step):
    queue: Queue = "lexicon"
    session: str
    joined: int
    cause: str


# A session's mask, on its way to the task that it answers.


class AnswerTask(FallibleStep):
    queue: Queue = "allocate"
    session: str
    task: str
    lease: str
    mask: str = ""  # a blob
    body: str = ""  # or else a blob with the answer's JSON
    seconds: float

    def on_failure(self, cause: str) -> Step:
        return NoteDelivery(session=self.session, status="failed")


class NoteDelivery(Step):
    queue: Queue = "lexicon"
    session: str
    status: TaskStatus


class DropTaskSession(Step):
    """Delete a session and its image, if its task was one of this batch's."""

    queue: Queue = "lexicon"
    session: str
    batch: str


# Pictures that the gateway waits for.


class Display(FallibleStep):
    queue: Queue = "refine"
    image: str

    def on_failure(self, cause: str) -> Step:
        return FailImage(image=self.image, cause=cause)


class FailImage(Step):
    queue: Queue = "refine"
    image: str
    cause: str


class CutOut(FallibleStep):
    queue: Queue = "refine"
    session: str
    image: str
    mask: MaskPatch
    key: str  # the blob to write
