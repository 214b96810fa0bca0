"""No request, and no number of them at once, takes more than a fixed amount of memory."""

import io
import json
import re
import resource
import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

from maskwright.common import limits
from maskwright.common.errors import Unavailable
from maskwright.common.masks import rle
from maskwright.gateway.intake import room
from tests.support import workload
from tests.support.batch_rig import error_of
from tests.support.pictures import encoded, grey_scene
from tests.support.squares import SHAPE
from tests.support.system import running_server

ANSWER = "/v1/tasks/t/answer"
MB = 2**20


def answer(**fields):
    return {"lease": "none"} | fields


def on_lease(task, path, body):
    """The same request, with a real lease if it is an answer."""
    if path != ANSWER:
        return path, body
    return f"/v1/tasks/{task['id']}/answer", body | {"lease": task["lease"]}


def runs(counts):
    return {"size": [48, 48], "counts": counts}


def wrong_bodies(count):
    names = [f"k{number}" for number in range(count)]
    batch = {"images": ["i"], "budget": {"seconds": 1}}
    return {
        "runs": (ANSWER, answer(mask=runs([0.5] * count))),
        "rings": (ANSWER, answer(polygons=[[]] * count)),
        "points": (ANSWER, answer(polygons=[[["x", 1]] * count])),
        "fields": (ANSWER, dict.fromkeys(names, 1)),
        "inner fields": ("/v1/batches", batch | {"budget": dict.fromkeys(names, 1)}),
        "ids": ("/v1/batches", batch | {"images": [1] * count}),
        "hints": ("/v1/batches", batch | {"hints": {name: {} for name in names}}),
        "kinds": ("/v1/tasks/lease", {"worker": "ann", "kinds": [0] * count}),
    }


def traced(client, path, body):
    """The reply, and the most memory that it took."""
    data = json.dumps(body, separators=(",", ":")).encode()
    client.post(path, json={})  # builds the validator
    tracemalloc.start()
    try:
        return client.post(path, data=data), tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


@pytest.fixture
def taken(monkeypatch):
    sizes, take = [], room.Room.take
    monkeypatch.setattr(room.Room, "take", lambda *a: (sizes.append(a[1]), take(*a))[1])
    return sizes


@pytest.mark.parametrize("kind", wrong_bodies(0))
def test_a_long_wrong_list_costs_no_more_than_the_room_that_it_took(rig, client, taken, kind):
    rig.batch([0.3])
    reply, peak = traced(client, *on_lease(rig.lease(), *wrong_bodies(30_000)[kind]))
    assert reply.status_code in (413, 422)
    assert len(reply.json["error"]["message"]) < 300
    assert peak < sum(taken)


@pytest.mark.parametrize("action", ["answer", "assist"])
def test_the_lease_and_the_sizes_are_checked_before_the_rest_is_validated(rig, action):
    rig.batch([0.3])
    task, wrong = rig.lease(), {"size": "wrong", "counts": [0.5]}
    endless = wrong | {"counts": [0.5] * (3 * SHAPE[0] * SHAPE[1])}
    assert error_of(rig.on(task | {"id": "t"}, action, mask=wrong)) == (404, "unknown_task")
    assert error_of(rig.on(task | {"lease": "l"}, action, mask=wrong)) == (409, "unknown_lease")
    assert error_of(rig.on(task, action, mask=endless)) == (413, "too_large")
    assert error_of(rig.on(task, action, add=[0, {"mask": endless}])) == (413, "too_large")
    assert error_of(rig.on(task, action, mask=wrong)) == (422, "invalid_input")


def test_the_longest_true_rle_of_an_image_passes(rig):
    rig.batch([0.3])
    specks = np.arange(SHAPE[0] * SHAPE[1]).reshape(SHAPE, order="F") % 2 == 0
    assert rig.on(rig.lease(), "answer", mask=rle.encode(specks)).status_code == 200


def test_a_list_that_is_too_long_is_refused_before_its_entries_are_read(client):
    body = {"budget": {"seconds": 1}, "missing_images": [0] * (limits.MAX_REQUEST_IMAGES + 1)}
    reply = client.post("/v1/batches", json=body)
    assert error_of(reply) == (422, "invalid_input")
    assert "at most 100,000" in reply.json["error"]["message"]


def test_a_long_right_list_costs_no_more_either(client, taken):
    hints = {f"{number:x}": {"point": [1, 1]} for number in range(10_000)}
    body = {"images": ["i"], "budget": {"seconds": 1}, "hints": hints}
    reply, peak = traced(client, "/v1/batches", body)
    assert "is not in images" in reply.json["error"]["message"]
    assert peak < sum(taken)


def test_every_route_with_a_body_waits_for_room_and_gives_it_back(app, client, monkeypatch):
    paths = [
        re.sub(r"\{\w+\}", "x", path)
        for path, operations in app.spec["paths"].items()
        if "application/json"
        in operations.get("post", {}).get("requestBody", {}).get("content", ())
    ]
    assert len(paths) > 15
    monkeypatch.setattr(room, "_WAIT_SECONDS", 0)
    bodies, large = app.extensions["body_room"], b'{"x": [%s0]}' % (b"0," * 30_000)
    for path in paths:
        held = bodies.take(room.ROOM_BYTES, 0)
        assert error_of(client.post(path, data=large)) == (503, "busy"), path
        assert client.post(path, json={"x": 0}).status_code < 500  # small ones never wait
        bodies.give_back(held)
        assert client.post(path, data=large).status_code < 500


def test_large_uploads_and_masks_wait_for_room(rig, app, monkeypatch):
    monkeypatch.setattr(room, "_WAIT_SECONDS", 0)
    monkeypatch.setattr(room, "_SMALL_BYTES", 0)
    rig.batch([0.3])
    task = rig.lease()
    for name, send in {
        "body_room": lambda: rig.client.post(
            "/v1/images", data={"file": (io.BytesIO(encoded(grey_scene())), "a.png")}
        ),
        "mask_room": lambda: rig.answer(task),
    }.items():
        held = app.extensions[name].take(room.ROOM_BYTES, 0)
        assert error_of(send()) == (503, "busy")
        app.extensions[name].give_back(held)
        assert send().status_code in (200, 201)


def test_a_request_that_needs_more_than_the_room_has_it_alone():
    shared = room.Room(10)
    held = shared.take(4, 0)
    with pytest.raises(Unavailable):
        shared.take(99, 0)
    with ThreadPoolExecutor() as pool:
        waiting = pool.submit(shared.take, 99, 60)
        shared.give_back(held)
    assert waiting.result() == 10


def test_a_body_of_too_many_values_is_refused_unparsed(client):
    reply, peak = traced(client, ANSWER, answer(polygons=[{}] * 1_000_000))
    assert error_of(reply) == (413, "too_large")
    assert peak < MB


@pytest.mark.parametrize("lease", ["plain", 'a"b', "ends in \\"])
def test_too_many_points_are_refused_unparsed_but_brackets_in_a_mask_are_not(client, lease):
    many = limits.MAX_JSON_LISTS + 1
    points = json.dumps({"lease": lease, "polygons": [[[1, 1]] * many]})
    assert error_of(client.post(ANSWER, data=points[:-1])) == (413, "too_large")
    mask = json.dumps({"lease": lease, "mask": runs("[0" * many)})
    assert error_of(client.post(ANSWER, data=mask)) == (404, "unknown_task")


@pytest.mark.parametrize("kind", ["application/x-www-form-urlencoded", "application/json"])
def test_only_a_file_may_be_as_large_as_an_upload(client, kind):
    length = {"CONTENT_LENGTH": str(limits.MAX_JSON_BYTES + 1)}
    options = {"headers": {"Idempotency-Key": "k"}, "environ_overrides": length}
    assert client.post("/v1/images", content_type=kind, **options).status_code == 413


def test_a_form_of_many_parts_is_refused(client):
    form = {f"k{number}": "x" for number in range(100)} | {"file": (io.BytesIO(b"x"), "a.png")}
    assert client.post("/v1/images", data=form).status_code == 413


@pytest.mark.slow
def test_a_real_gateway_stays_within_its_memory_under_the_worst_bodies(tmp_path):
    longest = answer(mask=runs([300] * (limits.MAX_RLE_LENGTH - 1)))
    bodies = [*wrong_bodies(500_000).values(), (ANSWER, longest), (ANSWER, longest)]
    bodies += [
        (ANSWER, answer(mask=runs([0.5] * count))) for count in [2 * 10**6] * 6 + [8 * 10**6]
    ]
    with running_server(tmp_path) as server, workload.patient_client(server.url) as client:
        large = client.upload(np.zeros((2000, 2000), np.uint8))  # whose RLE may be the longest
        batch = client.create([large], "1m", strategy="fine")
        task = client.lease("ann", batch, timeout=120)
        bodies = [on_lease(task, *each) for each in bodies]
        requests = [(path, json.dumps(body, separators=(",", ":"))) for path, body in bodies]
        master = server.pid("gateway")
        pid = int(Path(f"/proc/{master}/task/{master}/children").read_text())
        resource.prlimit(pid, resource.RLIMIT_DATA, (2000 * MB, 2000 * MB))

        def megabytes(field):
            return (
                int(re.search(rf"{field}:\s+(\d+)", Path(f"/proc/{pid}/status").read_text())[1])
                / 1024
            )

        before = megabytes("VmRSS")
        with ThreadPoolExecutor(len(requests)) as pool:
            replies = list(pool.map(lambda r: server.http.post(r[0], content=r[1]), requests))
        peak, after = megabytes("VmHWM") - before, megabytes("VmRSS") - before
    print(f"{peak:.0f} MB more at the peak, and {after:.0f} MB afterwards")
    assert {reply.status_code for reply in replies} <= {404, 413, 422, 503}
    assert peak < limits.MAX_PARSED_BYTES / MB + 100
    assert after < 200
