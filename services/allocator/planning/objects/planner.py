"""Decides what to learn from, search and buy next, by expected panoptic quality for each second."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ...model.options import BatchOptions
from ...model.plan import Plan, Refit, Situation
from ...model.summaries import GOLD, Table
from ...model.survey_summaries import SurveySummary
from ..control import QualityControl
from ..knapsack import Steps
from ..planting import Planting
from ..sent_back import buy_requests, make_room
from ..waves import Wave
from .assessment import ObjectAssessment
from .control import FindControl
from .learning import Learning
from .offers import offers
from .report import report
from .views import Views
from .waves import SurveyWave
from .work import Work

_FRESH_ENOUGH = 200  # images that the latest finder has searched, to choose among
_ANSWERS_WHILE_TESTING = 4


class ObjectPlanner:
    learning_kind, work_kind = Learning, Work  # experiments leave out parts of these

    def __init__(
        self,
        options: BatchOptions,
        situation: Situation,
        table: Table,
        surveys: Sequence[SurveySummary],
    ) -> None:
        self.options, self.situation, self.rows = options, situation, table.rows
        self.views = views = Views.of(surveys, self.rows)
        table = replace(table, finds=views.histories(self.rows))
        self.control = QualityControl(options, situation, table)
        self.finds = FindControl(self.control, views)
        self.wave = Wave(options, self.rows, situation.budget_ms - situation.committed_ms)
        self.survey_wave = SurveyWave(options, views, self.wave)
        self.assessment = ObjectAssessment(options, table, views, self.control, self.wave.left_ms)
        self.audit = self.assessment.audit
        self.learning = self.learning_kind(options, situation, views, self.rows)
        self.work = self.work_kind(
            self.assessment, self.learning, self.control, self.finds, self.survey_wave
        )
        self.planting = Planting(self.control)

    def plan(self) -> Plan:
        """The machine goes first, since what it finds need not be bought."""
        wave, started = self.wave, self.situation.started
        self.control.clear_up(wave)
        self.finds.clear_up(self.survey_wave)
        unfunded = buy_requests(wave, self.rows) if started else []
        make_room(wave, self.rows, unfunded)
        may_buy = started and not (self.assessment.masks_are_fixed or self.survey_wave.directives)
        # The first finder has nothing but the first answers, so it waits until they are checked.
        is_checking = may_buy and self.work.buy_second_looks() and not self.situation.finder
        is_settled = not (is_checking or self.survey_wave.directives or self.audit.members)
        refit = self.learning.refit(self.control.distrusted) if is_settled else None
        is_waiting = self._search(refit) or is_checking

        steps = offers(self.assessment, self.control, self.finds)
        held_back = may_buy and not is_waiting and self._buy_work(steps)
        if started and not (refit or self._has_directives()):
            self._buy_audit()
        is_testing = may_buy and self._awaited() > 0 and self._buy_tests(steps)
        if not (refit or self._awaited() or self._has_directives()):
            self._withdraw_tests()

        answers = self._awaited() + bool(refit)  # until the next plan
        done = started and not (answers or self._has_directives())
        if not (is_waiting or self.learning.lacks_examples):
            answers -= answers // 2
        if is_testing:
            answers = min(answers, _ANSWERS_WHILE_TESTING)
        return Plan(
            directives=[each for each in wave.directives if started or each.action == "reconsider"],
            report=report(self.work, steps, len(unfunded), done=done),
            done=done,
            replan_at=self._busy() + bool(refit) - answers,
            held_back=held_back,
            cleared=self.planting.cleared,
            wants_newcomer=self.control.wants_newcomer(wave),
            survey_directives=self.survey_wave.directives,
            refit=refit,
        )

    def _search(self, refit: Refit | None) -> bool:
        """Returns whether people's tasks had better wait for the machine."""
        wave, stale = self.survey_wave, self.learning.stale()
        is_refitting = refit is not None or self.situation.is_refitting
        due = [] if is_refitting else [place for place in stale if wave.free[place]]
        for place in due[: self.learning.room_to_search()]:
            wave.direct(place, "search")
        wave.keep_off(stale)
        is_searching = bool(due) or any(s.busy and not s.open_find for s in self.views.surveys)
        return is_refitting or (is_searching and int(wave.free.sum()) < _FRESH_ENOUGH)

    def _buy_work(self, steps: Steps) -> bool:
        """Returns whether any is held back."""
        if self.learning.lacks_examples:
            self.work.buy_examples()
            if self._awaited() or not self.situation.finder:
                return False
        return self.work.buy(steps)

    def _buy_tests(self, steps: Steps) -> bool:
        if len(self.control.workforce) < 2 and not self.rows["gold"].any():
            return False
        work, wave = self.work, self.survey_wave
        is_testing = self.finds.buy_tests(wave, self.planting.due, work.money_ms)
        wave.keep_off([])
        return self.planting.buy(self.wave, work.money_ms, work.least_gain(steps)) or is_testing

    def _withdraw_tests(self) -> None:
        self.wave.withdraw(self.rows["open_purpose"] == GOLD)
        for place in self.finds.waiting_tests:
            self.survey_wave.direct(place, "withdraw")

    def _buy_audit(self) -> None:
        audit, wave = self.audit, self.survey_wave
        if self.options.target_quality is None:
            for place, survey in enumerate(self.views.surveys):
                if survey.open_find and survey.open_find.purpose == "audit":
                    wave.direct(place, "withdraw")
        if not self.assessment.report or (self._awaited() and not audit.members):
            return
        if not audit.members and (self.finds.waiting_tests or len(self.planting.waiting)):
            return  # they are withdrawn first, since they hold their images
        for place, box, weight in audit.draw(audit.lacking(self.wave.left_ms)):
            is_short = self.wave.left_ms < audit.allowance_ms + audit.price_ms
            terms = {
                "workers": self.finds.involved_in(place),
                "audit": audit.number,
                "weight": weight,
            }
            if is_short and self._awaited():
                break  # the open ones will give back what they don't use
            if not wave.buy(place, box, 0, audit.allowance_ms, np.inf, "audit", **terms):
                break  # the order of the draws must hold

    def _has_directives(self) -> bool:
        return bool(self.wave.directives or self.survey_wave.directives)

    def _busy(self) -> int:
        items = int(self.rows["busy"].sum()) + self.wave.opened
        surveys = sum(each.busy for each in self.views.surveys) + self.survey_wave.opened
        return items + surveys + self.situation.is_refitting

    def _awaited(self) -> int:
        """A test waits for a worker who may never come, so nothing waits for it."""
        opened = [each.purpose for each in self.wave.directives]
        opened += [each.purpose for each in self.survey_wave.directives]
        tests = len(self.planting.waiting) + len(self.finds.waiting_tests)
        return self._busy() - tests - opened.count("gold")
