"""Plays the same objects through a server, which never waits for the model, and in process."""

import time
from dataclasses import dataclass

from ...clients.client import Client
from ...common.errors import Unavailable
from ...common.formats.labelled import Sample
from ...common.masks import rle
from ...local.session import Session
from .session_users import Device, User, WantedObject

_POLL_SECONDS = 0.05


@dataclass(frozen=True)
class ServedRun:
    f1: float
    waits: list[float]  # seconds from each answer to the next question


def play_served(client: Client, sample: Sample, answers: int, interval: float) -> ServedRun:
    """Answer without errors, once every `interval` seconds, and score the last reply's estimate."""
    target, waits = WantedObject(sample.reference().mask), []
    image = client.upload(sample.image_path, sample.image_path.name)["id"]
    session = client.post("/v1/sessions", {"image": image, "error_rate": 0, "auto_finish": False})
    path, started = f"/v1/sessions/{session['id']}", time.perf_counter()
    try:
        for count in range(1, answers + 1):
            question = session["question"]
            is_touched = target.touches(rle.decode(question["region"]))
            time.sleep(max(0, started + count * interval - time.perf_counter()))
            sent = time.perf_counter()
            session = client.post(
                f"{path}/answers", {"question": question["number"], "answer": is_touched}
            )
            while session["state"] == "thinking":
                time.sleep(_POLL_SECONDS)
                session = client.get(path)
            waits.append(time.perf_counter() - sent)
            if session["notices"]:
                raise Unavailable(" ".join(session["notices"]))
    finally:
        client.request("DELETE", path)
        client.request("DELETE", f"/v1/images/{image}")
    return ServedRun(target.f1(rle.decode(session["estimate"]["mask"])), waits)


def play_in_process(sample: Sample, answers: int) -> float:
    target = WantedObject(sample.reference().mask)
    user, session = (
        User(target, Device(), seed=0),
        Session(sample.picture(), error_rate=0, auto_finish=False),
    )
    for _ in range(answers):
        assert session.question
        session.answer(user.answer(session.question))
    return target.f1(session.mask)
