"""The bridge, between the real gateway and Redis and a stand-in or the real Label Studio."""

import base64
import time
from itertools import count
from types import SimpleNamespace

import httpx
import pytest

from maskwright.cli.label_studio import label_studio as command
from maskwright.clients.client import Client
from maskwright.clients.label_studio import api, bridge
from maskwright.clients.label_studio.api import Declined, LabelStudio
from maskwright.clients.label_studio.bridge import Bridge, open_project
from maskwright.clients.label_studio.project import LABEL_CONFIG, OBJECT
from maskwright.common.errors import InvalidInput, Unauthorized, Unavailable
from maskwright.common.formats import brush
from maskwright.common.imaging.loading import load_picture
from maskwright.common.masks import rle
from maskwright.common.storage.image_records import image_owner
from tests.clients.label_studio.stand_in import StandIn
from tests.support import objects
from tests.support.batch_rig import TRUTH, Rig
from tests.support.pictures import blob, encoded, grey_scene, ring_and_dot
from tests.support.squares import SHAPE, part_of_object
from tests.support.studio import EMAIL, LEGACY_TOKEN, box, choice, polygon
from tests.support.system import TOKEN

DRAWING = brush.region(ring_and_dot(SHAPE), OBJECT)
DRAW_SECONDS = 54


class Killed(BaseException):
    """Nothing in the bridge may catch this, as nothing can catch SIGKILL."""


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


@pytest.fixture(params=["stand-in", pytest.param("real", marks=pytest.mark.integrations)])
def job(request, backend, client):
    studio = StandIn() if request.param == "stand-in" else request.getfixturevalue("real_studio")
    return Job(Rig(backend, client), studio)


@pytest.fixture
def offline_job(backend, client):
    return Job(Rig(backend, client), StandIn())


@pytest.fixture
def clock(monkeypatch):
    """The bridge's own. Add to `ahead` to move it on."""
    clock = SimpleNamespace(ahead=0, sleep=lambda seconds: None)
    clock.time = lambda: time.time() + clock.ahead
    monkeypatch.setattr(bridge, "time", clock)
    return clock


def test_every_kind_of_task_goes_out_and_comes_back(job):
    kinds = ["pick", "box", "outline", "draw"]
    images = job.images([0.5] * 4)
    hints = {images[1]: {"box": [10, 10, 40, 40]}}
    options = {"strategy": "adaptive", "start": False, "hints": hints}
    batch = job.batch = job.rig.create(images, **options)
    job.rig.settle()
    for image, kind in zip(images, kinds, strict=True):
        batch.post(f"/items/{image}/send", kind=kind)
    batch.post("/start", budget={"seconds": 3 + 7 + 20 + 54})
    job.rig.settle()

    tasks = {task["meta"]["kind"]: task for task in job.start()}
    assert [len(tasks[kind]["predictions"]) for kind in kinds] == [0, 0, 0, 1]
    (start,) = tasks["draw"]["predictions"][0]["result"]
    assert (brush.decode(start["value"]["rle"], SHAPE) == part_of_object(0.5)).all()
    for kind in ("pick", "box"):
        file = base64.b64decode(tasks[kind]["data"]["image"].partition(",")[2])
        assert list(load_picture(file).shape) == tasks[kind]["meta"]["shown"]
    assert job.rig.client.get(tasks["draw"]["data"]["image"]).mimetype == "image/png"

    work = [choice("Mask 1"), box(10, 50, 40, 25), polygon(10, 100 / 6, 50, 500 / 6), DRAWING]
    for kind, result in zip(kinds, work, strict=True):
        job.studio.annotate(tasks[kind], result, lead_time=2.5)
    job.step()
    assert job.step()
    pick, boxed, outline, drawn = (job.answers(tasks[kind])[0] for kind in kinds)
    assert (pick["choice"], boxed["box"], outline["mask"]) == (0, [10, 30, 40, 15], TRUTH)
    assert drawn["mask"] == rle.encode(ring_and_dot(SHAPE))
    assert (drawn["worker"], drawn["seconds"]) == (EMAIL, 2.5)
    assert (job.statuses(), batch.ledger(), job.reports) == (["accepted"] * 4, (0, 84), [])


def test_each_item_of_an_image_is_asked_for_by_its_category_and_box(backend, client, monkeypatch):
    job = Job(objects.Objects(backend, client, monkeypatch), StandIn())
    marks = [{"category": "cat", "box": (10, 10, 9, 9)}, {"category": "dog", "box": (60, 30, 9, 9)}]
    job.batch = job.rig.annotated(*marks, kinds=["box"])
    tasks = sorted(job.start(), key=lambda task: task["data"]["question"])
    assert [task["data"]["question"].split("the ")[1] for task in tasks] == [
        "cat marked in blue",
        "dog marked in blue",
    ]
    assert tasks[0]["data"]["image"] != tasks[1]["data"]["image"]
    job.studio.annotate(tasks[1], box(60, 100 / 6, 30, 50))
    job.step()
    masks = [item["mask"] for item in job.batch.items()]
    assert masks == [objects.runs((10, 10, 9, 9)), objects.runs(objects.DOG)]


def test_an_audit_shows_no_mask_of_ours(offline_job):
    options = {"target_quality": 0.5, "audit_size": 6, "control": {"second_opinions": False}}
    batch = offline_job.add_batch([0.9] * 12, strategy="adaptive", **options)
    offline_job.start()
    audits = []
    while not offline_job.step():
        for task in offline_job.tasks("open"):
            item = batch.get(f"/items/{task['data']['maskwright_id']}")
            if item["tasks"][-1]["purpose"] == "audit":
                audits.append(task["predictions"])
            right = [choice("Mask 1"), box(10, 100 / 6, 40, 400 / 6)]
            offline_job.studio.annotate(task, *right, brush.region(rle.decode(TRUTH), OBJECT))
    assert audits == [[]] * 6


def test_users_text_travels_only_as_data(job):
    text = '"/><HyperText name="x" value="$image"/><script>é</script>'
    job.add_batch([0.2], name=text * 2, category=text, instruction=text)
    (task,) = job.start()
    assert task["data"]["instruction"] == text
    assert task["data"]["question"] == f"Mark the {text} exactly"
    projects = job.studio.call("GET", "/api/projects/")["results"]
    (project,) = (each for each in projects if each["id"] == job.project.id)
    assert project["label_config"].strip() == LABEL_CONFIG.strip()
    assert not project.get("expert_instruction")


def test_a_skip_and_a_bad_annotation_cost_nothing_and_are_asked_again(job):
    batch = job.add_batch([0.2] * 4)
    skipped, malformed, good, nothing = job.start()
    job.studio.annotate(skipped, was_cancelled=True)
    job.studio.annotate(malformed, brush.region(ring_and_dot((9, 9)), OBJECT))
    job.studio.annotate(good, DRAWING)
    job.studio.annotate(good, choice("No object here"))  # the first annotation counts
    job.studio.annotate(nothing, choice("No object here"))
    job.step()
    assert job.statuses() == ["skipped", "unusable", "accepted", "accepted", "open", "open"]
    assert batch.ledger() == (2 * DRAW_SECONDS, DRAW_SECONDS + 3)  # "no object" is paid as a pick
    assert [job.answers(task)[0]["no_object"] for task in (good, nothing)] == [False, True]
    (report,) = job.reports
    assert f"Task {malformed['id']} " in report
    assert job.tasks("unusable")[0]["data"]["problem"] in report


def test_work_that_only_the_server_can_fault_is_asked_again(offline_job):
    batch = offline_job.add_batch([0.5], start=False)
    batch.post(f"/items/{batch.images[0]}/send", kind="pick")
    batch.post("/start", budget={"seconds": 3})
    offline_job.rig.settle()
    offline_job.studio.annotate(*offline_job.start(), choice("Mask 9"))
    offline_job.step()
    assert offline_job.statuses() == ["unusable", "open"]
    assert "The choice must be from 0" in offline_job.reports[0]


def test_a_kill_at_any_call_loses_and_doubles_nothing(offline_job):
    job = offline_job

    def work():
        """The first task to appear is skipped, and the second spoilt."""
        for place, task in enumerate(job.tasks()):
            if not task["annotations"]:
                job.studio.annotate(task, *[DRAWING] * (place > 1), was_cancelled=place == 0)

    def finish():
        job.start()
        while not job.step():
            work()

    for fatal in count():
        moments = count()

        def kill(request, send, fatal=fatal, moments=moments):
            reply = send()  # to die before a call is to die after the one before it
            if next(moments) == fatal:
                raise Killed
            return reply

        batch, job.meddle = job.add_batch([0.2] * 2), kill
        try:
            finish()
            break
        except Killed:
            job.meddle = untouched
        job.rig.pass_time()
        finish()
        assert job.statuses() == ["skipped", "unusable"] + ["accepted"] * 2
        assert [len(job.answers(task)) for task in job.tasks("accepted")] == [1, 1]
        assert batch.ledger() == (0, 2 * DRAW_SECONDS)
        assert len(job.studio.call("GET", "/api/projects/")["results"]) == fatal + 1
    assert fatal > 25


def test_an_import_whose_reply_is_lost_is_not_doubled(job):
    def lose_reply(request, send):
        reply = send()
        if request.url.path.endswith("/import"):
            reply.close()
            raise httpx.ReadTimeout("timed out")
        return reply

    job.add_batch([0.2] * 4)
    job.meddle = lose_reply
    with pytest.raises(Unavailable):
        job.start(ahead=2)
    job.meddle = untouched
    job.step()
    assert job.statuses() == ["open"] * 2


def test_failing_imports_do_not_drain_the_batch(offline_job):
    batch = offline_job.add_batch([0.2] * 4)
    offline_job.meddle = lambda request, send: (
        httpx.Response(500, json={}) if request.url.path.endswith("/import") else send()
    )
    with pytest.raises(Declined):
        offline_job.start(ahead=2)
    offline_job.step()
    assert batch.get()["tasks"] == {"open": 2, "leased": 2, "answered": 0}


def test_leases_and_picture_links_are_kept_alive(job, clock, monkeypatch):
    batch = job.add_batch([0.2])
    (before,) = job.start(ahead=1)
    job.step()
    job.rig.pass_time()
    assert batch.get()["tasks"]["leased"] == 0
    clock.ahead += bridge.RELINK_SECONDS + 1
    monkeypatch.setattr("maskwright.gateway.images.urls.time", clock)
    job.step()
    assert batch.get()["tasks"]["leased"] == 1
    (after,) = job.tasks()
    assert after["data"]["image"] != before["data"]["image"]
    assert job.rig.client.get(after["data"]["image"]).status_code == 200


def test_a_lapsed_lease_that_comes_back_goes_to_the_same_task(job):
    batch = job.add_batch([0.2])
    (task,) = job.start()
    job.step()
    job.rig.pass_time()
    job.step()
    assert job.tasks()[0]["meta"]["lease"] != task["meta"]["lease"]
    job.studio.annotate(task, DRAWING)
    job.start()
    assert (job.statuses(), batch.ledger()) == (["accepted"], (0, DRAW_SECONDS))


def test_a_task_that_went_to_someone_else_is_withdrawn_and_work_on_it_is_late(job):
    batch = job.add_batch([0.2])
    (task,) = job.start()
    job.rig.pass_time()
    bobs = job.rig.lease("bob")
    job.step()
    (withdrawn,) = job.tasks("withdrawn")
    assert withdrawn["cancelled_annotations"] == 1
    assert withdrawn.get("is_labeled", True)  # so the real one no longer offers it
    job.studio.annotate(task, DRAWING)
    job.step()
    job.rig.answer(bobs)
    late = {row["worker"]: row["late_answers"] for row in batch.get("/workers")["workers"]}
    assert (job.statuses(), late) == (["late"], {"bob": 0, EMAIL: 1})
    assert batch.ledger() == (0, DRAW_SECONDS)


@pytest.mark.parametrize("ending", ["cancel", "delete"])
def test_an_ended_batch_leaves_no_open_task(offline_job, ending):
    batch = offline_job.add_batch([0.2] * 2)
    offline_job.start(ahead=2)
    offline_job.step()
    batch.post("/cancel") if ending == "cancel" else batch.client.delete(batch.path)
    offline_job.rig.settle()
    assert offline_job.step()
    assert offline_job.statuses() == ["withdrawn"] * 2
    assert ending == "delete" or batch.ledger() == (0, 0)


def test_deleted_tasks_come_back_though_their_ids_are_used_again(job):
    batch = job.add_batch([0.2] * 2)
    tasks = job.start()
    job.step()
    for task in tasks:
        job.studio.call("DELETE", f"/api/tasks/{task['id']}/")
    job.step()
    for task in job.tasks():
        job.studio.annotate(task, DRAWING)
    job.step()
    job.step()
    assert (job.statuses(), batch.ledger()) == (["accepted"] * 2, (0, 2 * DRAW_SECONDS))


def test_other_peoples_tasks_are_left_alone(job):
    job.add_batch([0.2])
    (task,) = job.start()
    job.project.add([{"data": task["data"] | {"status": status}} for status in ("mine", "open")])
    for each in job.tasks():
        job.studio.annotate(each, DRAWING)
    job.step()
    assert job.step()
    assert (job.statuses(), len(job.reports)) == (["accepted", "mine", "open"], 1)


def test_one_tasks_trouble_holds_up_no_other(offline_job):
    job = offline_job
    batch = job.add_batch([0.2] * 2)
    stuck, _ = tasks = job.start()
    for task in tasks:
        job.studio.annotate(task, DRAWING)
    job.meddle = lambda request, send: (
        httpx.Response(500, json={"detail": "database is locked"})
        if (request.method, request.url.path) == ("PATCH", f"/api/tasks/{stuck['id']}/")
        else send()
    )
    job.step()
    assert job.statuses() == ["open", "accepted"]
    assert "database is locked" in job.reports[0]
    job.meddle = untouched
    assert job.step()
    assert (job.statuses(), batch.ledger()) == (["accepted"] * 2, (0, 2 * DRAW_SECONDS))


def test_an_outage_is_waited_out(offline_job, clock):
    job, failures = offline_job, iter([httpx.Response(502)] * 3)
    job.add_batch([0.2])
    job.studio.annotate(*job.start(), DRAWING)
    job.meddle = lambda request, send: next(failures, None) or send()
    clock.sleep = lambda seconds: job.rig.settle()
    assert list(job.bridge.run(poll_seconds=2))[-1] == {"open": 0, "accepted": 1}
    assert [report.split()[-2] for report in job.reports] == ["4", "8", "16"]


def test_a_poll_is_one_call_that_leaves_out_finished_tasks(job, monkeypatch):
    job.add_batch([0.2] * 8)
    for task in job.start(ahead=3):
        job.studio.annotate(task, DRAWING)
    job.step()
    job.step()
    job.calls.clear()
    job.step()
    assert [call.url.path for call in job.calls] == [job.batch.path, "/api/tasks/"]
    monkeypatch.setattr(api, "PAGE_SIZE", 2)
    ids = [task["id"] for task in job.tasks()]
    assert [task["id"] for task in job.project.survey([], after=0)] == ids[3:]
    assert [task["id"] for task in job.project.survey(ids[:3], after=ids[3])] == ids[:3] + ids[4:]


def test_a_personal_token_is_exchanged_again_when_its_access_ends(job):
    job.add_batch([0.2])
    job.start(job.studio.personal_token)
    expiries = iter([httpx.Response(401, json={})])
    job.meddle = lambda request, send: (
        (request.url.path == "/api/tasks/" and next(expiries, None)) or send()
    )
    job.step()
    assert sum("/token/refresh" in call.url.path for call in job.calls) == 2


@pytest.mark.parametrize("token", ["0" * 40, "a.wrong.token"])
def test_a_wrong_token_is_a_clear_error_that_does_not_show_it(job, token):
    with pytest.raises(Unauthorized, match="did not accept the token") as caught:
        job.connect(token).call("GET", "/api/projects/")
    assert token not in str(caught.value)


def test_pictures_that_a_distant_label_studio_cannot_reach_are_pointed_out(offline_job):
    offline_job.add_batch([0.2] * 2)
    offline_job.studio.url = "https://studio.example"
    offline_job.start()
    (report,) = offline_job.reports
    assert "MASKWRIGHT_PUBLIC_URL" in report


def test_the_command_asks_for_a_token_before_it_calls_anyone(monkeypatch):
    monkeypatch.delenv("LABEL_STUDIO_API_KEY", raising=False)
    with pytest.raises(InvalidInput, match="LABEL_STUDIO_API_KEY"):
        command("a-batch")
