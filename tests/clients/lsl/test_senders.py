"""A stand-in for an outlet, on loopback. scenarios.py has real ones, on two machines."""

import socketserver
import threading
from xml.etree import ElementTree

import pytest

from maskwright.clients.lsl.senders import Senders
from maskwright.common.errors import InvalidInput


def description(uid, port, address=""):
    ports = f"<v4data_port>{port}</v4data_port><v6data_port>0</v6data_port>"
    return f"<info><uid>{uid}</uid><v4address>{address}</v4address><v6address/>{ports}</info>"


@pytest.fixture
def port():
    class Outlet(socketserver.StreamRequestHandler):
        def handle(self):
            self.rfile.readline()
            self.wfile.write(description("ours", self.server.server_address[1]).encode())

    with socketserver.TCPServer(("127.0.0.1", 0), Outlet) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield server.server_address[1]
        server.shutdown()


def test_a_stream_is_read_from_this_machine_whatever_address_it_claims(port):
    located = Senders().locate(description("ours", port, address="elsewhere"))
    assert ElementTree.fromstring(located).findtext("v4address") == "127.0.0.1"


def test_a_stream_that_this_machine_does_not_serve_is_not_found(port):
    assert Senders().locate(description("theirs", port)) is None
    assert Senders().locate(description("ours", "no port")) is None


def test_a_host_that_is_no_name_is_refused():
    with pytest.raises(InvalidInput, match="No address"):
        Senders(["two..dots"])
