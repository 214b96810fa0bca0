"""Human time: what each task costs, and budgets as people type them."""

import re
from typing import Annotated, Self

from pydantic import Field, ValidationError, model_validator

from ...common.choices import TaskKind
from ...common.errors import InvalidInput
from ...common.values import Choice

_EXAMPLES = "Write it like 90s, 10 min, 1.5h, 1h 30m or 20%."
_SECONDS_PER_UNIT = {
    **dict.fromkeys(("s", "sec", "secs", "second", "seconds"), 1),
    **dict.fromkeys(("m", "min", "mins", "minute", "minutes"), 60),
    **dict.fromkeys(("h", "hr", "hrs", "hour", "hours"), 3600),
}
_NUMBER = r"([0-9]{1,12}(?:\.[0-9]{1,12})?|\.[0-9]{1,12})"
_CURRENCY = r"(?:[$€£¥₹]|usd|eur|gbp)"
_SPAN = rf"{_NUMBER} ?({'|'.join(sorted(_SECONDS_PER_UNIT, key=len, reverse=True))}) ?"
MAX_BUDGET_SECONDS = 1e9
PAID_CLICKS = 5  # the most that are paid for on one object
USUAL_CLICKS = 2.2
Price = Annotated[float, Field(ge=0.001, le=86_400)]


class Prices(Choice):
    """Seconds charged for one task of each kind."""

    pick: Price = 3
    box: Price = 7
    outline: Price = 20
    draw: Price = 54
    check: Price = Field(default=1.8, description="For each object")
    click: Price = Field(default=3, description="For each click, removal or new category")
    find: Price = Field(default=5, description="For looking over a view")
    shown: Price = Field(default=0.5, description="For each object that a find shows")

    def ms(self, kind: TaskKind) -> int:
        """What a task reserves. A `check` has this for each object, and a `find` adds to it."""
        seconds: float = getattr(self, kind)
        return round(seconds * 1000) * (PAID_CLICKS if kind == "click" else 1)

    def expected_ms(self, kind: TaskKind) -> float:
        return USUAL_CLICKS * self.click_ms if kind == "click" else self.ms(kind)

    @property
    def click_ms(self) -> int:
        return round(self.click * 1000)

    def looking_ms(self, shown: int) -> int:
        """What a `find` costs before any action."""
        return self.ms("find") + round(shown * self.shown * 1000)


class Budget(Choice):
    """Human time, as seconds or as a share of doing every image by hand."""

    seconds: float | None = Field(default=None, ge=0, le=MAX_BUDGET_SECONDS)
    share: float | None = Field(default=None, ge=0, le=10)

    @model_validator(mode="after")
    def _one_unit(self) -> Self:
        if (self.seconds is None) == (self.share is None):
            raise ValueError("give either seconds or share")
        return self


def parse_budget(text: str, hourly_rate: float | None = None) -> Budget:
    """Read a time (`1.5h`), a share (`20%`) or, given an hourly rate, money (`$40`)."""
    try:
        return _read(" ".join(text.lower().split()), hourly_rate)
    except ValidationError:
        raise InvalidInput(f"The budget {text!r} is too large. {_EXAMPLES}") from None


def _read(text: str, hourly_rate: float | None) -> Budget:
    if share := re.fullmatch(rf"{_NUMBER} ?%", text):
        return Budget(share=float(share[1]) / 100)
    if re.fullmatch(rf"(?:{_SPAN}){{1,3}}", text):
        spans = re.findall(_SPAN, text)
        return Budget(seconds=sum(float(count) * _SECONDS_PER_UNIT[unit] for count, unit in spans))
    if money := re.fullmatch(rf"{_CURRENCY} ?{_NUMBER}|{_NUMBER} ?{_CURRENCY}", text):
        if hourly_rate is None or not hourly_rate > 0:
            raise InvalidInput(f"A budget in money needs an hourly rate. {_EXAMPLES}")
        return Budget(seconds=float(money[1] or money[2]) / hourly_rate * 3600)
    if re.fullmatch(_NUMBER, text):
        if float(text) == 0:
            return Budget(seconds=0)
        raise InvalidInput(f"The budget {text!r} needs a unit. {_EXAMPLES}")
    raise InvalidInput(f"{text[:40]!r} is not a budget. {_EXAMPLES}")
