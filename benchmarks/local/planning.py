"""Planning a wave in batches of up to 100,000 images, of one object each or of many."""

from base64 import b64encode
from collections.abc import Iterator
from functools import partial
from itertools import cycle

import numpy as np

from maskwright.allocator.model.items import Answer, Check, Item, MaskVersion, Observation, Task
from maskwright.allocator.model.options import BatchOptions
from maskwright.allocator.model.plan import Plan, Situation
from maskwright.allocator.model.summaries import Table, summarise
from maskwright.allocator.model.survey_summaries import read_surveys
from maskwright.allocator.planning.planner import plan
from maskwright.segmenter.finder.look import LOOK_LENGTH
from tests.support.dots import dots, finish, simulate

from ..harness import Row, median_seconds, timed

IMAGES, OBJECTS = (100, 10_000, 100_000), 10
WORKERS = [f"worker-{number}" for number in range(200)]


def run() -> Iterator[Row]:
    yield from _one_object()
    yield from _many_objects()


def _many_objects() -> Iterator[Row]:
    """Two plans of a simulated batch, with its untouched images repeated."""
    simulation, moments = simulate([dots(number, OBJECTS) for number in range(40)]), []
    decide = simulation.decide

    def remember(situation: Situation) -> Plan:
        summaries = simulation._summaries, simulation._survey_summaries
        learned = {"finder": len(simulation.finders), "refit": simulation._refit}
        moments.append(
            (situation.model_copy(update=learned), *(list(each.values()) for each in summaries))
        )
        return decide(situation)

    simulation.decide = remember
    finish(simulation, 400)
    ready = [each for each in moments if each[0].finder]
    for count in IMAGES:
        for stage, moment in ("first examples", moments[0]), ("later", ready[-1]):
            situation, items, surveys = _enlarged(*moment, count)
            seconds, _ = timed(plan, simulation.options, situation, items, surveys)
            yield Row(f"plan a wave, {count:,} images of {len(items):,} objects, {stage}", seconds)


def _enlarged(
    situation: Situation, items: list[str], summaries: list[str], count: int
) -> tuple[Situation, list[str], list[str]]:
    rng, rows = np.random.default_rng(0), Table.of(items).rows
    surveys, items = read_surveys(summaries), list(items)
    untouched = cycle([each for each in surveys if not each.finds])
    for number in range(len(surveys), count):
        model = next(untouched)
        own = rows[rows["survey"] == model.number]
        own["survey"], own["index"] = number, len(items) + np.arange(len(own))
        items += [b64encode(row.tobytes()).decode() for row in own]
        surveys.append(model.model_copy(update={"number": number}))
    looks = rng.normal(0, 0.1, (count, LOOK_LENGTH)).round(4)
    summaries = [
        each.model_copy(update={"look": look.tolist()}).model_dump_json(exclude_defaults=True)
        for each, look in zip(surveys, looks, strict=True)
    ]
    richer = situation.model_copy(update={"budget_ms": situation.budget_ms + count * 10_000})
    return richer, items, summaries


def _one_object() -> Iterator[Row]:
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
    task.checks = [Check(worker, "peer", True)]
    task.observations = [
        Observation(worker, "auto", before.quality, 0.8),
        Observation(worker, "box", 0.9, 0.9),
    ]
    item.tasks.append(task)
    item.stand(before.model_copy(update={"first_task": 0, "quality": 0.9}))
    return item
