"""A picture with an object in it, and a scripted person who selects that object."""

import json

import numpy as np
import websocket

from maskwright.common.masks import rle
from maskwright.common.masks.patch import MaskPatch
from maskwright.common.messages.windows import WindowCandidates
from maskwright.evaluation.simulation.session_users import GOOD_ENOUGH, WantedObject
from tests.support.system import run_jobs

SHAPE = (120, 160)
_ROWS, _COLUMNS = np.indices(SHAPE)
OBJECT = ((_COLUMNS - 108) / 30) ** 2 + ((_ROWS - 46) / 19) ** 2 <= 1
PIXELS = np.where(OBJECT[..., None], [220, 70, 40], [30, 90, 120]).astype(np.uint8)
TARGET = WantedObject(OBJECT)


def truthful(question):
    if question["kind"] == "practice":
        return question["practice"]["wanted"]
    region = rle.decode(question["region"])
    if question["kind"] == "judge" and not region.any():  # the object is there
        return question["text"].endswith(("at all?", "say yes."))
    if question["kind"] in ("confirm", "judge"):
        return TARGET.f1(region) >= GOOD_ENOUGH
    return TARGET.touches(region)


def f1(session):
    return TARGET.f1(rle.decode(session["estimate"]["mask"]))


def propose_the_object(picture, request):
    return WindowCandidates.of(request, [MaskPatch.of(OBJECT)], [0.9])


def holder_of(app, link):
    """A test client with the `token` of a link, or of a new token."""
    client = app.test_client()
    client.environ_base["HTTP_AUTHORIZATION"] = f"Bearer {link['token']}"
    return client


def never_wait(monkeypatch):
    """With no worker running, the routes would wait for one in vain."""
    monkeypatch.setattr("maskwright.gateway.sessions.play.THINKING_SECONDS", 0)
    monkeypatch.setattr("maskwright.gateway.sessions.routes._FIRST_QUESTION_SECONDS", 0)


class Player:
    """Plays through Flask's test client, and does the workers' jobs itself."""

    def __init__(self, client, backend, **options):
        self.client, self.backend = client, backend
        created = client.post("/v1/sessions", json={"lexicon": "geometry"} | options)
        assert created.status_code == 201, created.json
        self.id, self.link = created.json["id"], created.json["link"]
        self.path = f"/v1/sessions/{self.id}"
        self.work()

    @property
    def session(self):
        return self.client.get(self.path).json

    def work(self, *queues):
        run_jobs(self.backend, ["lexicon", *queues])
        return self.session

    def post(self, route, **body):
        return self.client.post(
            f"{self.path}/{route}", json={"question": self.session["turn"]} | body
        )

    def move(self, route, **body):
        reply = self.post(route, **body)
        assert reply.status_code == 202, reply.json
        return self.work()

    def play(self, answers=80):
        session = self.session
        while answers and session["state"] == "asking":
            session, answers = (
                self.move("answers", answer=truthful(session["question"])),
                answers - 1,
            )
        return session


class Socket:
    """A session's stream, through a library that the server does not use."""

    def __init__(self, server, session_id, token=None, **options):
        url = f"{server.url.replace('http', 'ws')}/v1/sessions/{session_id}/stream"
        header = [f"Authorization: Bearer {token}"] if token else []
        self.connection = websocket.create_connection(
            url,
            timeout=120,
            header=header,
            http_no_proxy=["*"],
            skip_utf8_validation=True,
            **options,
        )

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.connection.close()

    def send(self, **message):
        self.connection.send(json.dumps(message))

    def receive(self):
        """The next message, or None once the server has closed the socket."""
        return json.loads(self.connection.recv() or "null")

    def after(self, turn):
        """The session, once it has moved on from `turn` and has stopped thinking."""
        while (session := self.receive())["turn"] <= turn or session["state"] == "thinking":
            pass
        return session
