"""The payloads of the steps that only batches take."""

from ...common.choices import Queue
from ...common.messages.step import Step
from ..model.items import Answer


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
