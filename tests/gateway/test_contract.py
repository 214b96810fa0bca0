"""schemathesis makes requests from the OpenAPI document, and checks the replies against it."""

import json
import os
import subprocess
import sys
from functools import partial
from pathlib import Path

import pytest

from tests.support import workload
from tests.support.fields import field
from tests.support.receiver import SECRET
from tests.support.searches import OLD, Search, upgraded_server
from tests.support.system import wait_for
from tests.support.workload import PATIENCE_SECONDS

HOOKS = Path(__file__).parents[1] / "support/contract_hooks.py"
SPARE, _ = field(seed=9)
EXAMPLES = os.environ.get("CONTRACT_EXAMPLES", "25")  # for each route
PHASES = os.environ.get("CONTRACT_PHASES", "coverage,fuzzing")
WITH_AN_ID = r"\{"
JOBS_IN_HAND = 'queue_(?:depth|running){queue="(?!notify)'  # a webhook's retries take hours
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


def test_the_document_allows_the_nulls_that_are_accepted(app):
    fields = app.spec["components"]["schemas"]["AnswerRequest"]["properties"]
    nullable = {name for name, each in fields.items() if {"type": "null"} in each.get("anyOf", ())}
    assert set(fields) - nullable == {"lease"}


def test_the_document_allows_a_click_to_be_true_or_false(app):
    schemas = app.spec["components"]["schemas"]
    for name in ("AnswerRequest", "Clicks"):
        assert '"enum": [0, 1, false, true]' in json.dumps(schemas[name]["properties"]["clicks"])


@pytest.fixture
def fuzzed(tmp_path):
    """A server's client, its receiver and a way to fuzz it. The jobs that follow must not fail."""
    with upgraded_server(tmp_path / "data") as (server, client, receiver):
        hooked = {"CONTRACT_WEBHOOK_URL": receiver.webhook["url"], "CONTRACT_SECRET": SECRET}
        yield client, receiver, partial(fuzz, server, tmp_path, **hooked)
        wait_for(lambda: not server.metric(JOBS_IN_HAND), PATIENCE_SECONDS, 1)
        assert server.tracebacks() == []


@pytest.mark.slow
def test_every_route_keeps_to_the_document_given_made_up_ids(fuzzed):
    *_, run = fuzzed
    run("--phases", "fuzzing,stateful")


@pytest.mark.slow
def test_batches_and_sessions_are_made_with_any_options(fuzzed):
    client, receiver, run = fuzzed
    image = client.upload(SPARE).id
    run("--phases", PHASES, "--exclude-path-regex", WITH_AN_ID, CONTRACT_IMAGE=image)
    assert len(list(client.batches())) > 50
    assert len(list(client.pages("/v1/sessions"))) > 20
    wait_for(lambda: receiver.calls, PATIENCE_SECONDS)


@pytest.mark.slow
@pytest.mark.parametrize("records", [many_objects, migrated])
def test_routes_keep_to_the_document_on_real_records(fuzzed, tmp_path, records):
    client, receiver, run = fuzzed
    batch, item, task, session = records(client, receiver)
    ids = {"batch_id": batch, "image_id": item.image, "item": item.id}
    ids |= {"task_id": task["id"], "session_id": session}
    lines = (f'"path.{name}" = "{value}"' for name, value in ids.items())
    (tmp_path / "schemathesis.toml").write_text("\n".join(["[parameters]", *lines]))
    options = ["--phases", PHASES, "--include-path-regex", WITH_AN_ID, "--exclude-method", "DELETE"]
    options += ["--exclude-path", "/v1/batches/{batch_id}/cancel"]  # which would end the rest
    image = client.upload(SPARE).id
    run(*options, CONTRACT_LEASE=task["lease"], CONTRACT_IMAGE=image)
    assert image in [each.id for each in client.images(batch)]
