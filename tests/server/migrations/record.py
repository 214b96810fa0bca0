"""`python -m tests.server.migrations.record` saves a fixture of the present format."""

import json
import subprocess
import tempfile
import time
from pathlib import Path

from maskwright.common.backend import FORMAT_VERSION
from tests.support import workload
from tests.support.fields import answer_of
from tests.support.system import MASKWRIGHT, running_server, wait_for

HERE = Path(__file__).parent


def main():
    with (
        tempfile.TemporaryDirectory() as data,
        running_server(data) as server,
        workload.patient_client(server.url) as client,
    ):
        done = workload.finish_batch(client, workload.start_batch(client, 3, "coarse", share=0.7))
        running = workload.start_batch(
            client, 3, "adaptive", share=1, category="cellule é", start=False
        )
        wait_for(lambda: client.get(running.path)["state"] == "planned")
        for item in client.items(running.id):
            client.post(f"{running.path}/items/{item['image']}/send", {"kind": "draw"})
        client.post(f"{running.path}/start")
        wait_for(lambda: workload.answer_one(client, running))
        held = wait_for(
            lambda: client.post("/v1/tasks/lease", {"worker": "b", "batch": running.id})
        )
        client.post(f"{running.path}/links", {"tasks_per_worker": 2})
        client.post("/v1/tokens", {"name": "platform", "role": "crowd"})
        finding, find = many_objects(client)
        sessions = [
            workload.play_session(client, workload.start_session(client, lexicon=lexicon), answers)
            for lexicon, answers in [("geometry", 200), ("objects", 6), ("ellipse-low", 4)]
        ]
        wait_for(lambda: client.get(running.path)["tasks"]["answered"] == 1)
        time.sleep(2)  # lets the plan that follows the answer be stored
        paths = [
            "/v1/tokens",
            f"{running.path}/links",
            *(f"/v1/sessions/{s['id']}" for s in sessions),
        ]
        paths += [
            run.path + route for run in (done, running) for route in ("", "/items", "/workers")
        ]
        paths += [finding.path + route for route in ("", "/items", "/images")]
        facts = {
            "find": find,
            "replies": {path: client.get(path) for path in paths},
            "batch": running.id,
            "lease": {"task": held["id"], "lease": held["lease"]},
            "session": sessions[1]["id"],
        }
        backup = [*MASKWRIGHT, "backup", HERE / f"{FORMAT_VERSION}.zip", "--data", data]
        subprocess.run(backup, check=True)
    (HERE / f"{FORMAT_VERSION}.json").write_text(json.dumps(without_links(facts)) + "\n")


def many_objects(client):
    """A batch with a finder, a mended image and a leased `find`, and the right answer to that."""
    run, truth = workload.start_finding(client, 3, kinds=["find"], control={"gold_share": 0})
    mended = list(truth)[1]
    client.post(f"{run.path}/images/{mended}/mend", {"add": [truth[mended][0].marked]})
    client.post(f"{run.path}/start")
    task = wait_for(lambda: client.post("/v1/tasks/lease", {"worker": "c", "batch": run.id}))
    answer = answer_of(task, truth) | {"lease": task["lease"]}
    return run, {
        "batch": run.id,
        "task": task["id"],
        "image": task["image"]["id"],
        "answer": answer,
    }


def without_links(value):
    """Links change with the host and the hour."""
    if isinstance(value, dict):
        return {k: without_links(v) for k, v in value.items() if not k.endswith("url")}
    return list(map(without_links, value)) if isinstance(value, list) else value


if __name__ == "__main__":
    main()
