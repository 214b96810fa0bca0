"""Planning a wave in batches of 100 and 100,000 images."""

from collections.abc import Iterator
from functools import partial

import numpy as np

from maskwright.allocator.model.items import Answer, Check, Item, MaskVersion, Observation, Task
from maskwright.allocator.model.options import BatchOptions
from maskwright.allocator.model.plan import Situation
from maskwright.allocator.model.summaries import summarise
from maskwright.allocator.planning.planner import plan

from ..harness import Row, median_seconds

WORKERS = [f"worker-{number}" for number in range(200)]


def run() -> Iterator[Row]:
    for count in (100, 100_000):
        rng = np.random.default_rng(0)
        items = (_item(index, rng) for index in range(count))
        fresh, halfway = [], []
        for item in items:
            fresh.append(summarise(item))
            halfway.append(summarise(_boxed(item)) if item.index % 2 else fresh[-1])
        situation = Situation(budget_ms=count * 10_000, workers=WORKERS)
        for stage, summaries in (("no answers", fresh), ("half answered", halfway)):
            seconds = median_seconds(partial(plan, BatchOptions(), situation, summaries), 3)
            yield Row(f"plan a wave, {count:,} images, {stage}", seconds)


def _item(index: int, rng: np.random.Generator) -> Item:
    quality = rng.beta(5, 1)
    prospects = {"pick": quality**0.8, "box": quality**0.4, "outline": quality**0.3, "draw": 0.95}
    version = MaskVersion(
        mask="", origin="sam", quality=quality, low=0, high=1, prospects=prospects
    )
    return Item(index=index, image=str(index), shape=(480, 640), versions=[version])


def _boxed(item: Item) -> Item:
    worker, before = WORKERS[item.index // 2 % len(WORKERS)], item.versions[0]
    task = Task(number=0, kind="box", price_ms=7000, state="answered", answer=Answer(worker=worker))
    task.checks = [Check(worker, "box", True)]
    task.observations = [
        Observation(worker, "auto", before.quality, 0.8),
        Observation(worker, "box", 0.9, 0.9),
    ]
    item.tasks.append(task)
    item.stand(before.model_copy(update={"question": 0, "quality": 0.9}))
    return item
