"""Makes an item's next mask version from a ranking or from people's answer."""

from typing import Any

import numpy as np

from ...common.choices import ACCEPTABLE, ITEM_KINDS, MOST_CHOICES, TaskKind
from ...common.masks.geometry import Box
from ...common.masks.overlap import best_fit, mask_overlap
from ...common.masks.patch import MaskPatch, extent
from ...common.messages.objects import FoundObject
from ...common.messages.segmentation import Candidate, Ranking
from ..model.expectations import (
    HARDER_ONCE_REFUSED,
    MOST_AT_STAKE,
    first_prospects,
    once_clicked,
    once_picked,
    once_refused,
)
from ..model.items import (
    GIVEN,
    NO_MASK,
    NO_OBJECT,
    Item,
    MaskStore,
    MaskVersion,
    Observation,
    Source,
    StoredCandidate,
    Task,
)
from ..model.options import CAREFUL_DRAWING, BatchOptions
from ..quality_control.checks import SAME_OBJECT

FAR_WORSE = 0.2  # a fall in predicted quality
UNCONFIRMED = 0.4  # how much of a mask's predicted quality counts against "no object"
_IMPLAUSIBLE, _PLAUSIBLE = 0.45, 0.75  # the predictor's rating of a drawing
BY_HAND = ("person", "consensus")
JUDGEMENTS: tuple[TaskKind, ...] = ("check", "pick")
# For a found mask: the best that a task gives, and how much of the way there it goes. What is hard
# for the finder is hard for SAM too.
_MENDING: dict[TaskKind, tuple[float, float]] = {"box": (0.85, 0.4), "outline": (0.9, 0.6)}
_PICKED_SHARE = 0.3  # of the way to its interval's top, for the best of several masks
_TIGHT_FIT = 0.85
_DISTINCT = 0.95
_TOUCH = 0.98
_SOUND = 0.8  # a found mask that is predicted to be better keeps no alternatives
_SURELY_REAL = 0.8
_LEAST_TO_MEND = 0.1  # the gain that is expected of mending a mask with a problem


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

    def found(self, found: FoundObject) -> MaskVersion:
        """A finder's mask. What a `check` of it would gain is for the planner to say."""
        is_sound = found.ranked[0].quality >= _SOUND
        best, *others = map(self._keep, found.ranked[: 1 if is_sound else MOST_CHOICES])
        hoped = {
            k: best.quality + share * (top - best.quality) for k, (top, share) in _MENDING.items()
        }
        prospects = first_prospects(self.options, hoped | {"check": best.quality})
        if others:
            prospects["pick"] = best.quality + (best.high - best.quality) * _PICKED_SHARE
        candidates = [best, *others] if others else []
        return MaskVersion(**dict(best), candidates=candidates, prospects=prospects)

    def clicked(self, key: str, clicks: int, source: Source = "click") -> MaskVersion:
        quality = once_clicked(clicks, is_match=self.options.learns)
        return MaskVersion(
            mask=key,
            origin="clicks",
            source=source,
            evidence="clicked",
            quality=quality,
            low=2 * quality - 1,
            high=(2 + quality) / 3,
            prospects={"draw": self.options.drawing_quality},
        )

    def removed(self, item: Item, source: Source) -> MaskVersion:
        key = self.masks.put(MaskPatch.empty(item.shape))
        version = self.drawn(key, source, NO_OBJECT)
        return amend(version, evidence="particular", quality=CAREFUL_DRAWING)

    def given(self, ranking: Ranking, *, has_problem: bool) -> MaskVersion:
        """An imported mask. Nothing is bought for a sound one, and a doubtful one is judged first.

        That pick shows it alone, so that it is replaced only once a person has turned it down.
        """
        kept = self._keep(ranking.best).model_copy(update={"origin": GIVEN})
        prospects = first_prospects(self.options, {})
        if not has_problem and kept.quality >= ACCEPTABLE:
            prospects = {}
        elif self.options.strategy == "adaptive" and (judgement := self._judgement):
            # The pick is credited with its price's share of what it and the mending would gain,
            # so that a small budget mends what it has found before it looks for more.
            pick, box = self.options.prices.ms(judgement), self.options.prices.ms("box")
            gain = max(prospects["box"] - kept.quality, _LEAST_TO_MEND) * pick / (pick + box)
            prospects = {judgement: kept.quality + gain}
        return MaskVersion(**dict(kept), source=GIVEN, candidates=[kept], prospects=prospects)

    @property
    def _judgement(self) -> TaskKind | None:
        return next((kind for kind in JUDGEMENTS if kind in self.options.kinds), None)

    def blank(self, item: Item) -> MaskVersion:
        key = self.masks.put(MaskPatch.empty(item.shape))
        return MaskVersion(
            mask=key, origin=NO_MASK, evidence="particular", quality=0, low=0, high=0
        )

    def polished(self, start: MaskVersion, ranking: Ranking) -> MaskVersion:
        """The tool's result on the computer's own mask."""
        if self.options.chosen_method == "neural":
            candidate = ranking.best.model_copy(update=rating(start).model_dump(exclude={"mask"}))
            ranking = ranking.no_surer_than(Ranking(ranked=[candidate], prospects=start.prospects))
        return self.automatic(ranking, rough=False)

    def known(self, key: str) -> MaskVersion:
        return MaskVersion(
            mask=key, origin="gold", source="draw", evidence="particular", quality=1, low=1, high=1
        )

    def drawn(self, key: str, source: Source = "draw", origin: str = "person") -> MaskVersion:
        quality = self.options.drawing_quality
        low = max(3 * quality - 2, 0)  # a few drawings are far worse than the rest
        return MaskVersion(
            mask=key,
            origin=origin,
            source=source,
            evidence="drawn",
            quality=quality,
            low=low,
            high=1,
        )

    def empty(self, item: Item, task: Task) -> MaskVersion:
        """That there is no object is a claim, until a second person has said so too."""
        before = item.versions[task.about]
        claims = [
            each for each in item.tasks if each.counts and each.answer and each.answer.no_object
        ]
        others = sorted({each.worker for each in claims} - {task.worker})
        version = amend(self.removed(item, task.kind), confirmed_by=others)
        if others or item.real < _SURELY_REAL or self.agreement(version.mask, before.mask) == 1:
            return version
        return amend(
            version,
            quality=CAREFUL_DRAWING - UNCONFIRMED * before.quality,
            low=0,
            doubtful=True,
            candidates=before.candidates or [rating(before)],
        )

    def approved(self, before: MaskVersion, key: str, worker: str) -> MaskVersion:
        """A person has found the mask `key` the best of those on offer, and good enough."""
        candidates = before.candidates or [rating(before)]
        chosen = before if key == before.mask else next(c for c in candidates if c.mask == key)
        is_same = chosen is before
        if is_same and before.origin in BY_HAND:
            version = self.drawn(key, before.source, before.origin)
        else:
            was_approved = is_same and before.evidence == "approved"
            picked = once_picked(chosen.quality, is_match=self.options.learns)
            quality = chosen.quality if was_approved else picked
            version = MaskVersion(
                mask=key,
                origin=chosen.origin,
                evidence="approved",
                quality=quality,
                low=min(max(chosen.low, ACCEPTABLE), quality),
                high=max(chosen.high, (1 + quality) / 2),
                source=before.source if is_same and before.source != "auto" else "pick",
                at_stake=min(quality - chosen.quality, MOST_AT_STAKE),
                rough=before.rough and is_same,
                prospects={} if chosen.origin == GIVEN else beyond("pick", before.prospects),
            )
        is_backed = before.evidence != "refused" and self.agreement(key, before.mask) >= SAME_OBJECT
        backers = before.workers if is_backed else []
        return amend(
            version,
            candidates=candidates,
            workers=backers,
            confirmed_by=[worker] if worker and set(backers) - {worker} else [],
        )

    def is_touch(self, key: str, before: MaskVersion) -> bool:
        """Whether a drawing changes so little that it shows no more than an approval would."""
        is_checked = (
            self.options.chosen_control.second_opinions and self.options.drawing_quality < 1
        )
        is_computers = before.origin not in BY_HAND
        return is_checked and is_computers and self.agreement(key, before.mask) >= _TOUCH

    def touched(self, before: MaskVersion, key: str, worker: str) -> MaskVersion:
        passed = amend(self.approved(before, before.mask, worker), mask=key, origin="person")
        return amend(passed, source="draw", rough=False, candidates=[rating(passed)])

    def refused(self, before: MaskVersion) -> MaskVersion:
        """A person has found no mask on offer good enough."""
        quality = once_refused(before.quality, is_match=self.options.learns)
        hoped = first_prospects(self.options, {}) if before.origin == GIVEN else before.prospects
        prospects = {
            kind: expected * HARDER_ONCE_REFUSED for kind, expected in beyond("pick", hoped).items()
        }
        if before.origin in BY_HAND or "draw" in prospects:
            prospects["draw"] = self.options.drawing_quality
        return amend(
            before,
            evidence="refused",
            quality=quality,
            low=min(before.low, quality / 2),
            high=min(before.high, ACCEPTABLE),
            doubtful=False,
            confirmed_by=[],
            prospects=prospects,
        )

    def refined(self, item: Item, task: Task, box: Box | None, ranking: Ranking) -> MaskVersion:
        """The tool's mask, unless the standing one fits the person's box and looks better."""
        before = item.versions[task.about]
        best = self._keep(ranking.best)
        if self.options.strategy != "adaptive":
            candidates = [best, rating(before)]
            return MaskVersion(
                **dict(best), source=task.kind, evidence="assisted", candidates=candidates
            )
        fit = best_fit(box, [extent(self.masks.get(before.mask))]) if box else 0
        if fit >= _TIGHT_FIT and before.quality > best.quality:
            best = rating(before)
        prospects = beyond(task.kind, before.prospects)
        if "pick" in ranking.prospects:
            prospects["pick"] = ranking.prospects["pick"]
        return MaskVersion(
            **dict(best),
            source=task.kind,
            evidence="assisted",
            doubtful=best.quality < before.quality - FAR_WORSE,
            candidates=self._distinct([best, rating(before), *self._shortlist(ranking)]),
            prospects=prospects,
        )

    def rescored(self, item: Item, score: float) -> MaskVersion | None:
        """A drawing that is like neither the mask that it replaced, nor any object."""
        drawing = item.versions[-1]
        if score >= _PLAUSIBLE:
            return None
        chance = float(np.interp(score, (_IMPLAUSIBLE, _PLAUSIBLE), (0.2, 1)))
        if_wrong = self.agreement(drawing.mask, item.before(drawing).mask)
        quality = chance * drawing.quality + (1 - chance) * if_wrong
        return amend(drawing, evidence="particular", quality=quality, low=0, doubtful=True)

    def beside(self, version: MaskVersion, dropped: MaskVersion) -> MaskVersion:
        """`version` again. The mask that it replaces may still be good, so a pick can offer it."""
        is_rival = dropped.source in ("box", "outline", "draw") and dropped.origin != NO_OBJECT
        if not is_rival or "pick" not in version.prospects or dropped.quality <= version.quality:
            return version
        hope = max(version.prospects["pick"], (version.quality + dropped.quality) / 2)
        return amend(
            version,
            candidates=self._distinct([rating(version), rating(dropped), *version.candidates]),
            prospects=version.prospects | {"pick": hope},
        )

    def observations(
        self, before: MaskVersion, after: MaskVersion, task: Task
    ) -> list[Observation]:
        """What the first answer to a task showed about the predictions behind it."""
        worker = task.answer.worker if task.answer else ""
        is_drawn = after.evidence == "drawn"
        observations = []
        if not before.rough:
            agreement = self.agreement(before.mask, after.mask)
            if is_drawn:
                observed = agreement
            elif before.mask == after.mask:
                observed = after.quality
            else:  # two of the computer's masks share about half of their errors
                observed = agreement * (1 + after.quality) / 2
            observations.append(
                Observation(
                    worker,
                    before.evidence,
                    before.quality,
                    observed,
                    is_drawn,
                    after.evidence == "refused",
                )
            )
        was_predicted = task.kind in before.prospects and before.origin != GIVEN
        if task.kind in ("pick", "box", "outline") and task.purpose == "work" and was_predicted:
            observations.append(
                Observation(worker, task.kind, before.prospects[task.kind], after.quality)
            )
        return observations

    def agreement(self, first: str, second: str) -> float:
        return 1.0 if first == second else mask_overlap(*map(self.masks.get, (first, second)))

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


def beyond(kind: TaskKind, prospects: dict[TaskKind, float]) -> dict[TaskKind, float]:
    """Only a task that asks more of a person can add to this one."""
    harder = ITEM_KINDS[ITEM_KINDS.index(kind) + 1 :]
    return {other: quality for other, quality in prospects.items() if other in harder}
