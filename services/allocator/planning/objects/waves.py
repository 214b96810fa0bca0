"""Collects a plan's directives for surveys: one an image at most, from the same money as items."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from ....common.arrays import Flags
from ....common.masks.geometry import Box
from ...model.items import Purpose
from ...model.options import BatchOptions
from ...model.plan import SurveyAction, SurveyDirective
from ..waves import Wave
from .views import Views

LEAST_ACTIONS = 4  # clicks that there must be money for


class SurveyWave:
    def __init__(self, options: BatchOptions, views: Views, wave: Wave) -> None:
        self._options, self._views, self.items = options, views, wave
        self.directives: list[SurveyDirective] = []
        self.free: Flags = np.array([not each.busy for each in views.surveys], bool)
        # A search may replace an image's items, and a find has them on screen. A test does neither.
        is_tested = [bool(s.open_find and s.open_find.purpose == "gold") for s in views.surveys]
        self.holds_items: Flags = ~self.free & ~np.array(is_tested, bool)
        self.has_finds = any(s.open_find and s.open_find.purpose != "gold" for s in views.surveys)

    def keep_off(self, places: list[int]) -> None:
        """Buy nothing on these surveys, nor on the items that any survey holds."""
        self.free[places], self.holds_items[places] = False, True
        self.items.free &= self._views.for_rows(self.holds_items[self._views.survey]) == 0

    def direct(
        self, place: int, action: SurveyAction, workers: Iterable[str] = (), **terms: Any
    ) -> None:
        survey = self._views.surveys[place]
        self.free[place], self.holds_items[place] = False, True
        self.directives.append(
            SurveyDirective(survey.number, survey.revision, action, workers=tuple(workers), **terms)
        )

    def buy(
        self,
        place: int,
        view: Box,
        shown: float,
        allowance_ms: float,
        money_ms: float,
        purpose: Purpose = "work",
        **terms: Any,
    ) -> int:
        """Returns what the `find` reserves, or 0. It gets less allowance if money is short."""
        prices = self._options.prices
        looking_ms = prices.looking_ms(int(shown * 1.5))  # some of the neighbours reach into it
        most_ms = int(min(looking_ms + allowance_ms, money_ms, self.items.left_ms))
        is_affordable = most_ms >= looking_ms + min(LEAST_ACTIONS * prices.click_ms, allowance_ms)
        if not (self.free[place] and is_affordable and "find" in self._options.kinds):
            return 0
        self.items.left_ms -= most_ms
        self.has_finds |= purpose != "gold"
        terms |= {"most_ms": most_ms, "allowance_ms": int(allowance_ms)}
        self.direct(place, "find", view=view, purpose=purpose, **terms)
        return most_ms

    @property
    def opened(self) -> int:
        """How many images it makes busy."""
        return sum(each.action in ("find", "search") for each in self.directives)
