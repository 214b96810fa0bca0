"""What can be checked of the ways to install, without Compose or a package manager."""

import re
import subprocess
import tomllib
from pathlib import Path

import pytest
import yaml

from maskwright.common.settings import Settings
from tests.deploy.programs import DEPLOY, ROOT

SERVICES = yaml.safe_load((DEPLOY / "compose.yaml").read_text())["services"]
OURS = {name: service for name, service in SERVICES.items() if service["image"] == "maskwright"}


def test_compose_passes_on_every_setting_and_keeps_tokens_from_workers():
    fixed_by_the_containers = {"data", "host", "port", "url"}
    variables = {
        f"MASKWRIGHT_{name.upper()}"
        for name in Settings.model_fields.keys() - fixed_by_the_containers
    }
    tokens = {"MASKWRIGHT_TOKEN", "MASKWRIGHT_METRICS_TOKEN"}
    for name, service in OURS.items():
        missing = (variables | {"HF_ENDPOINT", "HF_HUB_OFFLINE"}) - set(service["environment"])
        assert missing == (set() if name == "gateway" else tokens), name
        assert any(volume.endswith(":/models:ro") for volume in service["volumes"])


def test_one_service_builds_the_image_and_none_pulls_it():
    assert [name for name, service in OURS.items() if "build" in service] == ["gateway"]
    assert {service["pull_policy"] for service in OURS.values()} == {"never"}


def need_redis(folder, installed, offered):
    """Runs scripts/need with an apt that offers this version, and only says what it would do."""
    programs = {
        "id": "echo 0",
        "apt-get": 'echo "apt-get $*"',
        "apt-cache": f"echo '  Candidate: 5:{offered}-1ubuntu1'",
    }
    if installed:
        programs["redis-server"] = f"echo Redis server v={installed} sha=0"
    for name, line in programs.items():
        (folder / name).write_text(f"#!/bin/sh\n{line}\n")
        (folder / name).chmod(0o755)
    for name in ("sed", "env", "cat"):
        (folder / name).symlink_to(Path("/usr/bin", name))
    command = [ROOT / "scripts/need", "redis-server", "redis-server", "redis"]
    return subprocess.run(command, env={"PATH": str(folder)}, capture_output=True, text=True)


@pytest.mark.parametrize(
    ("installed", "offered", "status", "installs"),
    [
        (None, "6.0.16", 1, False),
        ("6.0.16", "6.0.16", 1, False),
        (None, "7.0.15", 0, True),
        ("10.0.1", "6.0.16", 0, False),
    ],
)
def test_an_old_redis_is_not_installed_and_the_way_to_a_new_one_is_given(
    tmp_path, installed, offered, status, installs
):
    result = need_redis(tmp_path, installed, offered)
    assert (result.returncode, "apt-get install" in result.stdout) == (status, installs)
    assert ("conda-forge" in result.stderr) == bool(status)


def test_the_licence_of_everything_that_is_installed_or_shipped_is_listed():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    extras = [wanted for name, wanted in project["optional-dependencies"].items() if name != "dev"]
    names = [
        re.match(r"[\w-]+", each)[0]
        for group in (project["dependencies"], *extras)
        for each in group
    ]
    names += [Settings().sam_model, Settings().dino_model, Settings().detr_model]
    names += [path.name for path in ROOT.glob("services/**/models/*") if path.suffix != ".md"]
    page = (ROOT / "docs/reference/licences.md").read_text()
    assert [name for name in names if f"`{name}`" not in page] == []
