"""schemathesis makes requests from the OpenAPI document, and checks the replies against it."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support import workload
from tests.support.system import running_server

HOOKS = Path(__file__).parents[1] / "support/contract_hooks.py"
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


@pytest.mark.slow
@pytest.mark.parametrize("has_records", [True, False])
def test_no_request_gives_a_server_error_or_departs_from_the_document(tmp_path, has_records):
    with running_server(tmp_path / "data") as server, workload.patient_client(server.url) as client:
        options = ["--phases", "fuzzing,stateful"]
        if has_records:  # made-up ids would stop most requests at a 404
            run = workload.start_batch(client, 10, share=1)
            task = workload.wait_for(lambda: workload.answer_one(client, run))
            ids = {
                "batch_id": run.id,
                "image_id": task["image"]["id"],
                "task_id": task["id"],
                "session_id": workload.start_session(client)["id"],
            }
            lines = (f'"path.{name}" = "{value}"' for name, value in ids.items())
            (tmp_path / "schemathesis.toml").write_text("\n".join(["[parameters]", *lines]))
            options = ["--phases", "coverage,fuzzing", "--exclude-method", "DELETE"]
        command = [
            Path(sys.executable).with_name("schemathesis"),
            "run",
            f"{server.url}/openapi.json",
        ]
        options += [
            "--header",
            f"Authorization: Bearer {server.token}",
            "--checks",
            ",".join(CHECKS),
        ]
        options += [
            "--max-examples",
            "50",
            "--seed",
            "0",
            "--request-timeout",
            "60",
            "--suppress-health-check",
            "all",
        ]
        environment = os.environ | {"SCHEMATHESIS_HOOKS": str(HOOKS), "CONTRACT_WEBHOOK_URL": ""}
        assert subprocess.run([*command, *options], cwd=tmp_path, env=environment).returncode == 0
