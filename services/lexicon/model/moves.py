"""What a client can do in a session, and the turn that each move adds to the log."""

from typing import Annotated, Any, Literal, Self

from pydantic import ConfigDict, Discriminator, Field, StrictBool, Tag, TypeAdapter, model_validator

from ...common.choices import DEFAULT_CATEGORY
from ...common.masks.patch import MaskPatch
from ...common.values import Value
from .log import Entry
from .options import Category
from .questions import Question

FinishingTool = Literal["grabcut", "sam"]


class _Move(Value):
    model_config = ConfigDict(extra="forbid")

    question: int = Field(ge=1, le=10**9, strict=True, description="The session's `turn`")


class Reply(_Move):
    """A decision, or a classifier's probability of yes under equal priors."""

    model_config = ConfigDict(
        json_schema_extra={
            "oneOf": [
                {"required": ["answer"], "properties": {"answer": {"type": "boolean"}}},
                {"required": ["p_yes"], "properties": {"p_yes": {"type": "number"}}},
            ]
        }
    )

    action: Literal["answer"] = "answer"
    answer: StrictBool | None = None
    p_yes: float | None = Field(None, ge=0, le=1, strict=True, description="0.5 is no decision")

    @model_validator(mode="after")
    def _one_signal(self) -> Self:
        if (self.answer is None) == (self.p_yes is None):
            raise ValueError("give either `answer` or `p_yes`")
        return self

    @property
    def signal(self) -> float:
        """From 0 for no to 1 for yes."""
        return float(bool(self.answer)) if self.p_yes is None else self.p_yes


class Undo(_Move):
    action: Literal["undo"] = "undo"


class StartOver(_Move):
    action: Literal["start_over"] = "start_over"


class Accept(_Move):
    action: Literal["accept"] = "accept"
    tool: FinishingTool | None = Field(None, description="Fits the estimate to the image first")


class GiveUp(_Move):
    action: Literal["give_up"] = "give_up"


class Practise(_Move):
    action: Literal["practice"] = "practice"
    trials: int = Field(12, ge=0, le=100, strict=True, description="0 ends the present round")


class Proceed(_Move):
    action: Literal["next_object"] = "next_object"
    category: Category = Field(DEFAULT_CATEGORY, description="What the finished object is kept as")


def _action(move: Any) -> Any:
    return move.get("action", "answer") if isinstance(move, dict) else getattr(move, "action", None)


Move = Annotated[
    Annotated[Reply, Tag("answer")]
    | Annotated[Undo, Tag("undo")]
    | Annotated[StartOver, Tag("start_over")]
    | Annotated[Accept, Tag("accept")]
    | Annotated[GiveUp, Tag("give_up")]
    | Annotated[Practise, Tag("practice")]
    | Annotated[Proceed, Tag("next_object")],
    Discriminator(
        _action,
        custom_error_type="unknown_action",
        custom_error_message="send an object whose `action` is answer (the default), undo, "
        "start_over, accept, give_up, practice or next_object",
    ),
]
MOVE: TypeAdapter[Move] = TypeAdapter(Move)


class Played(Value):
    """An entry of the log, and how things stood when it was made. Format 1 kept only the entry."""

    entry: Entry
    asked_at: float | None = None
    moved_at: float | None = None
    confidence: float | None = None
    joined: int | None = None  # how many of the segmenter's replies the estimate drew on
    offer: Question | None = None  # on the screen where a mask was accepted
    tool: FinishingTool | None = None  # fitted the mask that this entry ended on


class Turn(Played):
    """A move, and what it meant on the screen where it was made."""

    move: Move
    accepted: MaskPatch | None = None  # the mask that the person was looking at
