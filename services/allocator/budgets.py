"""Budgets as people type them."""

import re

from pydantic import ValidationError

from ..common.errors import InvalidInput
from .options import Budget

_EXAMPLES = "Write it like 90s, 10 min, 1.5h, 1h 30m or 20%."
_SECONDS_PER_UNIT = {
    **dict.fromkeys(("s", "sec", "secs", "second", "seconds"), 1),
    **dict.fromkeys(("m", "min", "mins", "minute", "minutes"), 60),
    **dict.fromkeys(("h", "hr", "hrs", "hour", "hours"), 3600),
}
_NUMBER = r"([0-9]{1,12}(?:\.[0-9]{1,12})?|\.[0-9]{1,12})"
_CURRENCY = r"(?:[$€£¥₹]|usd|eur|gbp)"
_SPAN = rf"{_NUMBER} ?({'|'.join(sorted(_SECONDS_PER_UNIT, key=len, reverse=True))}) ?"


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
