"""Matches a category's name however it is written."""

from collections.abc import Sequence


def place_of(name: str, names: Sequence[str]) -> int | None:
    """Case, spaces and a plural's s do not matter, but a name of the same number comes first."""
    wanted, known = _plain(name), list(map(_plain, names))
    stems = wanted.removesuffix("s"), wanted.removesuffix("es")
    forms = wanted, *stems, f"{wanted}s", f"{wanted}es"
    return next((known.index(form) for form in forms if form and form in known), None)


def _plain(name: str) -> str:
    return "".join(filter(str.isalnum, name.casefold()))
