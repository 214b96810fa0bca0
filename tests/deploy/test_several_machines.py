"""Workers in network namespaces of their own, sharing only Redis and a real S3 server."""

import json
import os
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

import pytest
import s3fs
from redis import Redis

from tests.deploy.programs import DEPLOY, ROOT, WEED, answers, running
from tests.support import workload
from tests.support.system import MASKWRIGHT, TOKEN, wait_for

HUB = "10.77.0.1"
MACHINES = {
    "a": ["segment", "refine"],
    "b": ["segment"],
    "c": ["predict", "allocate", "lexicon", "notify"],
}


def sh(command):
    subprocess.run(command.split(), check=True)


@pytest.mark.integrations
@pytest.mark.skipif(os.geteuid() != 0, reason="Only root can make network namespaces")
def test_a_batch_finishes_though_a_machine_is_cut_off_halfway(tmp_path):
    # The whole network lives in a fresh namespace, with no way out of it.
    isolate = ["unshare", "--net", "--mount", "--propagation", "private"]
    subprocess.run(
        [*isolate, sys.executable, "-m", __name__, tmp_path], cwd=ROOT, check=True, timeout=600
    )


def wire_machines():
    Path("/run/netns").mkdir(exist_ok=True)
    sh("mount -t tmpfs tmpfs /run/netns")
    sh("ip link set lo up")
    sh("ip link add hub type bridge")
    sh(f"ip address add {HUB}/24 dev hub")
    sh("ip link set hub up")
    for number, name in enumerate(MACHINES, 2):
        sh(f"ip netns add {name}")
        sh(f"ip link add cable-{name} type veth peer name eth0 netns {name}")
        sh(f"ip link set cable-{name} master hub up")
        sh(f"ip -n {name} address add 10.77.0.{number}/24 dev eth0")
        sh(f"ip -n {name} link set eth0 up")


def start_storage(stack, folder):
    identity = {
        "name": "maskwright",
        "credentials": [{"accessKey": "key", "secretKey": "secret"}],
        "actions": ["Admin", "Read", "Write", "List"],
    }
    (folder / "s3.json").write_text(json.dumps({"identities": [identity]}))
    weed = f"server -dir={folder} -ip={HUB} -s3 -s3.config={folder}/s3.json -master.telemetry=false"
    stack.enter_context(
        running(
            WEED,
            *weed.split(),
            "-master.volumeSizeLimitMB=64",
            "-volume.max=32",
            cwd=folder,
            stderr=subprocess.DEVNULL,
        )
    )
    stack.enter_context(
        running("redis-server", DEPLOY / "redis.conf", "--requirepass", "p", cwd=folder)
    )
    os.environ.update(
        MASKWRIGHT_TOKEN=TOKEN,
        MASKWRIGHT_REDIS_URL=f"redis://:p@{HUB}",
        MASKWRIGHT_BLOB_URL="s3://masks/blobs",
        AWS_ENDPOINT_URL=f"http://{HUB}:8333",
        AWS_ACCESS_KEY_ID="key",
        AWS_SECRET_ACCESS_KEY="secret",
        AWS_EC2_METADATA_DISABLED="true",
        NO_PROXY="*",
    )
    wait_for(lambda: answers(f"http://{HUB}:8333/healthz"))
    bucket = s3fs.S3FileSystem(use_listings_cache=False)
    bucket.mkdir("masks")
    return bucket


def scenario(folder):
    wire_machines()
    with ExitStack() as stack:
        bucket = start_storage(stack, folder)
        stack.enter_context(running(*MASKWRIGHT, "gateway", cwd=folder))
        for name, queues in MACHINES.items():
            home = folder / name
            home.mkdir()
            log = stack.enter_context((folder / f"{name}.log").open("w"))
            command = ["ip", "netns", "exec", name, *MASKWRIGHT, "worker", *queues, "--processes=1"]
            stack.enter_context(running(*command, cwd=home, stderr=log))
        url = "http://127.0.0.1:8000"
        wait_for(lambda: answers(f"{url}/readyz"))
        client = stack.enter_context(workload.patient_client(url))
        redis = Redis(HUB, password="p")

        run = workload.start_batch(client, 120, "coarse", share=0.1)
        wait_for(
            lambda: (
                redis.zcard("jobs:segment:waiting") <= 60
                and redis.zcard("jobs:segment:running") == 2
            ),
            pause=0.001,
        )
        sh("ip link set cable-b down")
        workload.check_batch(client, workload.finish_batch(client, run))
        assert (
            workload.play_session(client, workload.start_session(client))["outcome"] == "confirmed"
        )

        def steps_done_by_b():
            return (folder / "b.log").read_text().count('"event": "step",')

        before = steps_done_by_b()
        assert before > 0
        sh("ip link set cable-b up")

        def b_works_again():
            workload.finish_batch(client, workload.start_batch(client, 10, share=0))
            return steps_done_by_b() > before + 1

        wait_for(b_works_again)
        workload.check_batch(client, run)
        assert not any(any((folder / name).iterdir()) for name in MACHINES)

        assert bucket.find(f"masks/blobs/batches/{run.id}")
        client.request("DELETE", run.path)
        wait_for(lambda: not bucket.find(f"masks/blobs/batches/{run.id}"))


if __name__ == "__main__":
    scenario(Path(sys.argv[1]))
