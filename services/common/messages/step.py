"""What every step of a job has: a name, a queue, and what follows if it fails."""

from typing import Any, ClassVar

from pydantic import computed_field
from pydantic.alias_generators import to_snake

from ..choices import Queue
from ..logs import LOGGED_IDS
from ..values import Value


class Step(Value):
    """What a worker is to do next. It may run more than once, and is tried until it succeeds."""

    kinds: ClassVar[dict[str, type["Step"]]] = {}
    queue: Queue

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        Step.kinds[to_snake(cls.__name__)] = cls

    @computed_field  # type: ignore[prop-decorator]
    @property
    def name(self) -> str:
        return to_snake(type(self).__name__)

    def logged_ids(self) -> dict[str, str]:
        return {name: getattr(self, name) for name in LOGGED_IDS if hasattr(self, name)}


class FallibleStep(Step):
    """A step that is given up if it keeps failing."""

    def on_failure(self, cause: str) -> Step | None:
        """The step that records the failure, if anything needs to know."""
        return None
