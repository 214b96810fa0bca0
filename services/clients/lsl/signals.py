"""Reads a device's samples as replies to the question on screen."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from statistics import fmean
from typing import Any, Protocol

from ...common.errors import InvalidInput

Reply = dict[str, Any]  # a message for a session's stream, less its question number
Reading = str | float


class Decoder(Protocol):
    def reset(self) -> None:
        """Forget what was heard for the previous question."""

    def decode(self, reading: Reading, seconds: float) -> Reply | None:
        """Take a sample stamped `seconds` into the time for answering."""


def marker_text(reading: Reading) -> str:
    """One spelling for 770, 770.0 and "770", and one for "Yes" and "yes"."""
    return reading.strip().casefold() if isinstance(reading, str) else f"{reading:.15g}"


@dataclass(frozen=True)
class Markers:
    """Each known marker is a reply. Others, such as the start of a trial, are passed over."""

    replies: Mapping[str, Reply]

    @classmethod
    def of(
        cls,
        yes: Sequence[str] = (),
        no: Sequence[str] = (),
        undecided: Sequence[str] = (),
        undo: Sequence[str] = (),
    ) -> "Markers":
        if bool(yes) != bool(no):
            raise InvalidInput("Name the markers for both yes and no, or for neither.")
        meanings: list[tuple[Sequence[str], Reply]] = [
            (yes or ("yes", "1"), {"answer": True}),
            (no or ("no", "0"), {"answer": False}),
            (undecided or ("undecided",), {"p_yes": 0.5}),
            (undo or ("undo",), {"action": "undo"}),
        ]
        replies: dict[str, Reply] = {}
        for markers, reply in meanings:
            for marker in markers:
                if replies.setdefault(marker_text(marker), reply) != reply:
                    raise InvalidInput(f"The marker {marker!r} has two meanings. Give it one.")
        return cls(replies)

    def reset(self) -> None:
        pass

    def decode(self, reading: Reading, seconds: float) -> Reply | None:
        return self.replies.get(marker_text(reading))


@dataclass
class Probabilities:
    """A classifier's probability of yes: the first one, or the mean over a window.

    Outputs of one trial overlap in time, so multiplying them would count the same evidence twice.
    """

    window_seconds: float = 0.0
    _heard: list[float] = field(default_factory=list)

    def reset(self) -> None:
        self._heard.clear()

    def decode(self, reading: Reading, seconds: float) -> Reply | None:
        p_yes = float(reading)
        if math.isnan(p_yes):
            return None
        if not 0 <= p_yes <= 1:
            raise InvalidInput(
                f"The stream sent {p_yes:g}, which is not a probability. "
                "If it sends markers, name them with --yes and --no."
            )
        self._heard.append(p_yes)
        return {"p_yes": fmean(self._heard)} if seconds >= self.window_seconds else None
