"""The payloads of the steps that only sessions take."""

from ...common.choices import Queue
from ...common.messages.step import FallibleStep, Step


class Think(FallibleStep):
    queue: Queue = "lexicon"
    session: str

    def on_failure(self, cause: str) -> Step:
        return FailSession(session=self.session, cause=cause)


class FailSession(Step):
    queue: Queue = "lexicon"
    session: str
    cause: str


class FreeSession(Step):
    queue: Queue = "lexicon"
    session: str
    image: str
    with_image: bool = False
