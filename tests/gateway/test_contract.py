"""schemathesis makes requests from the OpenAPI document, and checks the replies against it."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support import workload
from tests.support.searches import OLD, Search, upgraded_server
from tests.support.system import wait_for
from tests.support.workload import PATIENCE_SECONDS

HOOKS = Path(__file__).parents[1] / "support/contract_hooks.py"
EXAMPLES = os.environ.get("CONTRACT_EXAMPLES", "50")  # for each route
PHASES = os.environ.get("CONTRACT_PHASES", "coverage,fuzzing")
CHECKS = (
    "not_a_server_error",
    "status_code_conformance",
    "content_type_conformance",
    "response_headers_conformance",
    "response_schema_conformance",
    "negative_data_rejection",
    "unsupported_method",
    "ignored_auth",
)


def many_objects(client, receiver):
    search = Search(client, receiver).start()
    wait_for(lambda: search.answer_one("ann"), PATIENCE_SECONDS, 0.2)
    task = client.lease("bo", search.id, timeout=PATIENCE_SECONDS)
    item = wait_for(lambda: client.results(search.id))[0]
    return search.id, item, task, workload.start_session(client, webhook=receiver.webhook)["id"]


def migrated(client, receiver):
    batch, task = OLD["batches"]["worked_on"], {"id": OLD["lease"]["task"]} | OLD["lease"]
    return batch, client.results(batch)[0], task, OLD["sessions"]["under_way"]


def fuzz(server, folder, *options, **variables):
    command = [Path(sys.executable).with_name("schemathesis"), "run", f"{server.url}/openapi.json"]
    command += ["--header", f"Authorization: Bearer {server.token}", "--checks", ",".join(CHECKS)]
    command += ["--max-examples", EXAMPLES, "--seed", "0", "--request-timeout", "60"]
    command += ["--suppress-health-check", "all", *options]
    environment = os.environ | {"SCHEMATHESIS_HOOKS": str(HOOKS)} | variables
    assert subprocess.run(command, cwd=folder, env=environment).returncode == 0


@pytest.mark.slow
@pytest.mark.parametrize("records", [None, many_objects, migrated])
def test_no_request_gives_a_server_error_or_departs_from_the_document(tmp_path, records):
    """Made-up ids stop most requests at a 404, so real ones are given too."""
    with upgraded_server(tmp_path / "data") as (server, client, receiver):
        variables = {"CONTRACT_WEBHOOK_URL": receiver.webhook["url"]}
        if records is None:
            fuzz(server, tmp_path, "--phases", "fuzzing,stateful", **variables)
            return
        batch, item, task, session = records(client, receiver)
        ids = {"batch_id": batch, "image_id": item.image, "item": item.id}
        ids |= {"task_id": task["id"], "session_id": session}
        lines = (f'"path.{name}" = "{value}"' for name, value in ids.items())
        (tmp_path / "schemathesis.toml").write_text("\n".join(["[parameters]", *lines]))
        options = ["--phases", PHASES, "--exclude-method", "DELETE"]
        options += ["--exclude-path", "/v1/batches/{batch_id}/cancel"]  # which would end the rest
        fuzz(server, tmp_path, *options, CONTRACT_LEASE=task["lease"], **variables)
