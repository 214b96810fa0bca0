"""Tasks go out through the bridge, and their annotations come back as answers."""

import base64

from maskwright.clients.label_studio import api
from maskwright.clients.label_studio.project import LABEL_CONFIG, OBJECT
from maskwright.common.formats import brush
from maskwright.common.imaging.loading import load_picture
from maskwright.common.masks import rle
from tests.clients.label_studio.job import DRAW_SECONDS, DRAWING, Job
from tests.clients.label_studio.stand_in import StandIn
from tests.support import objects
from tests.support.batch_rig import TRUTH
from tests.support.pictures import ring_and_dot
from tests.support.squares import SHAPE, part_of_object
from tests.support.studio import EMAIL, box, choice, polygon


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


def test_other_peoples_tasks_are_left_alone(job):
    job.add_batch([0.2])
    (task,) = job.start()
    job.project.add([{"data": task["data"] | {"status": status}} for status in ("mine", "open")])
    for each in job.tasks():
        job.studio.annotate(each, DRAWING)
    job.step()
    assert job.step()
    assert (job.statuses(), len(job.reports)) == (["accepted", "mine", "open"], 1)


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


def test_pictures_that_a_distant_label_studio_cannot_reach_are_pointed_out(offline_job):
    offline_job.add_batch([0.2] * 2)
    offline_job.studio.url = "https://studio.example"
    offline_job.start()
    (report,) = offline_job.reports
    assert "MASKWRIGHT_PUBLIC_URL" in report
