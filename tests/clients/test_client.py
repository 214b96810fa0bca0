import base64
import copy
import json
import re
import time
from types import SimpleNamespace

import httpx
import numpy as np
import pytest

import maskwright
from maskwright.clients import client as client_module
from maskwright.clients import replies
from maskwright.clients.replies import Task
from maskwright.common.formats.mask_files import load_mask
from maskwright.common.imaging.loading import load_picture
from maskwright.common.masks import rle
from maskwright.common.masks.overlap import jaccard
from tests.support import fields
from tests.support.clicks import clicks_served
from tests.support.fields import Fields
from tests.support.pictures import blob, grey_scene, save
from tests.support.receiver import receiving
from tests.support.searches import Search
from tests.support.system import TOKEN, run_jobs


@pytest.fixture
def api(app, backend, monkeypatch):
    """A client of a gateway in this process, whose jobs are done before each request."""
    monkeypatch.setattr(client_module, "FIRST_POLL_SECONDS", 0.001)
    working = SimpleNamespace(monotonic=time.monotonic, sleep=lambda _: run_jobs(backend))
    monkeypatch.setattr("maskwright.gateway.waiting.time", working)

    def serve(environ, start_response):
        if "/display" in environ["PATH_INFO"]:  # which waits for its own job
            monkeypatch.setattr(
                "maskwright.gateway.waiting.time.sleep", lambda _: run_jobs(backend)
            )
        run_jobs(backend)
        return app(environ, start_response)

    with maskwright.Client("http://localhost", TOKEN, transport=httpx.WSGITransport(serve)) as api:
        yield api


def is_tinted(drawn, mask):
    """Whether a drawing over a grey picture has colour on the mask, and next to none off it."""
    pixels = load_picture(drawn).pixels
    inside = rle.decode_patch(rle.encode(mask)).render(pixels.shape[:2])
    coloured = np.ptp(pixels, axis=2) > 25
    return coloured[inside].mean() > 0.9 and coloured[~inside].mean() < 0.1


def test_from_a_folder_to_masks_that_draw_themselves(api, tmp_path):
    save(tmp_path / "in/<b>.png", grey_scene())
    (tmp_path / "in/empty.png").write_bytes(b"")
    with pytest.warns(UserWarning, match="empty.png: The file is empty"):
        batch = api.submit(str(tmp_path / "in"), method="classic", name="<script>")
    batch = api.wait(batch)
    assert (batch.state, batch.counts["ok"]) == ("done", 1)
    assert "&lt;script&gt;" in batch._repr_html_()

    results = api.results(batch)
    [item] = results
    assert jaccard(item.mask, blob()) > 0.8
    assert is_tinted(item._repr_png_(), item.mask)
    gallery = results._repr_html_()
    assert "&lt;b&gt;.png" in gallery
    assert is_tinted(base64.b64decode(re.search('base64,([^"]+)', gallery)[1]), item.mask)

    api.export(batch.id, str(tmp_path / "out"), "png")
    [written] = (tmp_path / "out/masks").iterdir()
    assert np.array_equal(load_mask(written), item.mask)
    with pytest.raises(ValueError, match="no format 'jpeg'"):
        api.export(batch, tmp_path / "other", ["jpeg"])


def test_arrays_go_in_and_a_person_is_waited_for(api):
    image = api.upload(grey_scene())
    annotations = [{"image": image, "category": "egg", "mask": blob(), "id": np.int64(7)}]
    alone = {"second_opinions": False, "gold_share": 0}
    batch = api.create(
        [image], annotations=annotations, method="classic", control=alone, start=False
    )
    assert api.wait(batch).state == "planned"
    [item] = api.results(batch)
    assert (item.annotation, item.mask.tolist()) == ("7", blob().tolist())

    api.post(f"/v1/batches/{batch.id}/items/{item.id}/send", {"kind": "draw"})
    assert api.start(batch, "1m").budget_seconds == 60
    said = []
    with pytest.raises(TimeoutError):
        api.wait(batch, timeout=0.1, say=said.append)
    assert said == [f"Waiting for people to do the batch's tasks: {batch.url}"]

    api.release(api.lease("bo", batch))
    drawing = np.roll(blob(), 3, axis=1)
    for task in api.tasks("ann", batch):
        assert api.lease("bo", batch) is None
        assert api.renew(task) >= task.expires_at
        assert is_tinted(task._repr_png_(), task.mask)
        with pytest.raises(maskwright.MaskwrightError) as refused:
            api.answer(task, choice=None)
        assert refused.value.code == "wrong_answer_kind"
        api.answer(task, mask=drawing, seconds=np.float32(9))
    assert np.array_equal(api.results(api.wait(batch))[0].mask, drawing)

    assert api.top_up(batch, 30).budget_seconds == 90
    assert api.add(batch, [api.upload(grey_scene())], annotations=[]).counts["images"] == 2
    assert "/work/" in api.link(batch, max_tasks=5)
    assert api.cancel(batch).state == "cancelled"
    api.delete(batch, images=True)
    assert (list(api.batches()), api.get("/v1/images")["images"]) == ([], [])


@pytest.mark.slow
def test_a_batch_of_many_objects_is_worked_to_its_end(api, backend, client, monkeypatch):
    Fields(backend, client, monkeypatch)
    with receiving() as receiver, clicks_served(backend):
        backend.settings.webhook_allow = receiver.host
        search = Search(api, receiver).start()
        task = api.lease("ann", search.id, timeout=10)
        assert (task.kind, task.picture.shape[:2]) == ("find", fields.SHAPE)
        assert task._repr_png_().startswith(b"\x89PNG")
        api.release(task)
        search.finish().check()
    assert api.results(search.id)._repr_html_().count("<img") == len(search.truth)


def test_the_objects_of_a_task_have_masks_as_arrays():
    shown = {"id": "o", "category": "egg", "mask": rle.encode(blob())}
    [each] = Task(None, {"objects": [shown]}).objects
    assert (each, each.category) == (shown, "egg")
    np.testing.assert_array_equal(each.mask, blob())


def test_fields_and_answers_reach_the_server_as_json():
    sent = []

    def handle(request):
        sent.append(json.loads(request.content))
        return httpx.Response(200, json={"id": "x"})

    api = maskwright.Client("http://localhost", TOKEN, transport=httpx.MockTransport(handle))
    reply = api.create(["a"], "20%", kinds=("find",), gold={"a": blob()}, webhook={"url": "u"})
    added = {"category": "egg", "clicks": np.array([[4.5, 6, 1]]), "mask": blob()}
    api.answer({"id": "t", "lease": "l"}, add=[added], remove=[reply])
    mask = json.loads(json.dumps(rle.encode(blob())))
    assert sent == [
        {"images": ["a"], "budget": {"share": 0.2}}
        | {"kinds": ["find"], "gold": {"a": mask}, "webhook": {"url": "u"}},
        {"lease": "l", "remove": ["x"], "add": [added | {"clicks": [[4.5, 6, 1]], "mask": mask}]},
    ]
    assert (type(copy.deepcopy(reply)), json.dumps(reply)) == (dict, '{"id": "x"}')


@pytest.mark.parametrize(
    ("reply", "schema"),
    [("Image", "Image"), ("Item", "ItemReply"), ("Task", "LeasedTask"), ("Batch", "BatchReply")],
)
def test_every_typed_field_is_one_that_the_server_sends(app, reply, schema):
    with app.test_request_context():
        served = app.spec["components"]["schemas"][schema]["properties"]
    assert set(getattr(replies, reply).__annotations__) <= set(served)


def test_local_results_draw_themselves():
    one = maskwright.segment(grey_scene(), "classic")
    assert is_tinted(one._repr_png_(), one.mask)
    rows, columns = np.nonzero(blob())
    box = [columns.min(), rows.min(), np.ptp(columns), np.ptp(rows)]
    many = maskwright.segment_many(grey_scene(), "classic", boxes=[box], categories=["图\n"])
    assert is_tinted(many._repr_png_(), many[0].mask)
    none = maskwright.segment_many(grey_scene(), "classic", boxes=[])
    assert none == []
    assert np.ptp(load_picture(none._repr_png_()).pixels, axis=2).max() < 25
