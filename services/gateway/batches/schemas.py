"""The requests and replies of the batch routes."""

from typing import Annotated, Literal, Self

from pydantic import Base64Bytes, BaseModel, Field, Strict, model_validator

from ...allocator.model.batches import Batch, State
from ...allocator.model.budgets import Budget, Prices
from ...allocator.model.items import Purpose
from ...allocator.model.options import ChosenOptions, Control
from ...allocator.model.plan import CurvePoint, Progress, QualityReport
from ...common.choices import ExportFormat, Method, Objects, Strategy, TaskKind, Tool
from ...common.values import Choice
from ...common.webhooks.model import Webhook
from .image_schemas import Id, ImagesRequest


class SavedFinder(Choice):
    batch: Id | None = Field(None, description="Take this batch's")
    file: Annotated[Base64Bytes, Strict(False)] | None = Field(None, description="In base64")

    @model_validator(mode="after")
    def _one_source(self) -> Self:
        if bool(self.batch) == bool(self.file):
            raise ValueError("give either batch or file")
        return self


class BatchRequest(ImagesRequest, ChosenOptions):
    detector: bool | Annotated[str, Field(min_length=1, max_length=500)] = Field(
        False, description="Find the categories by name: true, or a Hugging Face model"
    )
    finder: SavedFinder | None = Field(None, description="One that was learned earlier")
    budget: Budget
    name: str = Field("", max_length=200)
    start: bool = Field(True, description="False: find masks and plan, but buy nothing yet")
    webhook: Webhook | None = None

    @model_validator(mode="after")
    def _has_images(self) -> Self:
        if not (self.images or self.missing_images):
            raise ValueError("images: a batch needs at least one")
        return self


class Aims(Choice):
    """The options that can be replaced along with a budget."""

    target_quality: float | None = Field(None, gt=0, le=1)
    hourly_rate: float | None = Field(None, gt=0, le=1e9)
    remove_target: bool = Field(False, description="Spend the whole budget, with no audit")

    @model_validator(mode="after")
    def _one_aim(self) -> Self:
        if self.remove_target and self.target_quality:
            raise ValueError("give either target_quality or remove_target")
        return self

    @property
    def changes(self) -> dict[str, float | None]:
        given = self.model_dump(include={"target_quality", "hourly_rate"}, exclude_none=True)
        return given | ({"target_quality": None} if self.remove_target else {})


class StartRequest(Aims):
    budget: Budget | None = Field(None, description="Replaces the batch's budget")


class TopUp(Budget, Aims):
    """Human time to add to the budget."""

    budget: Budget | None = Field(None, description="The same, in the form that other calls take")

    @model_validator(mode="after")
    def _one_unit(self) -> Self:
        if sum(given is not None for given in (self.seconds, self.share, self.budget)) != 1:
            raise ValueError("give one of seconds, share and budget")
        return self


class BatchQuery(BaseModel):
    limit: int = Field(50, ge=1, le=200)
    cursor: str = Field("", pattern=r"^([0-9]{1,12}\.[0-9]{1,9})?$")


class DeleteQuery(BaseModel):
    images: bool = Field(False, description="Also delete its images that nothing else uses")
    payments: bool = Field(False, description="Also delete the record of what its workers are owed")


class ExportQuery(BaseModel):
    format: ExportFormat | Literal["payments"] = "coco"
    split: str = Field("", max_length=40, description="Shares of train, val and test, as 80/20")


class Counts(BaseModel):
    images: int
    items: int
    pending: int = Field(description="Items, as are the next four")
    ok: int
    failed: int
    accepted: int
    removed: int = Field(description="Of those that are ok: people say that they are no object")
    objects: int = Field(description="The rest of those that are ok")
    images_pending: int = Field(description="Nobody has yet said which objects they hold")
    images_failed: int = Field(description="The computer could not search them")
    examples: int
    unlike_examples: int = Field(description="Such images that nobody has looked over")

    @classmethod
    def of(cls, batch: Batch) -> Self:
        own = {"items": batch.listed_items, "objects": batch.ok - batch.removed}
        traits = {"examples": batch.images_example, "unlike_examples": batch.images_unlike}
        return cls.model_validate(dict(batch) | own | traits)


class FinderReply(BaseModel):
    revision: int = Field(description="0 until there is one")
    refitting: bool
    searching: int = Field(description="Images that it is yet to search")
    progress: list[Progress] = Field(description="What each revision expects of itself")

    @classmethod
    def of(cls, batch: Batch) -> Self:
        return cls(
            revision=batch.finder,
            refitting=batch.refitting and not batch.cancelled,
            searching=0 if batch.cancelled else batch.searching,
            progress=batch.headline.progress,
        )


class TaskCounts(BaseModel):
    open: int = Field(description="Waiting for a worker")
    leased: int
    answered: int


class RealTime(BaseModel):
    count: int
    mean_seconds: float


class BatchReply(BaseModel):
    id: str
    name: str
    created_at: float
    state: State
    started: bool
    has_webhook: bool
    objects: Objects
    category: str = Field(description="Of the items that name none")
    categories: list[str]
    learns: bool = Field(description="The computer finds the objects itself")
    detector: str | None
    finder: FinderReply | None
    kinds: list[TaskKind]
    instruction: str
    strategy: Strategy
    method: Method
    tool: Tool
    target_quality: float | None
    lease_seconds: float
    counts: Counts
    by_category: dict[str, int] = Field(description="Objects")
    by_problem: dict[str, int]
    tasks: TaskCounts
    budget_seconds: float
    reserved_seconds: float
    spent_seconds: float
    remaining_seconds: float = Field(description="Neither spent nor reserved for an open task")
    spent_by_purpose: dict[Purpose, float]
    late_seconds: float = Field(description="Payable for late work, beside the budget")
    most_payable_seconds: float = Field(description="The budget, and all that late work may add")
    late_share: float
    least_late_seconds: float = Field(description="What late work may add to any budget")
    payment: float | None = Field(description="Owed so far, each answer at the rate of its day")
    quality: QualityReport | None = Field(description="Null until every image has been tried")
    expected_quality: float | None = Field(description="Once the budget is spent")
    notices: list[str]
    notice_codes: list[str] = Field(description="One for each of the notices")
    control: Control
    prices: Prices
    hourly_rate: float | None
    timings: dict[TaskKind, RealTime] = Field(
        description="How long answers really took: for each object of a check, and for each click"
    )

    @classmethod
    def of(cls, batch: Batch) -> Self:
        options, headline, spent_ms = batch.options, batch.headline, batch.spent_ms
        return cls(
            id=batch.id,
            name=batch.name,
            created_at=batch.created_at,
            state=batch.state,
            started=batch.started,
            has_webhook=batch.has_webhook,
            objects=options.objects,
            category=options.category,
            categories=batch.categories,
            learns=options.learns,
            detector=batch.detector,
            finder=FinderReply.of(batch) if options.learns or batch.refits else None,
            kinds=options.kinds,
            instruction=options.instruction,
            strategy=options.strategy,
            method=options.chosen_method,
            tool=options.chosen_tool,
            target_quality=options.target_quality,
            lease_seconds=options.lease_seconds,
            counts=Counts.of(batch),
            by_category=batch.counted_by("category"),
            by_problem=batch.counted_by("problem"),
            tasks=TaskCounts(open=batch.waiting, leased=batch.leased, answered=batch.answered),
            budget_seconds=batch.budget_ms / 1000,
            reserved_seconds=batch.reserved_ms / 1000,
            spent_seconds=sum(spent_ms.values()) / 1000,
            remaining_seconds=(batch.budget_ms - batch.committed_ms) / 1000,
            late_seconds=batch.late_ms / 1000,
            most_payable_seconds=batch.most_payable_ms / 1000,
            late_share=options.late_share,
            least_late_seconds=options.least_late_ms / 1000,
            payment=batch.payment,
            spent_by_purpose={purpose: ms / 1000 for purpose, ms in spent_ms.items()},
            quality=batch.quality,
            expected_quality=headline.expected_quality,
            notices=[notice.message for notice in batch.notices],
            notice_codes=[notice.code for notice in batch.notices],
            control=options.chosen_control,
            prices=options.prices,
            hourly_rate=options.hourly_rate,
            timings={
                kind: RealTime(count=count, mean_seconds=seconds)
                for kind, (count, seconds) in batch.timings.items()
            },
        )


class BatchPage(BaseModel):
    batches: list[BatchReply]
    next: str | None


class PlanReply(BaseModel):
    points: list[CurvePoint] = Field(description="Empty until every image has been tried")
    pending: int = Field(description="Items and images that have not been tried yet")
    expected_quality: float | None = Field(description="At the batch's own budget")
    target_margin: float = Field(description="With a target, work goes this far beyond it")
    target_check_seconds: float = Field(description="With a target, checks and an audit add this")
    unlike_examples: list[str] = Field(description="The ids of the first few such images")
    quality_basis: Literal["predicted"] = "predicted"
