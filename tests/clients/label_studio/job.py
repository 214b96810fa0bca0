"""A bridge between the real gateway and Redis and a stand-in or the real Label Studio."""

import httpx

from maskwright.clients.client import Client
from maskwright.clients.label_studio.api import LabelStudio
from maskwright.clients.label_studio.bridge import Bridge, open_project
from maskwright.clients.label_studio.project import OBJECT
from maskwright.common.formats import brush
from maskwright.common.storage.image_records import image_owner
from tests.support.pictures import blob, encoded, grey_scene, ring_and_dot
from tests.support.squares import SHAPE
from tests.support.studio import LEGACY_TOKEN
from tests.support.system import TOKEN

DRAWING = brush.region(ring_and_dot(SHAPE), OBJECT)
DRAW_SECONDS = 54


class Wire(httpx.BaseTransport):
    """Passes calls on through `meddle(request, send)`."""

    def __init__(self, inner, job):
        self._inner, self._job = inner, job

    def handle_request(self, request):
        self._job.calls.append(request)
        return self._job.meddle(request, lambda: self._inner.handle_request(request))


def untouched(request, send):
    return send()


class Job:
    def __init__(self, rig, studio):
        self.rig, self.studio = rig, studio
        self.calls, self.reports, self.meddle = [], [], untouched

    def images(self, qualities):
        images, backend = self.rig.images(qualities), self.rig.backend
        for image in images:
            copy = backend.blobs.put(image_owner(image), encoded(grey_scene(blob(SHAPE))))
            backend.images.annotate(image, display=copy)
        return images

    def add_batch(self, qualities, **request):
        self.batch = self.rig.create(self.images(qualities), **request)
        self.rig.settle()
        return self.batch

    def connect(self, token=LEGACY_TOKEN):
        return LabelStudio(self.studio.url, token, transport=Wire(self.studio.transport, self))

    def start(self, token=LEGACY_TOKEN, **options):
        """As a new process would, which knows nothing."""
        wire = Wire(httpx.WSGITransport(self.rig.client.application), self)
        client = Client("http://localhost", TOKEN, patience_seconds=0, transport=wire)
        self.project = open_project(self.connect(token), self.batch.get())
        self.bridge = Bridge(client, self.project, self.batch.id, self.reports.append, **options)
        self.step()
        return self.tasks("open")

    def step(self):
        is_over = self.bridge.step()
        self.rig.settle()
        return is_over

    def tasks(self, status=None):
        return self.studio.tasks(self.project.id, status)

    def statuses(self):
        return [task["data"]["status"] for task in self.tasks()]

    def answers(self, task):
        item = self.batch.get(f"/items/{task['data']['maskwright_id']}")
        return [answer for each in item["tasks"] for answer in each["answers"]]
