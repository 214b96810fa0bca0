"""The command, the brush codec and the export, against a real Label Studio."""

import json
import subprocess

import numpy as np
import pytest

from maskwright.common.formats import brush
from maskwright.common.imaging.loading import load_picture
from maskwright.common.masks import rle
from maskwright.common.masks.overlap import jaccard
from tests.browser.batches import Batch
from tests.deploy.programs import running
from tests.support.pictures import grey_scene, random_masks, ring_and_dot
from tests.support.studio import EMAIL, HOME, box, choice, polygon
from tests.support.system import MASKWRIGHT, wait_for

pytestmark = pytest.mark.integrations

SHAPE = (60, 100)
TRUTH = ring_and_dot(SHAPE)
WORK = {
    "pick": choice("Mask 1"),
    "box": box(10, 15, 60, 60),
    "outline": polygon(10, 15, 70, 75),
    "draw": brush.region(TRUTH, "Object"),
}
EXPORT_CONFIG = """<View><Image name="image" value="$image"/>
<BrushLabels name="mask" toName="image"><Label value="object"/></BrushLabels></View>"""
THE_SDKS_CODEC = """
import json, sys
import numpy as np
from label_studio_sdk.converter.brush import decode_rle, mask2rle

alphas = [(decode_rle(rle)[3::4], shape) for rle, shape in json.load(sys.stdin)]
print(json.dumps([[a.tolist(), mask2rle(np.uint8(a).reshape(shape))] for a, shape in alphas]))
"""


def test_a_batch_completes_with_the_bridge_killed_on_the_way(server, real_studio, tmp_path):
    kinds = [*WORK] * 2
    images = [server.upload(grey_scene(TRUTH, seed)) for seed in range(len(kinds))]
    batch = Batch.with_tasks(server, *kinds, images=images)
    token, log = real_studio.personal_token, tmp_path / "log"
    command = [*MASKWRIGHT, "label-studio", batch.id, "--studio", real_studio.url]
    command += ["--ahead", 3, "--poll", 0.3, "--lease-seconds", 10]
    crowd = server.http.post("/v1/tokens", json={"name": "Bridge", "role": "crowd"}).json()["token"]
    environment = server.environment | {"MASKWRIGHT_TOKEN": crowd, "LABEL_STUDIO_API_KEY": token}

    def projects():
        listed = real_studio.call("GET", "/api/projects/")["results"]
        return [each["id"] for each in listed if batch.id in each["description"]]

    def work():
        for task in real_studio.tasks(project, "open"):
            if not task["annotations"]:
                real_studio.annotate(task, WORK[task["meta"]["kind"]], lead_time=4)

    with log.open("w") as output:
        options = {"env": environment, "stdout": output, "stderr": output}
        with running(*command, **options):  # which ends in SIGKILL
            (project,) = wait_for(projects, pause=0.3)
            wait_for(lambda: work() or batch.get()["tasks"]["answered"], pause=0.1)
        assert 0 < batch.get()["tasks"]["answered"] < len(kinds)
        work()
        with running(*command, **options) as bridge:
            wait_for(lambda: work() or bridge.poll() is not None, 300, pause=0.3)

    assert (bridge.returncode, log.read_text().splitlines()[-1]) == (0, "The batch is done.")
    assert token not in log.read_text()
    assert projects() == [project]
    assert [task["data"]["status"] for task in real_studio.tasks(project)] == ["accepted"] * 8
    assert [answer["worker"] for answer in batch.answers()] == [EMAIL] * 8
    assert (batch.get()["spent_seconds"], batch.get()["reserved_seconds"]) == (168, 0)
    assert batch.get(f"/items/{images[3]}")["mask"] == rle.encode(TRUTH)


def test_our_export_imports_with_masks_that_fit_the_pictures(server, real_studio):
    wide = ring_and_dot((100, 8192))
    images = [server.upload(grey_scene(mask)) for mask in (TRUTH, wide)]
    batch = Batch.with_tasks(server, "draw", images=images[:1])
    task = server.http.post("/v1/tasks/lease", json={"worker": "ann", "batch": batch.id}).json()
    answer = {"lease": task["lease"], "mask": rle.encode(TRUTH)}
    server.http.post(f"/v1/tasks/{task['id']}/answer", json=answer).raise_for_status()
    wait_for(lambda: batch.get()["state"] == "done")
    automatic = Batch(server, images[1:])

    settings = {"title": "Exported", "label_config": EXPORT_CONFIG}
    project = real_studio.call("POST", "/api/projects/", settings)["id"]
    for each in (batch, automatic):
        exported = each.get("/export?format=label-studio")
        real_studio.call("POST", f"/api/projects/{project}/import", exported)
    drawn, found = real_studio.tasks(project)
    assert (
        brush.decode(drawn["annotations"][0]["result"][0]["value"]["rle"], SHAPE) == TRUTH
    ).all()
    shown = load_picture(server.http.get(found["data"]["image"]).content)
    ours = brush.decode(found["predictions"][0]["result"][0]["value"]["rle"], shown.shape)
    assert shown.shape == (50, 4096)
    assert jaccard(ours, rle.decode(automatic.get(f"/items/{images[1]}")["mask"])[::2, ::2]) > 0.9


def test_our_brush_codec_agrees_with_the_sdks():
    masks = [*random_masks(40), np.ones((200, 300), bool)]
    ours = [brush.encode(mask) for mask in masks]
    given = json.dumps([[runs, mask.shape] for runs, mask in zip(ours, masks, strict=True)])
    command = [HOME / "bin/python", "-c", THE_SDKS_CODEC]
    sdk = subprocess.run(command, input=given, capture_output=True, text=True, check=True)
    for mask, (alpha, theirs) in zip(masks, json.loads(sdk.stdout), strict=True):
        assert alpha == (mask.ravel() * 255).tolist()
        assert (brush.decode(theirs, mask.shape) == mask).all()
