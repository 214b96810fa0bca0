"""What the session routes take and give."""

from typing import Literal, Self

from pydantic import BaseModel, ConfigDict, Field, model_validator

from ...common.choices import LexiconName, TaskKind
from ...common.masks import rle
from ...common.masks.geometry import Box
from ...common.messages.payloads import TaskStatus
from ...common.webhooks.model import Webhook
from ...lexicon.dialogue.practice import Cue
from ...lexicon.dialogue.sessions import Outcome, State
from ...lexicon.model.ellipses import Letters
from ...lexicon.model.moves import FinishingTool
from ...lexicon.model.options import Alphabet, Category, Options
from ...lexicon.model.questions import QuestionKind
from ..batches.image_schemas import Id
from ..nulls import NullMeansDefault

DAY = 24 * 3600
MAX_CATEGORIES = 20  # a switch steps through them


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


class SessionDeletion(BaseModel):
    images: bool = Field(False, description="Also delete its image, if nothing else uses it")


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
