import os
import subprocess
import zipfile
from pathlib import Path

import pytest

from maskwright.common.masks import rle
from maskwright.common.masks.overlap import jaccard
from tests.support.clicks import CENTRES, discs
from tests.support.pictures import encoded
from tests.support.system import MASKWRIGHT, running_server, wait_for

PIXELS, MASKS = discs()


def click(server, image):
    reply = server.http.post(f"/v1/images/{image}/assist", json={"clicks": [[*CENTRES[2], 1]]})
    return reply.raise_for_status().json()["mask"]


def test_a_server_answers_clicks(server):
    assert jaccard(rle.decode(click(server, server.upload(PIXELS))), MASKS[2]) > 0.85
    assert "maskwright_click_workers 1.0" in server.http.get("/metrics").text


@pytest.mark.slow
def test_embeddings_outlast_a_worker_but_not_the_server_and_are_in_no_backup(tmp_path):
    with running_server(tmp_path / "data") as server:
        image, cache = server.upload(PIXELS), server.data / "maskwright-cache"
        first = click(server, image)
        files = {path.name: path.stat().st_ino for path in cache.iterdir()}
        assert files
        server.kill("clicks")
        for _ in range(20):  # it is started again within seconds
            if server.http.post(f"/v1/images/{image}/assist", json={}).status_code != 503:
                break
        assert click(server, image) == first
        assert files.items() <= {path.name: path.stat().st_ino for path in cache.iterdir()}.items()
        backup = tmp_path / "backup.zip"
        subprocess.run([*MASKWRIGHT, "backup", backup, "--data", server.data], check=True)
        assert not [name for name in zipfile.ZipFile(backup).namelist() if name.endswith(".npz")]
    assert not cache.exists()


@pytest.mark.slow
def test_an_idle_worker_gives_its_memory_back_and_goes_on(backend, client, redis_url):
    backend.images.add("discs", "discs.png", encoded(PIXELS), PIXELS.shape[:2])
    settings = {"MASKWRIGHT_REDIS_URL": redis_url, "MASKWRIGHT_DATA": str(backend.settings.data)}
    settings["MASKWRIGHT_IDLE_SECONDS"] = "20"
    command = [*MASKWRIGHT, "worker", "clicks"]

    def megabytes():
        return int(Path(f"/proc/{worker.pid}/statm").read_text().split()[1]) * 4096 // 2**20

    def click():
        return client.post("/v1/images/discs/assist", json={"clicks": [[*CENTRES[2], 1]]}).json

    with subprocess.Popen(command, env=os.environ | settings) as worker:
        try:
            before = wait_for(backend.clicks.workers)
            first, busy = click(), megabytes()
            wait_for(lambda: backend.clicks.workers() not in ([], before))
            print(f"{busy} MB at work, {megabytes()} MB idle")
            assert megabytes() < busy / 2
            assert click()["mask"] == first["mask"]
        finally:
            worker.terminate()
