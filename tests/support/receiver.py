"""A webhook's receiver on loopback, which checks signatures as a user's would."""

import base64
import threading
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple

import standardwebhooks

SECRET = "whsec_" + base64.b64encode(b"a key for tests, of 32 bytes ...").decode()
PATH = "/a-secret-path"


class Call(NamedTuple):
    id: str
    type: str
    data: dict
    host: str


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        event = standardwebhooks.Webhook(SECRET).verify(body, dict(self.headers))
        call = Call(self.headers["webhook-id"], event["type"], event["data"], self.headers["Host"])
        self.server.calls.append(call)
        reply = self.server.replies.pop(0) if self.server.replies else 204
        with suppress(ConnectionError):
            self.answer(*reply) if isinstance(reply, tuple) else self.answer(reply, {})

    def answer(self, status, headers):
        if callable(status):
            return status(self.wfile)
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name, value)
        return self.end_headers()

    def log_message(self, *_):
        pass


class Receiver(ThreadingHTTPServer):
    """`replies` are its next ones: a status, a status and headers, or a function that writes."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.calls, self.replies = [], []
        self.host = f"127.0.0.1:{self.server_port}"
        self.webhook = {"url": f"http://{self.host}{PATH}", "secret": SECRET}

    @property
    def types(self):
        return [call.type for call in self.calls]

    def events(self, owner):
        """Each of a batch's or a session's events once, though it may have come again."""
        return list({call.id: call for call in self.calls if call.data["id"] == owner}.values())


@contextmanager
def receiving(tls=None):
    with Receiver() as receiver:
        if tls:
            receiver.socket = tls.wrap_socket(receiver.socket, server_side=True)
        threading.Thread(target=receiver.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield receiver
        finally:
            receiver.shutdown()
