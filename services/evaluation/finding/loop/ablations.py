"""The real planner, each time with one part left out."""

import numpy as np

from ....allocator.model.plan import Refit
from ....allocator.planning.knapsack import Steps
from ....allocator.planning.objects.learning import FIRST_EXAMPLES, Learning
from ....allocator.planning.objects.planner import ObjectPlanner
from ....allocator.planning.objects.work import Work
from ....common.arrays import Indices


class _RandomLearning(Learning):
    def choose(self, count: int, covered: list[int]) -> list[int]:
        shuffled = np.random.default_rng(self._options.seed).permutation(self._usable).tolist()
        return [place for place in shuffled if place not in covered][:count]


class _FirstLearning(Learning):
    def refit(self, distrusted: list[str]) -> Refit | None:
        is_early = not self._options.detector and len(self._examples) <= FIRST_EXAMPLES
        return super().refit(distrusted) if is_early or not self._situation.finder else None


class _RandomWork(Work):
    """It looks over views in a random order, and goes to items only when none is left."""

    def buy(self, steps: Steps) -> bool:
        views = len(self.rows) + np.flatnonzero(~self.views.seen)
        if not np.isin(views, steps.row).any():
            return super().buy(steps)
        rng = np.random.default_rng([self.options.seed, self.control.situation.committed_ms])
        at = rng.permutation(np.flatnonzero(np.isin(steps.row, views)))
        return super().buy(Steps(steps.row[at], steps.option[at], steps.cost[at], steps.gain[at]))

    def order(self, rows: Indices, near: Steps) -> Indices:
        return np.arange(len(rows))


class RandomExamples(ObjectPlanner):
    learning_kind = _RandomLearning


class NoRefitting(ObjectPlanner):
    """It keeps the finder of the first examples."""

    learning_kind = _FirstLearning


class RandomAllocation(ObjectPlanner):
    work_kind = _RandomWork
