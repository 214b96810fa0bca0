"""Celery's own tools see the work."""

import os
import subprocess
import sys

from maskwright.common.jobs.broker import celery_app
from maskwright.server.private_redis import address_file
from tests.support.pictures import grey_scene


def test_inspect_lists_each_workers_tasks(server):
    command = [sys.executable, "-m", "celery", "-A", "maskwright.server.celery", "inspect"]
    listing = subprocess.run(
        [*command, "--timeout=5", "registered"],
        env=os.environ | {"MASKWRIGHT_DATA": str(server.data)},
        capture_output=True,
        text=True,
        check=True,
    ).stdout
    assert {"maskwright.segment", "maskwright.plan_batch", "maskwright.think"} < {*listing.split()}


def test_a_monitor_sees_an_image_pass_through_named_tasks(server):
    app, seen = celery_app(address_file(server.data).read_text()), []
    with app, app.connection() as connection:

        def note(event):
            seen.append((event["name"], event["args"]))
            receiver.should_stop = (
                event["name"] == "maskwright.take_ranking" and batch in event["args"]
            )

        receiver = app.events.Receiver(connection, handlers={"task-received": note})
        events = receiver.consume(limit=None, timeout=120, wakeup=False)
        next(events)  # a heartbeat, so we are listening
        assert len(app.control.enable_events(reply=True, limit=5, timeout=60)) == 5
        request = {"images": [server.upload(grey_scene())], "budget": {"seconds": 0}}
        batch = server.http.post("/v1/batches", json=request | {"method": "classic"}).json()["id"]
        list(events)
        app.control.disable_events()

    names = dict.fromkeys(name for name, job in seen if f"masks:{batch}:0:1" in job)
    assert list(names) == ["maskwright.segment", "maskwright.predict", "maskwright.take_ranking"]
