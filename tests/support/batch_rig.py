"""Batches on the real gateway, Redis and allocator, with a machine whose masks are known."""

import numpy as np

from maskwright.allocator import tasks  # noqa: F401  (registers the steps)
from maskwright.allocator.store.batches import BatchRecords
from maskwright.allocator.store.items import ItemRecords
from maskwright.common.jobs.table import new_id
from maskwright.common.masks import rle
from maskwright.common.masks.overlap import jaccard
from maskwright.common.messages.segmentation import Ranking
from maskwright.evaluation.simulation.people import EXPERT
from tests.support.squares import OBJECT, SHAPE, Square, rated, rectangle
from tests.support.system import claim_next, run_next

TRUTH = rle.encode(rectangle(OBJECT))
HOUR = 3600


def right_answer(task):
    if task["kind"] == "pick":
        scores = [jaccard(rle.decode(mask), rectangle(OBJECT)) for mask in task["candidates"]]
        return {"choice": EXPERT.pick(scores, np.random.default_rng(0))}
    return {"box": OBJECT} if task["kind"] == "box" else {"mask": TRUTH}


def error_of(reply):
    return reply.status_code, reply.json["error"]["code"]


class Rig:
    def __init__(self, backend, client):
        self.backend, self.client = backend, client
        self.squares = {}

    def images(self, qualities, predicted=None, shape=SHAPE, mask=None):
        """For each quality, an image whose automatic mask has it. None cannot be decoded."""
        ids = [new_id() for _ in qualities]
        for number, (image, quality) in enumerate(zip(ids, qualities, strict=True)):
            self.backend.images.add(image, f"{number}.png", b"pixels", shape)
            self.squares[image] = None if quality is None else Square(number, quality, predicted)
            if mask is not None:
                self.squares[image].found = Ranking(ranked=[rated(mask, quality)], shortlist=[0])
        return ids

    def create(self, images, seconds=HOUR, **request):
        request = {"images": images, "budget": {"seconds": seconds}, "strategy": "fine"} | request
        reply = self.client.post("/v1/batches", json=request)
        assert reply.status_code == 202, reply.text
        return Handle(self, reply.json["id"], images)

    def batch(self, qualities, seconds=HOUR, **request):
        """A batch that has gone as far as it can without people. By default all of it is drawn."""
        batch = self.create(self.images(qualities), seconds, **request)
        self.settle()
        return batch

    def settle(self):
        while run_next(self.backend, "allocate") or self.run_machine():
            pass

    def run_machine(self):
        """Stand in for the segmenter and the predictor on one job."""
        jobs = self.backend.jobs
        claim = claim_next(self.backend, "refine") or claim_next(self.backend, "segment")
        if claim is None:
            return False
        job, step = claim.job, claim.job.step
        if not self.backend.redis.exists(job.guard):
            jobs.finish(claim, None)
            return True
        following = step.on_failure("The file is truncated.")
        if square := self.squares[step.image]:
            ranking = square.run(step.request).model_dump_json().encode()
            following = step.recipient.deliver(self.backend.blobs.put(job.scratch, ranking))
        jobs.finish(claim, job.then(following))
        return True

    def pass_time(self, seconds=HOUR):
        BatchRecords(self.backend).sweep(ahead_seconds=seconds)

    def with_token(self, token):
        client = self.client.application.test_client()
        client.environ_base["HTTP_AUTHORIZATION"] = f"Bearer {token}"
        return Rig(self.backend, client)

    def ask(self, worker="ann", **request):
        return self.client.post("/v1/tasks/lease", json={"worker": worker, **request})

    def lease(self, worker="ann", **request):
        reply = self.ask(worker, **request)
        assert reply.status_code == 200, reply.text
        return reply.json

    def on(self, task, action, **body):
        body = {"lease": task["lease"], **body}
        return self.client.post(f"/v1/tasks/{task['id']}/{action}", json=body)

    def answer(self, task, **extras):
        return self.on(task, "answer", **right_answer(task), **extras)

    def work(self, *workers):
        """Take turns until nobody is given a task. Returns who did which."""
        done = []
        while True:
            self.settle()
            before = len(done)
            for worker in workers or ["ann"]:
                if (reply := self.ask(worker)).status_code == 200:
                    assert self.answer(reply.json).status_code == 200
                    done.append((worker, reply.json))
            if len(done) == before and not self.backend.jobs.backlog("allocate")[0]:
                return done

    def finish(self, batch, **people):
        """Each of `people` turns a task into an answer. They take turns until the batch is done."""
        for _ in range(500):
            self.settle()
            if batch.get()["state"] == "done":
                return
            is_served = False
            for worker, answer in people.items():
                if (reply := self.ask(worker, batch=batch.id)).status_code == 200:
                    assert self.on(reply.json, "answer", **answer(reply.json)).status_code == 200
                    is_served = True
                    self.settle()
            if not is_served:
                self.pass_time()
        raise AssertionError(batch.get())

    def stored_items(self, batch):
        return list(ItemRecords(self.backend, BatchRecords(self.backend).get(batch.id)))

    def stored(self):
        """Everything that is kept about batches, to show that a request changed nothing."""
        redis = self.backend.redis
        names = [
            name for start in ("batch", "task", "link", "lease") for name in redis.keys(f"{start}*")
        ]
        # A hash's dump changes its order while Redis resizes it.
        records = {
            name: redis.hgetall(name) if redis.type(name) == "hash" else redis.dump(name)
            for name in names
        }
        return records, sorted(self.backend.blobs.keys("batches"))


class Handle:
    def __init__(self, rig, batch_id, images):
        self.client, self.id, self.images = rig.client, batch_id, images
        self.path = f"/v1/batches/{batch_id}"

    def get(self, part="", **query):
        reply = self.client.get(self.path + part, query_string=query)
        assert reply.status_code == 200, reply.text
        return reply.json

    def post(self, part, headers=None, **body):
        return self.client.post(self.path + part, json=body, headers=headers)

    def items(self, **query):
        page = self.get("/items", **query)
        return page["items"] + (
            self.items(**query | {"cursor": page["next"]}) if page["next"] else []
        )

    def export(self, format):
        return self.client.get(f"{self.path}/export?format={format}")

    def ledger(self):
        batch = self.get()
        return batch["reserved_seconds"], batch["spent_seconds"]
