import threading

from maskwright.clients.lsl.session_stream import SessionStream
from tests.support.pictures import grey_scene
from tests.support.system import wait_for


def test_a_closed_stream_leaves_no_thread_that_an_exit_would_wait_for(server):
    wanted = {"image": server.upload(grey_scene()), "lexicon": "geometry"}
    session = server.http.post("/v1/sessions", json=wanted).json()["id"]
    before = set(threading.enumerate())
    stream = SessionStream(server.url, server.token, session, print)
    wait_for(stream.poll)
    [reader] = set(threading.enumerate()) - before
    stream.close()
    assert reader.daemon or not reader.is_alive()
