"""Makes an item's next mask version from a ranking or from people's answer."""

from typing import Any

import numpy as np

from ..common.choices import ACCEPTABLE, KINDS, TaskKind
from ..common.masks.geometry import Box
from ..common.masks.overlap import best_fit, mask_overlap
from ..common.masks.patch import MaskPatch, extent
from ..common.messages.segmentation import Candidate, Ranking
from .model.expectations import HARDER_ONCE_REFUSED, first_prospects, once_picked, once_refused
from .model.items import (
    Item,
    MaskStore,
    MaskVersion,
    Observation,
    Source,
    StoredCandidate,
    Task,
    Topic,
)
from .model.options import BatchOptions
from .quality_control.checks import SAME_SHAPE

MOST_CHOICES = 4
FAR_WORSE = 0.2  # a fall in predicted quality
_TIGHT_FIT = 0.85
_DISTINCT = 0.95


class Versions:
    def __init__(self, options: BatchOptions, masks: MaskStore) -> None:
        self.options = options
        self.masks = masks

    def automatic(self, ranking: Ranking, *, rough: bool) -> MaskVersion:
        best = self._keep(ranking.best)
        prospects = first_prospects(self.options, ranking.prospects)
        candidates = self._shortlist(ranking) if self.options.strategy == "adaptive" else []
        return MaskVersion(
            **dict(best), rough=rough, candidates=candidates or [best], prospects=prospects
        )

    def polished(self, start: MaskVersion, ranking: Ranking) -> MaskVersion:
        """The tool's result on the computer's own mask."""
        if self.options.chosen_method == "neural":
            candidate = ranking.best.model_copy(update=rating(start).model_dump(exclude={"mask"}))
            ranking = ranking.no_surer_than(Ranking(ranked=[candidate], prospects=start.prospects))
        return self.automatic(ranking, rough=False)

    def known(self, key: str) -> MaskVersion:
        return MaskVersion(mask=key, origin="gold", source="draw", quality=1, low=1, high=1)

    def drawn(self, key: str, source: Source = "draw", origin: str = "person") -> MaskVersion:
        quality = self.options.drawing_quality
        low = max(3 * quality - 2, 0)  # a few drawings are far worse than the rest
        return MaskVersion(mask=key, origin=origin, source=source, quality=quality, low=low, high=1)

    def empty(self, item: Item, task: Task) -> MaskVersion:
        key = self.masks.put(MaskPatch.of(np.zeros((1, 1), bool), item.shape))
        version = self.drawn(key, task.kind, "no-object")
        if item.versions[task.about].quality < SAME_SHAPE:
            return version
        return amend(version, doubtful=True, candidates=item.versions[task.about].candidates)

    def picked(self, item: Item, task: Task, choice: int | None) -> MaskVersion:
        before = item.versions[task.about]
        if choice is None:
            return self._refused(before, self._overruled(item, task))
        candidates = before.candidates or [before]
        chosen = candidates[choice]
        is_same = chosen.mask == before.mask
        is_drawing = is_same and before.source == "draw"
        quality = once_picked(chosen.quality)
        overruled = self._overruled(item, task)
        return MaskVersion(
            mask=chosen.mask,
            origin=chosen.origin,
            quality=quality,
            low=min(max(chosen.low, ACCEPTABLE), quality),
            high=max(chosen.high, (1 + quality) / 2),
            source=before.source if is_same and before.source != "auto" else "pick",
            workers=before.workers if is_same else [],
            at_stake=max(before.quality - chosen.quality, 0),
            rough=overruled.rough and chosen.mask == overruled.mask,
            candidates=candidates,
            prospects={} if is_drawing else _beyond("pick", overruled.prospects),
        )

    def refined(self, item: Item, task: Task, box: Box | None, ranking: Ranking) -> MaskVersion:
        """The tool's mask, unless the standing one fits the person's box and looks better."""
        before = item.versions[task.about]
        best = self._keep(ranking.best)
        if self.options.strategy != "adaptive":
            return MaskVersion(**dict(best), source=task.kind, candidates=[best, rating(before)])
        fit = best_fit(box, [extent(self.masks.get(before.mask))]) if box else 0
        if fit >= _TIGHT_FIT and before.quality > best.quality:
            best = rating(before)
        prospects = _beyond(task.kind, before.prospects)
        if "pick" in ranking.prospects:
            prospects["pick"] = ranking.prospects["pick"]
        return MaskVersion(
            **dict(best),
            source=task.kind,
            doubtful=best.quality < before.quality - FAR_WORSE,
            candidates=self._distinct([best, rating(before), *self._shortlist(ranking)]),
            prospects=prospects,
        )

    def rescored(self, item: Item, task: Task, score: float) -> MaskVersion | None:
        """A drawing that the predictor rates far below the mask that it replaced."""
        before, drawing = item.versions[task.about], item.versions[-1]
        if score >= max(before.quality, ACCEPTABLE) - FAR_WORSE:
            return None
        return amend(drawing, quality=(score + drawing.quality) / 2, low=0, doubtful=True)

    def observations(
        self, before: MaskVersion, after: MaskVersion, task: Task
    ) -> list[Observation]:
        """What the first answer to a question showed about the predictions behind it."""
        worker = task.answer.worker if task.answer else ""
        is_drawn = task.kind == "draw"
        observations = []
        if before.source != "draw" and not before.rough:
            agreement = self.agreement(before.mask, after.mask)
            if is_drawn:
                observed = agreement
            elif before.mask == after.mask:
                observed = after.quality
            else:  # two of the computer's masks share about half of their errors
                observed = agreement * (1 + after.quality) / 2
            observations.append(
                Observation(worker, topic_of(before), before.quality, observed, is_drawn)
            )
        if task.kind != "draw" and task.purpose == "work" and task.kind in before.prospects:
            observations.append(
                Observation(worker, task.kind, before.prospects[task.kind], after.quality)
            )
        return observations

    def agreement(self, first: str, second: str) -> float:
        return 1.0 if first == second else mask_overlap(*map(self.masks.get, (first, second)))

    def _refused(self, before: MaskVersion, standing: MaskVersion) -> MaskVersion:
        if before.origin == "no-object":
            return amend(before, doubtful=False, candidates=[])
        quality = once_refused(standing.quality)
        prospects = {
            kind: expected * (1 if kind == "draw" else HARDER_ONCE_REFUSED)
            for kind, expected in _beyond("pick", standing.prospects).items()
        }
        return amend(
            standing,
            quality=quality,
            low=min(standing.low, quality / 2),
            high=min(standing.high, ACCEPTABLE),
            doubtful=False,
            prospects=prospects,
        )

    def _overruled(self, item: Item, task: Task) -> MaskVersion:
        """What to go on from if a pick rejects the standing mask: a second opinion undoes it."""
        version = item.versions[task.about]
        if task.purpose == "work" or version.first_task is None:
            return version
        return item.versions[item.tasks[version.first_task].about]

    def _shortlist(self, ranking: Ranking) -> list[StoredCandidate]:
        return [self._keep(ranking.ranked[index]) for index in ranking.shortlist[:MOST_CHOICES]]

    def _distinct(self, masks: list[StoredCandidate]) -> list[StoredCandidate]:
        kept: list[StoredCandidate] = []
        for mask in masks:
            if len(kept) < MOST_CHOICES and all(
                self.agreement(mask.mask, other.mask) < _DISTINCT for other in kept
            ):
                kept.append(mask)
        return kept

    def _keep(self, candidate: Candidate) -> StoredCandidate:
        key = self.masks.put(candidate.mask)
        return StoredCandidate(
            mask=key,
            origin=candidate.origin,
            quality=candidate.quality,
            low=candidate.low,
            high=candidate.high,
        )


def amend(version: MaskVersion, **changes: Any) -> MaskVersion:
    return version.model_copy(update=changes)


def rating(version: MaskVersion) -> StoredCandidate:
    return StoredCandidate(
        **{name: getattr(version, name) for name in StoredCandidate.model_fields}
    )


def topic_of(version: MaskVersion) -> Topic:
    return "auto" if version.first_task is None else "assisted"


def _beyond(kind: TaskKind, prospects: dict[TaskKind, float]) -> dict[TaskKind, float]:
    """Only a task that asks more of a person can add to this one."""
    harder = KINDS[KINDS.index(kind) + 1 :]
    return {other: quality for other, quality in prospects.items() if other in harder}
