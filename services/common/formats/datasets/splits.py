"""Train, val and test, by image. An image's side depends on its name alone."""

import hashlib
import re
from collections.abc import Iterable
from itertools import accumulate
from typing import get_args

from ...choices import Side
from ...errors import InvalidInput

SIDES: tuple[Side, ...] = get_args(Side)
Shares = tuple[float, ...]  # of the sides, in their order; they add up to 1

_SIDE_NAME = re.compile(
    r"(?i)(?:.*[_-])?(?:(train)(?:ing)?|(val)(?:id|idation)?|(test)(?:ing|-dev)?)[\d_-]*"
)


def parse_split(text: str) -> Shares:
    """Read `80/20` or `70/20/10`."""
    parts = [part.strip().removesuffix("%") for part in text.split("/")]
    if len(parts) in (2, 3) and all(re.fullmatch(r"\d{1,3}(\.\d+)?", part) for part in parts):
        shares = tuple(float(part) / 100 for part in parts)
        if abs(sum(shares) - 1) < 1e-6:
            return shares
    raise InvalidInput(
        f"A split is percentages that add up to 100, as in 80/20 or 70/20/10, not {text!r}."
    )


def side_of(name: str, shares: Shares) -> str:
    # The 0 is part of what is hashed, so without it every image would be dealt anew.
    digest = hashlib.sha256(f"0 {name}".encode(errors="replace")).digest()
    place = int.from_bytes(digest[:6]) / 2**48
    return SIDES[sum(place >= end for end in accumulate(shares[:-1]))]


def side_named(names: Iterable[object]) -> str | None:
    """The side that the first telling name means, such as `valid` or `instances_train2017`."""
    for name in names:
        if isinstance(name, str) and (match := _SIDE_NAME.fullmatch(name)):
            return next(filter(None, match.groups())).lower()
    return None
