"""When a one-object batch learns from its answers, and which images it then searches again."""

import numpy as np

from ...common.arrays import Flags
from ...common.limits import MAX_ONE_OBJECT_EXAMPLES
from ..model.plan import Refit
from ..model.summaries import DRAWN, PARTICULAR
from .control import QualityControl
from .waves import Wave

_LEAST_GIVEN, _LEAST_ANSWERS = 3, 8
_GROWTH = 2  # of the examples, from one refit to the next
_GIVEN_NEWS = 0.25  # or this share of them, if the news is the operator's own masks
_ENOUGH = 4 * MAX_ONE_OBJECT_EXAMPLES  # beyond which newer answers would teach no more
_SEARCHES_AT_ONCE = 256


class Learning:
    """Nothing is learned once an audit has begun, since new masks would make it untrue."""

    def __init__(self, control: QualityControl) -> None:
        self._control, self._situation = control, control.situation
        self._rows = rows = control.rows
        is_on = control.options.adapts and self._situation.can_refit
        self._is_open: Flags = (rows["finder"] >= 0) & (is_on and not (rows["audit"] >= 0).any())
        self.refit = self._due() if self._is_open.any() else None
        self.is_refitting = bool(self.refit) or self._situation.is_refitting

    def search(self, wave: Wave) -> bool:
        """Search again, worst first. Returns whether new work should wait for the computer."""
        rows = self._rows
        if self.is_refitting:  # only the operator's examples are worth keeping people idle for
            return not rows["first_tasks"].any()
        stale = np.flatnonzero(
            self._is_open & (rows["finder"] < self._situation.finder) & wave.free
        )
        searching = int(rows["searching"].sum())
        room = max(_SEARCHES_AT_ONCE - searching, 0)
        for row in stale[np.argsort(rows["quality"][stale], kind="stable")][:room].tolist():
            wave.direct(row, "search", finder=self._situation.finder)
        wave.free[stale] = False
        is_fresh = wave.free & self._is_open
        return bool(searching or len(stale)) and is_fresh.sum() < _SEARCHES_AT_ONCE

    def _due(self) -> Refit | None:
        if self._situation.is_refitting:
            return None
        rows, distrusted = self._rows, self._control.distrusted
        teaches = rows["teaches"].copy()
        for row, history in self._control.table.histories.items():
            is_theirs = history.authors and set(history.authors) <= set(distrusted)
            teaches[row] &= bool(rows["accepted"][row] or not is_theirs)
        is_given = teaches & rows["accepted"] & (rows["evidence"] == PARTICULAR)
        # Drawings say most. A random spot check keeps the rest from being only the hard cases.
        worth = 4 * is_given + 2 * (rows["evidence"] == DRAWN) + (rows["spot_answers"] > 0)
        chosen = np.flatnonzero(teaches)[np.argsort(-worth[teaches], kind="stable")]
        items = rows["index"][chosen[:MAX_ONE_OBJECT_EXAMPLES]].tolist()
        order = Refit(taught=len(chosen), distrusted=distrusted, items=items)

        last = self._situation.refit
        if last is None:
            return (
                order if is_given.sum() >= _LEAST_GIVEN or len(chosen) >= _LEAST_ANSWERS else None
            )
        has_grown = (
            _GROWTH * max(last.taught, _LEAST_ANSWERS // 2) <= len(chosen) and last.taught < _ENOUGH
        )
        given = set(rows["index"][is_given].tolist()).intersection(items).difference(last.items)
        is_misled = (
            distrusted != last.distrusted and not np.isin(last.items, rows["index"][teaches]).all()
        )
        return (
            order if has_grown or is_misled or len(given) > _GIVEN_NEWS * len(last.items) else None
        )
