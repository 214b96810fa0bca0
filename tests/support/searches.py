"""Batches that look for their objects on a real server, and a store that needs migrating."""

import json
from contextlib import contextmanager
from dataclasses import dataclass, field
from itertools import cycle
from unittest import mock

from maskwright.clients.http import Refused
from maskwright.common.masks import rle
from maskwright.common.settings import Settings
from maskwright.server import backups
from maskwright.server.data_folder import open_storage
from tests.server.migrations.record import HERE
from tests.support import fields
from tests.support.players import OBJECT, PIXELS
from tests.support.receiver import receiving
from tests.support.system import running_server, wait_for
from tests.support.workload import PATIENCE_SECONDS, patient_client

OLD = json.loads((HERE / "1-busy.json").read_text())


def put_old_store(backend):
    """Fill an empty store as release 0.1 left it in mid-work."""
    with mock.patch.object(backups, "migrate"):
        backups.restore(backend, HERE / "1-busy.zip")
    assert backend.stored_format == 1


@contextmanager
def upgraded_server(data, **settings):
    """A server that starts on the old store, a client and a receiver."""
    with open_storage(Settings(data=data)) as (_, backend):
        put_old_store(backend)
    with (
        receiving() as receiver,
        running_server(data, webhook_allow=receiver.host, **settings) as server,
        patient_client(server.url) as client,
    ):
        yield server, client, receiver


def finish_old_work(client):
    """The old lease is answered, and an image joins its batch."""
    batch = OLD["batches"]["worked_on"]
    client.answer({"id": OLD["lease"]["task"], "lease": OLD["lease"]["lease"]}, mask=OBJECT)
    before = client.batch(batch).counts["images"]
    client.add(batch, [client.upload(PIXELS)])
    wait_for(lambda: client.batch(batch).counts["ok"] == before + 1, PATIENCE_SECONDS, 0.5)
    wait_for(lambda: client.batch(batch).tasks["answered"] == 5, PATIENCE_SECONDS, 0.5)
    assert client.batch(batch).spent_seconds == 270


@dataclass
class Search:
    """From class names alone, so people label the first images and the finder is refitted."""

    client: object
    receiver: object
    seed: int = 0
    truth: dict = field(default_factory=dict)
    answered: list = field(default_factory=list)

    def start(self, images=3):
        self.id = self.client.create(
            [self._upload() for _ in range(images)],
            "10m",
            objects="all",
            categories=fields.CATEGORIES,
            control={"patience_seconds": 1},
            webhook=self.receiver.webhook,
        ).id
        return self

    def _upload(self):
        pixels, discs = fields.field(100 * self.seed + len(self.truth))
        image = self.client.upload(pixels).id
        self.truth[image] = discs
        return image

    def answer_one(self, worker):
        """An image joins after the first answer."""
        if not (task := self.client.lease(worker, self.id)):
            return False
        if task.kind in ("find", "click"):
            disc = self.truth[task.image["id"]][0]
            assert self.client.assist(task, [[*disc.middle, 1]]).any()
        try:
            self.client.answer(task, **fields.answer_of(task.copy(), self.truth))
        except Refused as refusal:
            if refusal.code != "task_withdrawn":
                raise
        else:
            self.answered.append(task.id)
            if len(self.answered) == 1:
                self.client.add(self.id, [self._upload()])
        return True

    def finish(self):
        workers = cycle(["ann", "bo"])

        def is_done():
            return not self.answer_one(next(workers)) and self.client.batch(self.id).state == "done"

        wait_for(is_done, 3 * PATIENCE_SECONDS, 0.2)
        return self

    def check(self):
        """Every answer counts once, the objects are right, and each event has one id."""
        client, batch = self.client, self.client.batch(self.id)
        path = f"/v1/batches/{self.id}"
        assert batch.tasks == {"open": 0, "leased": 0, "answered": len(self.answered)}
        assert (batch.counts["images"], batch.counts["pending"]) == (len(self.truth), 0)
        assert (batch["reserved_seconds"], batch.counts["images_failed"]) == (0, 0)
        charged = [each["charged_seconds"] for each in client.get(f"{path}/workers")["workers"]]
        assert round(sum(charged), 3) == batch.spent_seconds <= batch.budget_seconds
        assert batch["finder"]["revision"] >= 1
        assert "refit_failed" not in batch["notice_codes"]

        found = [item for item in client.items(batch) if rle.decode(item["mask"]).any()]
        matches = [
            (item.image, *fields.nearest(item.mask, self.truth[item.image])) for item in found
        ]
        right = [(image, disc.middle) for image, disc, overlap in matches if overlap > 0.5]
        assert len(set(right)) == len(right) >= 0.75 * sum(map(len, self.truth.values()))

        def delivered():
            listed = client.get(f"{path}/webhook")["deliveries"]
            return all(each["state"] == "delivered" for each in listed) and listed

        listed, events = wait_for(delivered, PATIENCE_SECONDS, 0.5), self.receiver.events(self.id)
        assert {each["id"] for each in listed} == {event.id for event in events}
        ends = [event.data["spent_seconds"] for event in events if event.type == "batch.done"]
        assert max(ends) == batch.spent_seconds
        return self
