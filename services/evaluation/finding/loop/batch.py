"""Runs a batch of many objects in memory: the allocator's own events and plans."""

from collections import Counter
from collections.abc import Callable, Sequence
from functools import partial
from typing import Protocol

from ....allocator.items.change import Change
from ....allocator.items.events import Events
from ....allocator.model.items import Answer, Item, Purpose, Task
from ....allocator.model.options import BatchOptions
from ....allocator.model.plan import Plan, Refit, Situation
from ....allocator.model.summaries import Table
from ....allocator.model.survey_summaries import read_surveys, summarise_survey
from ....allocator.model.surveys import (
    Addition,
    FindAnswer,
    Survey,
    SurveyedImage,
    box_of,
    side_missed_by_detector,
)
from ....allocator.planning.objects.planner import ObjectPlanner
from ....allocator.surveys.events import SurveyChange, SurveyEvents
from ....allocator.surveys.examples import example_of
from ....common.arrays import Singles
from ....common.choices import KINDS, TaskKind
from ....common.masks.patch import MaskPatch
from ....common.messages.clicks import ClickRequest
from ....common.messages.objects import Example, Found, MarkedObject, Wanted
from ....common.messages.segmentation import MaskRequest, Ranking
from ...simulation.batch import Workforce
from ...simulation.store import SimulatedStore
from ..panoptic import MatchCounts, Scores, score, tally
from .people import Labelled, Labeller

LEARNING = BatchOptions(objects="all", learns=True, kinds=list(KINDS))

SurveyEvent = Callable[[SurveyedImage], SurveyChange | None]


class Machine(Protocol):
    """Images go by their names, and finders by whatever `learn` calls them."""

    def look(self, image: str) -> Singles: ...

    def learn(self, wanted: Wanted, examples: Sequence[Example]) -> str: ...

    def find(self, finder: str, image: str) -> Found: ...

    def assist(self, image: str, request: ClickRequest) -> MaskPatch: ...

    def rank(self, image: str, request: MaskRequest) -> Ranking: ...


class ObjectSimulation(SimulatedStore):
    """`planner` lets an experiment leave out a part of the real one."""

    def __init__(
        self,
        images: Sequence[Labelled],
        categories: list[str],
        machine: Machine,
        options: BatchOptions,
        workforce: Workforce,
        planner: type[ObjectPlanner] = ObjectPlanner,
    ) -> None:
        super().__init__(options, list(workforce.people))
        self.labelled, self.machine, self.workforce = images, machine, workforce
        self._wanted = Wanted(categories=categories, detector=options.detector)
        self._planner, self._survey_events = planner, SurveyEvents(options, self.masks)
        self.finders: list[str] = []
        self._refit: Refit | None = None
        self._survey_summaries: dict[int, str] = {}
        self._tallies: dict[int, MatchCounts] = {}
        self.images = [
            SurveyedImage(Survey(number=number, image=each.name, shape=each.shape))
            for number, each in enumerate(images)
        ]
        for image in self.images:
            self.edit(image, self._survey_events.begin)

    def configure(self, options: BatchOptions, workforce: Workforce) -> None:
        """Go on with another target, and other people."""
        self.options, self.workforce, self._workers = options, workforce, list(workforce.people)
        self.events, self._survey_events = (
            Events(options, self.masks),
            SurveyEvents(options, self.masks),
        )

    @property
    def answered(self) -> list[Task]:
        subjects: list[Item | Survey] = [*self.items, *(image.survey for image in self.images)]
        return [task for each in subjects for task in each.tasks if task.answer]

    @property
    def seconds(self) -> float:
        return sum(task.price_ms for task in self.answered) / 1000

    @property
    def seconds_by_task(self) -> Counter[tuple[TaskKind, Purpose]]:
        spent: Counter[tuple[TaskKind, Purpose]] = Counter()
        for task in self.answered:
            spent[task.kind, task.purpose] += round(task.price_ms / 1000)
        return spent

    def scores(self) -> Scores:
        """Of the masks as they stand, against the labels."""
        for number, true in enumerate(self.labelled):
            if number not in self._tallies:
                found = [self._marked(item) for item in self.images[number].present]
                self._tallies[number] = tally(found, true.objects, true.crowds)
        return score(self._tallies.values())

    def edit(self, image: SurveyedImage, event: SurveyEvent) -> None:
        survey, image.next_index = image.survey, len(self.items)
        revisions = {index: item.revision for index, item in image.items.items()}
        change = event(image)
        self._reserve(change and change.opened, change and change.withdrawn)
        self.items += [image.items[index] for index in range(len(self.items), image.next_index)]
        for index, item in image.items.items():
            if revisions.get(index) != item.revision:
                self.commit(item, None)
        self._survey_summaries[survey.number] = summarise_survey(survey)
        self._offer(survey.image, survey.open_task, partial(self._find, image))
        if change and change.search:
            self._search(image)

    def commit(self, item: Item, change: Change | None) -> None:
        self._tallies.pop(item.entry, None)
        super().commit(item, change)

    def decide(self, situation: Situation) -> Plan:
        situation = situation.model_copy(update={"finder": len(self.finders), "refit": self._refit})
        table = Table.of(self._summaries.values())
        surveys = read_surveys(self._survey_summaries.values())
        return self._planner(self.options, situation, table, surveys).plan()

    def follow(self, decided: Plan) -> None:
        super().follow(decided)
        for directive in decided.survey_directives:
            follow = partial(self._survey_events.follow, directive=directive)
            self.edit(self.images[directive.survey], follow)
        if refit := decided.refit:
            told = (example_of(image, self.masks, refit.distrusted) for image in self.images)
            examples = [each for each in told if not each.is_empty]
            self._refit = refit
            if self._wanted.detector or any(each.objects for each in examples):
                self.finders.append(self.machine.learn(self._wanted, examples))

    def rank(self, item: Item, request: MaskRequest) -> Ranking:
        return self.machine.rank(item.image, request)

    def ask(self, worker: str, item: Item, task: Task) -> Answer:
        labeller, shown = self._labeller(worker, item.entry), self._marked(item)
        if task.kind == "check":
            return Answer.of_verdict(labeller.check(shown), worker)
        if task.kind != "click":
            return labeller.other(
                shown.category, box_of(item), task.kind, task.candidates, self.masks
            )
        if not (clicked := labeller.click(shown)):
            return Answer(worker=worker, no_object=True)
        return Answer(
            worker=worker,
            mask=self.masks.put(clicked.mask),
            clicks=len(clicked.clicks),
            unchanged=not clicked.clicks,
        )

    def _search(self, image: SurveyedImage) -> None:
        survey = image.survey
        found = self.machine.find(self.finders[-1], survey.image) if self.finders else None
        searched = partial(
            self._survey_events.searched,
            job_number=survey.job_number,
            look=self.machine.look(survey.image),
            finder=len(self.finders),
            found=found,
        )
        self.edit(image, searched)

    def _find(self, image: SurveyedImage, worker: str) -> None:
        task = image.survey.tasks[-1]
        shown = [MarkedObject(category=s.category, mask=self.masks.get(s.mask)) for s in task.shown]
        clicks = task.allowance_ms // self.options.prices.click_ms
        side = side_missed_by_detector(task.view) if self.options.detector and shown else None
        marks = self._labeller(worker, image.survey.number).find(task.view, shown, clicks, side)
        answer = FindAnswer(
            worker=worker,
            remove=[task.shown[place].item for place in marks.remove],
            relabel={task.shown[place].item: name for place, name in marks.relabel.items()},
            add=[
                Addition(category=name, mask=self.masks.put(each.mask), clicks=len(each.clicks))
                for name, each in marks.add
            ],
            unfinished=marks.unfinished,
        )
        self.edit(image, partial(self._survey_events.answer, number=task.number, answer=answer))

    def _labeller(self, worker: str, number: int) -> Labeller:
        image = self.labelled[number]
        return Labeller(self.workforce, worker, image, partial(self.machine.assist, image.name))

    def _marked(self, item: Item) -> MarkedObject:
        assert item.last_outlined
        return MarkedObject(
            category=item.category or "", mask=self.masks.get(item.last_outlined.mask)
        )
