"""Keeps a few planted tasks waiting for the workers who are due for a test."""

from collections import Counter, defaultdict

import numpy as np

from ...common.choices import ITEM_KINDS
from ..model.summaries import BOX, DRAW, GOLD, PICK, REDUNDANCY
from ..quality_control.trust import CARELESS_SHARE, CLEARED_ABOVE
from .control import QualityControl
from .waves import Wave

_SOUND = 0.8  # the least quality of a mask to plant
_MOST_WAITING = 50
_MOST_TESTS = 5  # to settle a doubt
_ANSWERS_A_TEST = 40  # after which even a careful worker is tested again
_IDLE_DRAWINGS = 2
_SCARCE = 0.05  # what a pick's price would gain if it were spent on work instead
_PICKS_TO_REPAY = 12  # what must be left to spend for each worker, in that case


class Planting:
    def __init__(self, control: QualityControl) -> None:
        self._control, self._rows, trust = control, control.rows, control.trust
        self._kinds: dict[str, Counter[str]] = defaultdict(Counter)
        for _, history in control.table.every_history:
            for worker, kind, unchanged in history.answers:
                self._kinds[worker]["unchanged" if unchanged and kind != "find" else kind] += 1
        self.waiting = np.flatnonzero(self._rows["open_purpose"] == GOLD)
        self.due = sorted(filter(self._is_due, control.workforce - trust.vouched_for))
        self.cleared = tuple(sorted({*control.workforce, *trust.vouched_for} - {*self.due}))

    def buy(self, wave: Wave, money_ms: int, least_gain: float) -> bool:
        """Returns whether someone in doubt is being tested, so that the next plan is urgent."""
        control, rows = self._control, self._rows
        allowance = min(control.most_gold_ms - rows["gold_ms"].sum(), money_ms)
        prices = control.options.prices
        # Among two people, one's word alone must not be the test of the other.
        is_confirmed = rows["confirmed" if len(control.workforce) > 2 else "confirmed_twice"]
        is_sound = is_confirmed & (rows["quality"] >= _SOUND) & ~rows["accepted"]
        known = np.flatnonzero((rows["gold"] | is_sound) & control.has_fresh_eyes & wave.free)
        # The operator's gold comes first, and then the masks that fewest workers have seen.
        known = known[
            np.lexsort((-rows["quality"][known], rows["gold_ms"][known], ~rows["gold"][known]))
        ].tolist()

        lacking, is_urgent = 0, False
        due = self.due
        is_scarce = least_gain > _SCARCE and money_ms < _PICKS_TO_REPAY * prices.ms("pick") * len(
            control.workforce
        )
        if is_scarce:  # a test would cost more work than it could save, unless there is a doubt
            due = [w for w in due if control.trust.of_worker(w) < 1 - 1.5 * CARELESS_SHARE]
        for worker in due[len(self.waiting) : _MOST_WAITING]:
            kind = self._kind_for(worker)
            if (allowance := allowance - prices.ms(ITEM_KINDS[kind])) < 0:
                break
            row = next((row for row in known if not self._has_seen(worker, row)), None)
            if row is None:
                lacking += 1
                continue
            known.remove(row)
            is_urgent |= control.trust.of_worker(worker) < CLEARED_ABOVE
            wave.buy(row, kind, "gold", only=(worker,) if kind == DRAW else ())
        self._have_confirmed(wave, lacking)
        answers = sum(kinds.total() for kinds in self._kinds.values())
        return is_urgent or (lacking > 1 and answers < _MOST_TESTS * len(control.workforce))

    def _have_confirmed(self, wave: Wave, count: int) -> None:
        """Someone must confirm a mask before another person can be tested on it."""
        control, rows = self._control, self._rows
        if len(control.workforce) < 3:
            return
        count -= int((rows["open_purpose"] == REDUNDANCY).sum())
        count -= sum(each.action == "opinion" for each in wave.directives)
        sound = np.flatnonzero(control.may_be_judged & wave.free & (rows["quality"] >= _SOUND))
        for row in sound[np.argsort(-rows["quality"][sound], kind="stable")][: max(count, 0)]:
            control.buy_opinion(wave, int(row))

    def _is_due(self, worker: str) -> bool:
        trust, kinds = self._control.trust, self._kinds[worker]
        tests = sum(check.test != "peer" for _, check in trust.checks.get(worker, ()))
        routine = kinds.total() // _ANSWERS_A_TEST
        is_doubted = trust.of_worker(worker) < CLEARED_ABOVE or self._passes_all(worker)
        return tests < routine + (_MOST_TESTS if is_doubted else 1)

    def _passes_all(self, worker: str) -> bool:
        kinds = self._kinds[worker]
        return kinds["unchanged"] >= _IDLE_DRAWINGS and not kinds["draw"]

    def _kind_for(self, worker: str) -> int:
        """The cheapest kind that would show what this worker does."""
        if self._passes_all(worker):
            return DRAW
        kinds = self._kinds[worker]
        return BOX if kinds["box"] >= 4 and not kinds["pick"] else PICK

    def _has_seen(self, worker: str, row: int) -> bool:
        history = self._control.table.histories.get(row)
        return history is not None and worker in history.workers
