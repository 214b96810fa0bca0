"""What the session routes take and give."""

from functools import lru_cache
from typing import Literal, Self

from pydantic import BaseModel, ConfigDict, Field, TypeAdapter, model_validator

from ...common.choices import LexiconName, TaskKind
from ...common.masks import rle
from ...common.masks.geometry import Box, Shape
from ...common.masks.patch import MaskPatch
from ...common.messages.payloads import TaskStatus
from ...common.storage.image_records import ImageRecord
from ...common.webhooks.model import Webhook
from ...lexicon.dialogue.practice import Cue
from ...lexicon.dialogue.sessions import Outcome, SessionRecord, State
from ...lexicon.model.ellipses import Letters
from ...lexicon.model.hints import marked_box
from ...lexicon.model.log import Alphabet, Category, Geometry, MaskArea, Options, QuestionKind
from ...lexicon.model.moves import FinishingTool
from ..batches.image_schemas import Id
from ..images.urls import image_url
from ..nulls import NullMeansDefault

DAY = 24 * 3600
MAX_CATEGORIES = 20  # a switch steps through them

_GEOMETRY: TypeAdapter[Geometry] = TypeAdapter(Geometry)


class SessionRequest(NullMeansDefault, Options):
    """Give an `image`, or a leased `task` with its `lease`."""

    model_config = ConfigDict(extra="forbid")

    image: Id | None = None
    task: Id | None = None
    lease: Id | None = None
    tool: FinishingTool | None = Field(None, description="Fits the final estimate to the image")
    categories: list[Category] = Field(
        [], max_length=MAX_CATEGORIES, description="What the page offers to keep an object as"
    )
    webhook: Webhook | None = Field(None, description="Only an admin may name one")

    @model_validator(mode="after")
    def _one_subject(self) -> Self:
        if bool(self.image) == bool(self.task) or bool(self.task) != bool(self.lease):
            raise ValueError("give either `image`, or `task` and `lease`")
        if self.task and self.hint:
            raise ValueError("a task brings its own hint")
        return self

    @property
    def options(self) -> Options:
        return Options(**{name: getattr(self, name) for name in Options.model_fields})


class SessionLinkRequest(BaseModel):
    model_config = ConfigDict(extra="forbid")

    expires_in_seconds: int = Field(default=7 * DAY, ge=1, le=90 * DAY, strict=True)
    mode: Literal["two", "step", "press", "scan"] | None = Field(
        default=None, description="Sets the switches of the browser that opens the link"
    )


class SessionLink(BaseModel):
    url: str = Field(description="The session's page")
    token: str = Field(description="Opens this session's routes and nothing else")
    expires_at: float


class SessionQuestion(BaseModel):
    number: int
    kind: QuestionKind | Literal["practice"]
    text: str
    region: rle.Rle
    view: Box = Field(description="The box to zoom to")
    letters: Letters | None = None
    alphabet: Alphabet | None = Field(default=None, description="How many values each letter has")
    practice: Cue | None = None


class SessionEstimate(BaseModel):
    mask: rle.Rle
    confidence: float
    letters: Letters | None


class SessionObject(BaseModel):
    category: str
    mask: rle.Rle


class SessionImage(BaseModel):
    id: str
    url: str
    width: int
    height: int


class SessionTask(BaseModel):
    id: str
    kind: TaskKind
    instruction: str
    category: str
    marked: Box | None = Field(description="Which object is meant. A point has no size")
    status: TaskStatus


class Session(BaseModel):
    id: str
    state: State
    turn: int = Field(description="The number that the next move must give as `question`")
    question: SessionQuestion | None = Field(description="Null unless the state is `asking`")
    estimate: SessionEstimate | None
    outcome: Outcome | None = Field(description="Null unless the state is `done`")
    image: SessionImage
    lexicon: LexiconName
    marked: Box | None = Field(description="The hint, if there is one. A point has no size")
    answers: int = Field(description="How many count towards the estimate")
    last_answer: float | None = Field(description="If the last move was one: 0 for no to 1 for yes")
    progress: float
    error_rates: tuple[float, float] | None = Field(description="When yes, and no, is meant")
    can_undo: bool
    notices: list[str]
    task: SessionTask | None
    objects: list[SessionObject] = Field(description="Those kept before the present one")
    categories: list[str]


class NewSession(Session):
    link: SessionLink


class SessionQuery(BaseModel):
    cursor: float = Field(1e12, allow_inf_nan=False)
    limit: int = Field(50, ge=1, le=200)


class SessionSummary(BaseModel):
    id: str
    state: State
    outcome: Outcome | None
    image: str
    name: str = Field(description="The image's")
    thumbnail_url: str
    worker: str | None = Field(description="Who leased its task, if it has one")
    lexicon: LexiconName
    answers: int
    created_at: float


class SessionPage(BaseModel):
    sessions: list[SessionSummary]
    next: str | None


def describe(record: SessionRecord) -> Session:
    setup, screen = record.setup, record.screen
    image, (height, width) = _pictured(record)
    return Session(
        id=record.id,
        state=record.state,
        turn=record.turn,
        question=_question(record),
        estimate=_estimate(record),
        outcome=record.outcome,
        image=SessionImage(id=image, url=image_url(image), width=width, height=height),
        lexicon=setup.options.lexicon,
        marked=_marked(record),
        answers=screen.answers,
        last_answer=screen.last_answer,
        progress=screen.progress,
        error_rates=screen.error_rates,
        can_undo=screen.can_undo and not record.is_final,
        notices=screen.notices,
        task=_task(record),
        objects=[
            SessionObject(
                category=kept.category, mask=_encoded(MaskArea(mask=kept.mask), setup.shape)
            )
            for kept in screen.objects
            if kept.mask
        ],
        categories=setup.categories,
    )


def summarise(record: SessionRecord, image: ImageRecord) -> SessionSummary:
    return SessionSummary(
        id=record.id,
        state=record.state,
        outcome=record.outcome,
        image=image.id,
        name=image.name,
        thumbnail_url=image_url(image.id, "thumbnail"),
        worker=record.setup.task.worker if record.setup.task else None,
        lexicon=record.setup.options.lexicon,
        answers=record.screen.answers,
        created_at=record.created_at,
    )


def _pictured(record: SessionRecord) -> tuple[str, Shape]:
    """A check goes from one image to another."""
    question = record.screen.question
    if question and question.image and isinstance(question.geometry, MaskArea):
        return question.image, question.geometry.mask.image_shape
    return record.setup.image, record.setup.shape


def _question(record: SessionRecord) -> SessionQuestion | None:
    question, cue, (_, shape) = record.screen.question, record.screen.cue, _pictured(record)
    if record.state != "asking" or question is None:
        return None
    if cue:
        return SessionQuestion(
            number=question.number,
            kind="practice",
            text=cue.text,
            region=rle.encode(MaskPatch.empty(shape)),
            view=(0, 0, shape[1], shape[0]),
            practice=cue,
        )
    # A large image's ellipse is kept at a smaller size, and an offer must show what yes selects.
    estimate = record.screen.estimate
    area = (
        MaskArea(mask=estimate.mask)
        if question.is_offer and estimate and question.letters
        else question.geometry
    )
    return SessionQuestion(
        number=question.number,
        kind=question.kind,
        text=question.text,
        region=_encoded(area, shape),
        view=question.view,
        letters=question.letters,
        alphabet=question.alphabet,
    )


def _estimate(record: SessionRecord) -> SessionEstimate | None:
    if (estimate := record.screen.estimate) is None:
        return None
    mask = _encoded(MaskArea(mask=estimate.mask), record.setup.shape)
    return SessionEstimate(mask=mask, confidence=estimate.confidence, letters=estimate.letters)


def _marked(record: SessionRecord) -> Box | None:
    hint, task = record.setup.options.hint, record.setup.task
    return task.hint if task else None if record.screen.objects else marked_box(hint)


def _task(record: SessionRecord) -> SessionTask | None:
    if (task := record.setup.task) is None:
        return None
    shown = task.model_dump(include={"id", "kind", "instruction", "category"})
    return SessionTask(marked=task.hint, status=record.task_status, **shown)


def _encoded(geometry: Geometry, shape: Shape) -> rle.Rle:
    return _encode_once(geometry.model_dump_json(), shape)


# Each of a session's watchers is sent the same masks, and large ones take a while to draw.
@lru_cache(maxsize=128)
def _encode_once(stored: str, shape: Shape) -> rle.Rle:
    geometry = _GEOMETRY.validate_json(stored)
    return rle.encode(geometry.mask if isinstance(geometry, MaskArea) else geometry.render(shape))
