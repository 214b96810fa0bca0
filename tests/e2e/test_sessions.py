"""Sessions through the real gateway, Redis and workers."""

import os
import signal
from contextlib import ExitStack, closing
from pathlib import Path

import numpy as np
import pytest
import websocket

from maskwright.clients.lsl.session_stream import SessionStream
from maskwright.common.errors import NotFound
from maskwright.common.masks import rle
from maskwright.lexicon.model.ellipses import ELLIPSE_LEXICONS
from tests.support.players import PIXELS, SHAPE, Socket, f1, truthful
from tests.support.system import running_server, wait_for

WANTED = [9, 13, 3, 6, 4]
HALFWAY = 10


def create(server, **options):
    body = {"image": server.upload(PIXELS), "lexicon": "geometry"} | options
    return server.http.post("/v1/sessions", json=body).raise_for_status().json()


def by_post(server, session, _):
    path = f"/v1/sessions/{session['id']}"

    def settled():
        session = server.http.get(path).json()
        return session["state"] != "thinking" and session

    def answer(message):
        reply = server.http.post(f"{path}/answers", json=message).raise_for_status()
        return wait_for(settled) if reply.status_code == 202 else reply.json()

    return answer


def by_socket(server, session, stack):
    socket = stack.enter_context(Socket(server, session["id"], server.token))

    def answer(message):
        socket.send(**message)
        return socket.after(message["question"])

    return answer


@pytest.mark.parametrize("is_killed", [False, True], ids=["undisturbed", "worker killed"])
@pytest.mark.parametrize("transport", [by_post, by_socket])
def test_a_client_reaches_its_ellipse(server, transport, is_killed):
    session = create(server, lexicon="ellipse-low", error_rate=0, auto_finish=False)
    with ExitStack() as stack:
        answer = transport(server, session, stack)
        for number in range(1, 46):
            if is_killed and number == HALFWAY:
                server.kill("lexicon")
            assert session["question"]["number"] == number
            session = answer(
                {"question": number, "answer": session["question"]["letters"] <= WANTED}
            )
    assert session["estimate"]["letters"] == WANTED
    wanted = ELLIPSE_LEXICONS["ellipse-low"].mask(tuple(WANTED), SHAPE)
    np.testing.assert_array_equal(rle.decode(session["estimate"]["mask"]), wanted)


def test_the_model_joins_a_session_and_fits_its_result(server):
    session = create(server, lexicon="objects", tool="sam")
    with Socket(server, session["id"], server.token) as socket:
        while session["state"] == "asking":
            socket.send(question=session["turn"], answer=truthful(session["question"]))
            session = socket.after(session["turn"])
    assert (session["outcome"], session["notices"]) == ("confirmed", [])
    assert f1(session) > 0.95


def test_a_socket_reports_errors_follows_others_and_resumes(server):
    session = create(server)
    token, path = session.pop("link")["token"], f"/v1/sessions/{session['id']}"
    with Socket(server, session["id"]) as socket:
        socket.send(token=token)
        assert socket.receive() == session
        for text in ("not JSON", "[]", '{"question": 1}', '{"question": 1, "action": []}'):
            socket.connection.send(text)
            assert socket.receive()["error"]["code"] == "invalid_input"
        socket.send(question=1, answer=True, token=token)
        assert socket.receive()["error"]["code"] == "invalid_input"
        socket.send(question=7, answer=True)
        assert socket.receive()["error"]["code"] == "stale_question"

        server.http.post(f"{path}/answers", json={"question": 1, "answer": True})
        assert socket.after(1)["last_answer"] == 1
        socket.send(question=2, action="undo")
        undone = socket.after(2)
    with Socket(server, session["id"], token) as socket:
        assert socket.receive() == undone
        server.http.delete(path)
        assert socket.receive()["error"]["code"] == "unknown_session"
        assert socket.receive() is None


def handshake_status(*arguments, **options):
    try:
        with Socket(*arguments, **options):
            return 101
    except websocket.WebSocketBadStatusException as refusal:
        return refusal.status_code


def test_the_bridges_stream_stops_when_its_session_is_deleted(server):
    session = create(server)
    with closing(SessionStream(server.url, server.token, session["id"], print)) as stream:
        assert wait_for(stream.poll)["id"] == session["id"]
        server.http.delete(f"/v1/sessions/{session['id']}")
        with pytest.raises(NotFound, match="no session"):
            wait_for(lambda: stream.poll() and False)


def test_a_socket_turns_away_strangers(server):
    mine, other = create(server), create(server)
    token = mine["link"]["token"]
    assert handshake_status(server, mine["id"], token, origin=server.url) == 101
    assert handshake_status(server, mine["id"], token, origin="http://elsewhere.invalid") == 403
    assert handshake_status(server, mine["id"], "wrong") == 401
    assert handshake_status(server, other["id"], token) == 403
    assert handshake_status(server, "unknown", server.token) == 404
    for first, code in [
        ({"token": token}, "forbidden"),
        ({"question": 1, "answer": True}, "unauthorized"),
    ]:
        with Socket(server, other["id"]) as socket:
            socket.send(**first)
            assert socket.receive()["error"]["code"] == code
            assert socket.receive() is None
    with Socket(server, mine["id"], token) as socket:
        socket.receive()
        socket.send(padding="x" * 5000)
        assert socket.receive() is None


@pytest.mark.slow
def test_500_sockets_share_one_subscription_and_leave_room_for_requests(tmp_path):
    def redis_descriptors():
        return len(list(Path(f"/proc/{server.pid('redis')}/fd").iterdir()))

    with running_server(tmp_path, max_sockets=500) as server, ExitStack() as stack:
        session = create(server)
        before = redis_descriptors()
        sockets = []
        for _ in range(500):
            sockets.append(stack.enter_context(Socket(server, session["id"], server.token)))
            sockets[-1].receive()
        assert redis_descriptors() < before + 20
        assert handshake_status(server, session["id"], server.token) == 429

        message = {"question": 1, "answer": True}
        server.http.post(f"/v1/sessions/{session['id']}/answers", json=message).raise_for_status()
        assert all(socket.after(1)["answers"] == 1 for socket in sockets)
        sockets[0].connection.close()
        wait_for(lambda: handshake_status(server, session["id"], server.token) == 101)


@pytest.mark.slow
def test_an_open_socket_outlives_redis_and_a_worker_that_dies_with_an_answer_pending(tmp_path):
    with running_server(tmp_path) as server:
        session = create(server)
        path = f"/v1/sessions/{session['id']}"
        with Socket(server, session["id"], server.token) as socket:
            socket.receive()
            os.killpg(server.pid("lexicon"), signal.SIGSTOP)
            reply = server.http.post(f"{path}/answers", json={"question": 1, "answer": True})
            assert (reply.status_code, reply.json()["state"]) == (202, "thinking")
            for name in ("lexicon", "redis"):
                server.kill(name)
            wait_for(lambda: socket.receive().get("state") == "asking")
            socket.send(question=2, answer=False)
            assert wait_for(lambda: socket.receive().get("answers") == 2)
