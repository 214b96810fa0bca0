"""Batches on the real server, with exactly the tasks that a test asks for."""

from maskwright.allocator.model.budgets import Prices
from tests.browser.hands import blob
from tests.support.system import wait_for


class Batch:
    def __init__(self, server, images, **options):
        self.http, self.images = server.http, images
        request = {"images": images, "budget": {"seconds": 0}, "method": "classic", "start": False}
        self.id = self.http.post("/v1/batches", json=request | options).json()["id"]
        self.path = f"/v1/batches/{self.id}"
        wait_for(lambda: not self.get()["counts"]["pending"])

    @classmethod
    def with_tasks(cls, server, *kinds, images=None, **options):
        images = images or [server.upload(blob(), f"{kind}.png") for kind in kinds]
        batch = cls(server, images, **options)
        for image, kind in zip(images, kinds, strict=True):
            batch.post(f"/items/{image}/send", kind=kind)
        batch.post("/start", budget={"seconds": sum(getattr(Prices(), kind) for kind in kinds)})
        wait_for(lambda: batch.get()["tasks"]["open"] == len(kinds))
        return batch

    def get(self, path=""):
        return self.http.get(self.path + path).raise_for_status().json()

    def post(self, path, **body):
        return self.http.post(self.path + path, json=body).raise_for_status().json()

    def page_for(self, worker):
        return f"/batches/{self.id}/annotate?worker={worker}"

    def answers(self):
        items = [self.get(f"/items/{image}") for image in self.images]
        return [answer for item in items for task in item["tasks"] for answer in task["answers"]]
