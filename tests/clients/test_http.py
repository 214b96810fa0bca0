import io

import httpx
import pytest

from maskwright.clients import http
from maskwright.clients.client import Client
from maskwright.clients.http import Refused
from maskwright.common.errors import InvalidInput, Unavailable

DROPPED = httpx.ReadError("dropped")


@pytest.fixture(autouse=True)
def no_pauses(monkeypatch):
    monkeypatch.setattr(http, "FIRST_PAUSE_SECONDS", 0)


def client_of(*replies, **options):
    """A client whose server gives these replies in turn, and the requests that it got."""
    requests, remaining = [], iter(replies)

    def handle(request):
        requests.append(request)
        if isinstance(reply := next(remaining), Exception):
            raise reply
        return reply

    transport = httpx.MockTransport(handle)
    return Client("http://127.0.0.1/prefix/", "secret", transport=transport, **options), requests


def test_a_retried_upload_sends_the_whole_file_under_the_same_key(tmp_path):
    (tmp_path / "a").write_bytes(b"all the pixels")
    created = httpx.Response(201, json={"id": "x"})
    client, requests = client_of(DROPPED, httpx.Response(503), created, created)
    assert client.upload(tmp_path / "a", "é.png") == {"id": "x"}
    client.post("/v1/batches", {})
    keys = [request.headers["Idempotency-Key"] for request in requests]
    assert keys[0] == keys[1] == keys[2] != keys[3]
    assert b"all the pixels" in requests[2].content
    assert requests[2].url.path == "/prefix/v1/images"


def test_a_refusal_carries_the_servers_words_and_is_not_retried():
    error = {"error": {"code": "taken", "message": "Someone else has it."}}
    client, _ = client_of(httpx.Response(409, json=error))
    with pytest.raises(Refused, match="Someone else") as caught:
        client.post("/v1/tasks/1/answer", {})
    assert (caught.value.status, caught.value.code) == (409, "taken")


def test_patience_runs_out():
    with pytest.raises(Unavailable, match="maskwright serve"):
        client_of(DROPPED, patience_seconds=-1)[0].get("/v1/batches")
    with pytest.raises(Refused, match="429"):
        client_of(httpx.Response(429, headers={"Retry-After": "3600"}))[0].get("/v1/batches")


def test_a_dropped_download_starts_again():
    def half():
        yield b"the first half, and more"
        raise DROPPED

    client, _ = client_of(httpx.Response(200, content=half()), httpx.Response(200, content=b"all"))
    client.download("/v1/batches/1/export", file := io.BytesIO(), format="csv")
    assert file.read() == b"all"


@pytest.mark.parametrize(("url", "token"), [("localhost:8000", "t"), ("http://127.0.0.1", "t\nx")])
def test_a_malformed_address_or_token_is_refused(url, token):
    with pytest.raises(InvalidInput):
        Client(url, token)
