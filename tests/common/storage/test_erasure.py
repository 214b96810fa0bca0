"""What has been deleted is gone from Redis, its files and the blob store."""

import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest

from maskwright.common.errors import Unavailable
from maskwright.common.storage.blobs import BlobStore
from maskwright.common.storage.erasure import TURN_KEY, erase_traces
from tests.support.batch_rig import TRUTH, Rig, error_of
from tests.support.system import wait_for


def on_disk(redis):
    wait_for(lambda: not redis.info("persistence")["aof_rewrite_in_progress"])
    folder = Path(redis.config_get("dir")["dir"], "appendonlydir")
    history = {path for path in folder.iterdir() if path.name in manifest(folder)}
    wait_for(lambda: len(list(folder.iterdir())) == len(history) + 1)
    return b"".join(path.read_bytes() for path in history)


def manifest(folder):
    return (folder / "appendonly.aof.manifest").read_text()


def a_minute_later(backend):
    backend.redis.delete(TURN_KEY)
    erase_traces(backend.redis, backend.blobs)


def test_a_deleted_name_leaves_the_append_only_file_and_nothing_else_rewrites_it(backend):
    redis = backend.redis
    on_disk(redis)
    a_minute_later(backend)
    on_disk(redis)
    backend.images.add("i", "Ann's scan.png", b"pixels", (1, 1))
    backend.blobs.delete_owner("images/i/scratch/job")
    rewrites = redis.info("persistence")["aof_rewrites"]
    a_minute_later(backend)
    backend.images.delete("i")
    erase_traces(redis, backend.blobs)
    assert redis.info("persistence")["aof_rewrites"] == rewrites
    assert b"Ann's scan" in on_disk(redis)
    a_minute_later(backend)
    assert b"Ann's scan" not in on_disk(redis)


def test_repeatable_requests_keep_no_mask_or_name(backend, client):
    rig, key = Rig(backend, client), {"Idempotency-Key": "k"}
    request = {"images": rig.images([0.3]), "budget": {"seconds": 99}, "name": "Ann's batch"}
    request["strategy"] = "fine"
    batch = client.post("/v1/batches", json=request, headers=key).json["id"]
    rig.settle()
    first, again = (
        client.post("/v1/tasks/lease", json={"worker": "ann"}, headers=key).json for _ in range(2)
    )
    assert (again["lease"], again["mask"]["size"]) == (first["lease"], TRUTH["size"])
    client.delete(f"/v1/batches/{batch}?images=true")
    rig.settle()
    kept = str([backend.redis.hgetall(name) for name in backend.redis.keys("idempotency:*")])
    assert "fingerprint" in kept
    assert "Ann's" not in kept
    assert "counts" not in kept
    assert backend.redis.keys("*receipt*") == []
    assert error_of(client.post("/v1/batches", json=request, headers=key)) == (409, "deleted")


class ReadOnlyS3(BaseHTTPRequestHandler):
    """Holds `images/i/pixels`, and refuses to delete it in the two ways that S3 does."""

    KEY = "<Key>images/i/pixels</Key>"

    def reply(self, status, body=""):
        self.send_response(status)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body.encode())

    def do_HEAD(self):
        self.reply(404)

    def do_GET(self):
        found = f"<Contents>{self.KEY}<Size>6</Size></Contents>"
        self.reply(200, f"<ListBucketResult>{found}</ListBucketResult>")

    def do_POST(self):
        self.rfile.read(int(self.headers["Content-Length"]))
        refusal = f"<Error>{self.KEY}<Code>AccessDenied</Code></Error>"
        self.reply(200, f"<DeleteResult>{refusal}</DeleteResult>")

    def do_DELETE(self):
        self.reply(403, "<Error><Code>AccessDenied</Code></Error>")


def test_a_delete_that_s3_refuses_is_not_reported_as_done(backend, monkeypatch):
    with ThreadingHTTPServer(("127.0.0.1", 0), ReadOnlyS3) as s3:
        threading.Thread(target=s3.serve_forever, daemon=True).start()
        monkeypatch.setenv("AWS_ENDPOINT_URL", f"http://127.0.0.1:{s3.server_port}")
        monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
        monkeypatch.setenv("AWS_ACCESS_KEY_ID", "key")
        monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "secret")
        monkeypatch.setenv("NO_PROXY", "*")
        with pytest.raises(Unavailable, match="PermissionError"):
            BlobStore("s3://read-only", backend.redis).delete_owner("images/i")
        s3.shutdown()
