"""Learns, saves and loads finders, which find every wanted object in an image."""

from collections.abc import Callable, Sequence
from typing import Protocol

from pydantic import ValidationError

from ..common.errors import InvalidInput
from ..common.imaging.picture import Picture
from ..common.messages.objects import Example, Found, Wanted
from .detector.finder import NAMED, NamedFinder, learn_by_name
from .finder.learned import MAGIC, LearnedFinder
from .finder.learning import learn_finder
from .finder.look import look_of

__all__ = ["Finder", "learn", "load_finder", "look_of"]


class Finder(Protocol):
    @property
    def wanted(self) -> Wanted: ...

    def find(self, picture: Picture) -> Found: ...

    def to_bytes(self) -> bytes: ...


def learn(
    wanted: Wanted, examples: Sequence[Example], picture_of: Callable[[str], Picture]
) -> Finder:
    """`picture_of` gives the picture that an example names."""
    if wanted.detector:
        return learn_by_name(wanted, examples, picture_of)
    return learn_finder(wanted, examples, picture_of)


def load_finder(data: bytes) -> Finder:
    """Read what `Finder.to_bytes` gave."""
    if not data.startswith(MAGIC + NAMED):
        return LearnedFinder.from_bytes(data)
    try:
        return NamedFinder.model_validate_json(data.removeprefix(MAGIC))
    except ValidationError as error:
        raise InvalidInput("This is not a saved finder.", code="invalid_finder") from error
