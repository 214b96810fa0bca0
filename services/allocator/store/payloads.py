"""The payloads of the steps that only batches take."""

from ...common.choices import Queue
from ...common.messages.payloads import RefitStep
from ...common.messages.step import Step
from ..model.items import Answer
from ..model.surveys import FindAnswer


class BeginBatch(Step):
    queue: Queue = "allocate"
    batch: str
    first: int = 0  # the first of the entries that have just joined


class PlanBatch(Step):
    queue: Queue = "allocate"
    batch: str


class PurgeBatch(Step):
    queue: Queue = "allocate"
    batch: str
    with_images: bool = False


class TakeAnswer(Step):
    queue: Queue = "allocate"
    batch: str
    task: str
    index: int
    number: int
    answer: Answer


class TakeVerdicts(Step):
    queue: Queue = "allocate"
    batch: str
    task: str
    numbers: dict[int, int]  # of each item's own task, by its index
    answers: dict[int, Answer]


class TakeFind(Step):
    queue: Queue = "allocate"
    batch: str
    task: str
    survey: int
    number: int
    answer: FindAnswer


class GatherExamples(RefitStep):
    queue: Queue = "allocate"
    distrusted: list[str]
