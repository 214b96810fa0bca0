"""The records under contention and crashes."""

import random
import threading
from concurrent.futures import FIRST_EXCEPTION, ThreadPoolExecutor, wait

import pytest
from redis import ConnectionError

from maskwright.allocator.model.answers import AnswerBody
from maskwright.allocator.model.plan import Directive
from maskwright.allocator.store.batches import BatchRecords
from maskwright.allocator.store.edits.items import ItemEdits
from maskwright.allocator.store.items import ItemRecords
from maskwright.allocator.store.leases import TaskRecords
from maskwright.allocator.store.scripts import Scripts
from maskwright.common.jobs.runner import HANDLERS
from maskwright.common.jobs.table import Job
from maskwright.common.masks import rle
from maskwright.common.masks.patch import MaskPatch
from maskwright.common.messages.payloads import AnswerTask
from tests.support.batch_rig import TRUTH, Rig
from tests.support.squares import OBJECT, rectangle


@pytest.fixture
def rig(backend, client):
    return Rig(backend, client)


def test_fifty_workers_never_share_a_task_or_overspend(rig):
    budget = 54 * 100 + 53
    batch = rig.batch([0.1 + number / 300 for number in range(120)], budget, control={})
    records, tasks = BatchRecords(rig.backend), TaskRecords(rig.backend)
    gate, stop, given, committed = threading.Barrier(50), threading.Event(), [], []

    def work(worker):
        gate.wait()
        while not stop.is_set() and not (offered := tasks.lease(worker, batch.id)).is_finished:
            for lease in offered.leases:
                given.append(lease.terms)
                answer = (
                    AnswerBody(choice=0) if lease.terms.kind == "pick" else AnswerBody(mask=TRUTH)
                )
                for _ in range(2):
                    assert tasks.answer(lease.terms.id, lease.secret, answer) is None
            committed.append(records.get(batch.id).committed_ms)
            rig.settle()  # so there are fifty allocators too
            stop.wait(0 if offered.leases else 0.5)

    with ThreadPoolExecutor(50) as pool:
        shifts = [pool.submit(work, f"worker{number}") for number in range(50)]
        wait(shifts, timeout=240, return_when=FIRST_EXCEPTION)
        stop.set()
    for shift in shifts:
        shift.result()

    spent = sum(terms.price_ms for terms in given) / 1000
    assert len(given) == len({terms.id for terms in given})
    assert max(committed) <= budget * 1000
    assert (batch.get()["state"], batch.ledger()) == ("done", (0, spent))
    assert budget - 54 < spent <= budget
    assert sum(row["answers"] for row in batch.get("/workers")["workers"]) == len(given)


def records_of(rig, batch):
    stored = BatchRecords(rig.backend).get(batch.id)
    return ItemRecords(rig.backend, stored), ItemEdits(rig.backend, stored)


def test_the_ledger_refuses_what_a_plan_cannot_pay_for(rig):
    batch = rig.batch([0.1, 0.2, 0.3], 107.999, start=False)
    items, edits = records_of(rig, batch)
    edits.follow([Directive(item.index, item.revision, "buy") for item in items])
    assert batch.ledger() == (54, 0)
    assert [len(item.tasks) for item in items] == [1, 0, 0]


def test_an_edit_is_redone_if_another_came_first(rig):
    batch = rig.batch([0.5], 0)
    items, edits = records_of(rig, batch)

    def rename_slowly(item):
        if not item.accepted:
            edits.accept(item, None)
        item.name = "renamed"
        return edits.events.withdraw(item)

    edits.edit(0, rename_slowly)
    assert [(item.name, item.accepted) for item in items] == [("renamed", True)]
    assert batch.get()["counts"]["accepted"] == 1


@pytest.mark.parametrize("strategy", ["adaptive", "coarse"])
def test_a_batch_ends_sound_when_replies_from_redis_are_lost(rig, monkeypatch, strategy):
    batch = rig.create(rig.images([0.1, 0.3, None, 0.5, 0.7, 0.9] * 2), 150, strategy=strategy)
    chance, finish = random.Random(0), Scripts._finish

    def lose_some(scripts, results):
        if chance.random() < 0.25:
            raise ConnectionError  # the script has run, and its caller is as good as killed
        return finish(scripts, results)

    monkeypatch.setattr(Scripts, "_finish", lose_some)
    prices = []
    for turn in range(2000):
        rig.backend.jobs.recover("allocate", ahead_seconds=100)
        rig.settle()
        if batch.get()["state"] == "done":
            break
        headers = {"Idempotency-Key": f"task {len(prices)}"}
        reply = rig.client.post("/v1/tasks/lease", json={"worker": "ann"}, headers=headers)
        if reply.status_code == 200:
            while (status := rig.answer(reply.json).status_code) == 503:
                pass
            assert status == 200, turn
            prices.append(reply.json["price_seconds"])

    status = batch.get()
    assert status["state"] == "done"
    assert (
        status["counts"].items()
        >= {
            "images": 12,
            "items": 12,
            "pending": 0,
            "ok": 10,
            "failed": 2,
            "accepted": 0,
        }.items()
    )
    assert status["tasks"] == {"open": 0, "leased": 0, "answered": len(prices)}
    assert batch.ledger() == (0, sum(prices))
    assert 0 < sum(prices) <= 150


@pytest.mark.parametrize("kind", ["box", "outline", "draw"])
def test_a_sessions_mask_answers_a_task(rig, kind):
    batch = rig.batch([0.5], 0)
    batch.post(f"/items/{batch.images[0]}/send", kind=kind)
    batch.post("/budget", seconds=batch.get()["prices"][kind])
    rig.settle()
    task = rig.lease()
    assert TaskRecords(rig.backend).check(task["id"], task["lease"]).kind == kind

    mask = rig.backend.blobs.put("test", MaskPatch.of(rectangle(OBJECT)).model_dump_json().encode())
    data = {"task": task["id"], "lease": task["lease"], "seconds": 9, "mask": mask}
    job = Job("job", AnswerTask(session="s", **data))
    for _ in range(2):
        assert HANDLERS["answer_task"](rig.backend, job).status == "accepted"
    rig.settle()
    [item] = batch.items()
    assert (item["source"], item["mask"]) == (kind, rle.encode(rectangle(OBJECT)))

    rig.client.delete(batch.path)
    assert HANDLERS["answer_task"](rig.backend, job).status == "gone"
