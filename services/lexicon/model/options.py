"""What a session is started with."""

from typing import Annotated, Self

from pydantic import Field, model_validator

from ...common.choices import LexiconName
from ...common.masks.hints import Hint
from ...common.values import Value
from .ellipses import ELLIPSE_LEXICONS, EllipseLexicon

ErrorRate = Annotated[float, Field(ge=0, lt=0.5)]
Alphabet = Annotated[tuple[int, ...], Field(min_length=5, max_length=5)]
Category = Annotated[str, Field(min_length=1, max_length=200)]


class Options(Value):
    lexicon: LexiconName = "objects"
    # One rate, a pair (meant yes, meant no), or None to estimate them from the answers.
    error_rate: ErrorRate | tuple[ErrorRate, ErrorRate] | None = None
    auto_finish: bool = True
    seed: int = Field(default=0, ge=0)
    alphabet: Alphabet | None = None  # replaces an ellipse lexicon's five alphabet sizes
    hint: Hint | None = None
    category: Category | None = None  # with it, a run of noes asks whether there is any such object

    @property
    def ellipses(self) -> EllipseLexicon | None:
        """The ellipse lexicon, if that is what the session uses."""
        preset = ELLIPSE_LEXICONS.get(self.lexicon)
        return EllipseLexicon(self.alphabet) if preset and self.alphabet else preset

    @model_validator(mode="after")
    def _alphabet_needs_ellipses(self) -> Self:
        if self.alphabet and not self.ellipses:
            raise ValueError("alphabet sizes need the lexicon ellipse-low or ellipse-high")
        return self
