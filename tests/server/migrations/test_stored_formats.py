"""Data stored by any release opens whole, and its unfinished work can be finished."""

import json

import pytest

from maskwright.common.backend import FORMAT_VERSION
from maskwright.common.masks import rle
from maskwright.segmenter.finding import load_finder
from maskwright.server.backups import restore
from tests.server.migrations.record import HERE
from tests.support.pictures import blob
from tests.support.players import never_wait, truthful
from tests.support.system import run_jobs


@pytest.fixture(params=range(1, FORMAT_VERSION + 1))
def facts(request, backend):
    backend.redis.flushall()
    restore(backend, HERE / f"{request.param}.zip")
    backend.open()
    return json.loads((HERE / f"{request.param}.json").read_text())


def assert_holds(now, then):
    """Replies may gain fields, but nothing that was there may change."""
    if isinstance(then, dict):
        for key, value in then.items():
            assert_holds(now[key], value)
    elif isinstance(then, list):
        for pair in zip(now, then, strict=True):
            assert_holds(*pair)
    else:
        assert now == (pytest.approx(then, abs=1e-6) if isinstance(then, float) else then)


def test_every_record_reads_as_it_did(facts, client):
    for path, reply in facts["replies"].items():
        now = client.get(path).json
        # Format 1's mean could differ from that of its own items.
        if reply.get("quality") and reply.get("objects") != "all":
            rows = [item["quality"] for item in facts["replies"][f"{path}/items"]["items"]]
            reply["quality"] = {"mean": sum(rows) / len(rows), "basis": reply["quality"]["basis"]}
        assert_holds(now, reply)


def test_a_lease_can_still_be_answered(facts, client, backend):
    path, mask = f"/v1/batches/{facts['batch']}", rle.encode(blob())
    body = {"lease": facts["lease"]["lease"], "mask": mask}
    assert client.post(f"/v1/tasks/{facts['lease']['task']}/answer", json=body).status_code == 200
    run_jobs(backend)
    assert client.get(path).json["tasks"]["answered"] == 2
    exported = client.get(f"{path}/export?format=coco").json["annotations"]
    assert len(exported) == 3
    drawn = [item["mask"] for item in client.get(f"{path}/items").json["items"] if item["worker"]]
    earlier = [
        item["mask"] for item in facts["replies"][f"{path}/items"]["items"] if item["worker"]
    ]
    assert drawn in ([*earlier, mask], [mask, *earlier])


@pytest.mark.parametrize("facts", range(2, FORMAT_VERSION + 1), indirect=True)
def test_a_find_can_still_be_answered_and_its_finder_read(facts, client, backend):
    find = facts["find"]
    assert client.post(f"/v1/tasks/{find['task']}/answer", json=find["answer"]).status_code == 200
    run_jobs(backend, ["allocate"])
    image = client.get(f"/v1/batches/{find['batch']}/images/{find['image']}").json
    assert (image["by_category"], image["looked_over_by"]) == ({"green": 3, "red": 3}, ["c"])
    saved = client.get(f"/v1/batches/{find['batch']}/finder").data
    assert load_finder(saved).wanted.categories == ["red", "green"]


def test_a_session_carries_on(facts, client, backend, monkeypatch):
    never_wait(monkeypatch)
    path = f"/v1/sessions/{facts['session']}"
    before = client.get(path).json
    body = {"question": before["turn"], "answer": truthful(before["question"])}
    client.post(f"{path}/answers", json=body)
    run_jobs(backend, ["lexicon"])
    after = client.get(path).json
    assert (after["state"], after["answers"]) == ("asking", before["answers"] + 1)
    assert [row["counts"] for row in client.get(f"{path}/log").json] == [True] * after["answers"]


def test_a_confirmed_session_keeps_its_mask_and_can_be_reopened(
    facts, client, backend, monkeypatch
):
    never_wait(monkeypatch)
    (path,) = [path for path, reply in facts["replies"].items() if reply.get("outcome")]
    stored = client.get(path).json

    def move(route):
        client.post(f"{path}/{route}", json={"question": client.get(path).json["turn"]})
        run_jobs(backend, ["lexicon"])
        return client.get(path).json

    move("start-over")
    again = move("undo")
    assert (again["outcome"], again["estimate"]["mask"]) == (
        "confirmed",
        stored["estimate"]["mask"],
    )
    assert move("undo")["question"]["kind"] == "region"
