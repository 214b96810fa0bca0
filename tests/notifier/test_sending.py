import ssl
import subprocess
import time

import pytest

from maskwright.common.hosts import parse_hosts
from maskwright.common.webhooks.model import Webhook
from maskwright.notifier import sending
from tests.support.receiver import SECRET, receiving

BODY = '{"type": "batch.done", "data": {"name": "é"}}'


def send(url, allow="127.0.0.1"):
    return sending.send(Webhook(url=url, secret=SECRET), "msg_1", BODY, parse_hosts(allow))


def test_the_address_that_was_checked_is_called_and_no_proxy_is(receiver, lookups, monkeypatch):
    host = f"hooks.test:{receiver.server_port}"
    with receiving() as proxy:
        monkeypatch.setenv("http_proxy", f"http://{proxy.host}")
        monkeypatch.setenv("no_proxy", "")
        assert send(f"http://{host}/in") == (204, None, 0)
    assert receiver.calls == [("msg_1", "batch.done", {"name": "é"}, host)]
    assert (lookups, proxy.calls) == (["hooks.test"], [])


def test_a_private_address_is_not_called(receiver):
    assert "MASKWRIGHT_WEBHOOK_ALLOW" in send(receiver.webhook["url"], allow="").error
    assert receiver.calls == []


def test_a_redirect_is_not_followed(receiver):
    receiver.replies = [(307, {"Location": receiver.webhook["url"] + "/moved"})]
    assert "Redirects are not followed" in send(receiver.webhook["url"]).error
    assert len(receiver.calls) == 1


def test_a_reply_that_trickles_is_cut_off_and_a_long_body_is_not_read(receiver, monkeypatch):
    def trickle(start):
        def write(file):
            file.write(start)
            for _ in range(2000):
                file.write(b"x")
                time.sleep(0.01)

        return write

    receiver.replies = [trickle(b"HTTP/1.1 200 OK\r\n\r\n"), trickle(b"HTTP/1.1 200 OK\r\nA: ")]
    assert send(receiver.webhook["url"]).error is None
    monkeypatch.setattr(sending, "REPLY_SECONDS", 0.3)
    assert "in time" in send(receiver.webhook["url"]).error


def test_a_reply_that_is_not_http_is_not_quoted(receiver):
    receiver.replies = [lambda file: file.write(b"inside words\r\n\r\n")]
    assert send(receiver.webhook["url"]).error.endswith("its reply was not HTTP.")


@pytest.mark.parametrize(("name", "is_delivered"), [("hooks.test", True), ("other.test", False)])
def test_the_certificate_must_be_that_of_the_name(tmp_path, monkeypatch, name, is_delivered):
    command = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -days 1"
    command += " -subj /CN=hooks.test -addext subjectAltName=DNS:hooks.test -keyout key -out cert"
    subprocess.run(command.split(), cwd=tmp_path, check=True, capture_output=True)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(tmp_path / "cert", tmp_path / "key")
    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "cert"))
    monkeypatch.setattr(sending, "_authorities", sending._authorities.__wrapped__)
    with receiving(tls) as receiver:
        outcome = send(f"https://{name}:{receiver.server_port}/in")
    assert (outcome.status == 204, len(receiver.calls)) == (is_delivered, is_delivered)
    assert is_delivered or "certificate" in outcome.error
