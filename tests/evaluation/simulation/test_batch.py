"""The simulation stands in for the store's Lua, so the two must serve a crowd alike."""

import itertools

import numpy as np
import pytest

from maskwright.allocator.model.options import BatchOptions
from maskwright.allocator.store.batches import BatchRecords
from maskwright.allocator.store.items import ItemRecords
from maskwright.allocator.store.scripts import batch_key
from maskwright.evaluation.simulation.batch import Simulation
from maskwright.evaluation.simulation.served_batch import answer_body
from maskwright.evaluation.simulation.store import MemoryMasks
from tests.support.batch_rig import Rig
from tests.support.squares import team


def serve(rig, batch, workforce):
    """As in the simulation, workers take turns, and machines and waits take no time."""
    # How often an idle worker may hurry the planner depends on the clock.
    rig.backend.redis.hset(batch_key(batch.id), "nudged_at", 1e12)
    masks, refused = MemoryMasks(), 0
    for worker in itertools.cycle(workforce.people):
        rig.settle()
        if batch.get()["state"] == "done":
            return
        if (reply := rig.ask(worker)).status_code == 200:
            task, refused = reply.json, 0
            body = answer_body(task, worker, rig.squares[task["image"]["id"]], workforce, masks)
            assert rig.on(task, "answer", **body).status_code == 200
        elif (refused := refused + 1) % len(workforce.people) == 0:
            assert refused < 100
            rig.pass_time()


def history(items):
    return [
        [(t.kind, t.purpose, t.state, t.answer and t.answer.worker) for t in item.tasks]
        for item in items
    ]


@pytest.mark.parametrize(
    ("people", "options"),
    [
        ({"crowd": 5, "careless": 2}, {}),
        ({"crowd": 3, "careless": 1}, {"control": {"redundancy": 2}}),
        ({"crowd": 2}, {"control": {"redundancy": 3}}),
        ({"experts": 1, "crowd": 3}, {"target_quality": 0.8, "trusted_workers": ["expert0"]}),
    ],
)
def test_a_crowd_gets_the_same_tasks_from_the_server(backend, client, people, options):
    rig, options = Rig(backend, client), {"strategy": "adaptive"} | options
    images = rig.images(np.linspace(0.05, 0.9, 40).tolist())
    batch = rig.create(images, 700, **options)
    serve(rig, batch, team(**people))

    squares = [rig.squares[image] for image in images]
    simulated = Simulation(squares, BatchOptions.model_validate(options), team(**people)).run(700)

    stored = BatchRecords(backend).get(batch.id)
    assert history(ItemRecords(backend, stored)) == history(simulated.items)
    assert batch.ledger() == (0, simulated.seconds)
    assert sum(simulated.answered.values()) > 30
    assert BatchRecords(backend).report(stored).barred == simulated.report.barred
    assert batch.get()["quality"]["mean"] == pytest.approx(simulated.report.quality.mean)
