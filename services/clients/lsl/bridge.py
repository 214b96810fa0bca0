"""Feeds a session from a Lab Streaming Layer stream, and marks each question on another."""

import json
from typing import Any

import pylsl

from ...common.errors import InvalidInput
from .device import Device, Report
from .session_stream import SessionStream
from .signals import Decoder, Markers, Probabilities


class QuestionMarkers:
    """A marker stream with one JSON string for each question, and one for the end."""

    def __init__(self, name: str, session_id: str) -> None:
        info = pylsl.StreamInfo(
            name, "Markers", 1, pylsl.IRREGULAR_RATE, pylsl.cf_string, f"maskwright-{session_id}"
        )
        self._outlet = pylsl.StreamOutlet(info)
        self._unheard: tuple[list[str], float] | None = None

    def publish(self, marker: dict[str, Any]) -> float:
        stamp: float = pylsl.local_clock()
        self._unheard = [json.dumps(marker)], stamp
        self.flush()
        return stamp

    def flush(self) -> None:
        """Hold the latest marker until someone listens, since LSL would drop it."""
        if self._unheard and self._outlet.have_consumers():
            self._outlet.push_sample(*self._unheard)
            self._unheard = None


def choose_decoder(
    device: Device, markers: Markers | None, window_seconds: float | None
) -> Decoder:
    """Read floats as probabilities, unless the user has named markers."""
    if markers or not device.sends_floats:
        return markers or Markers.of()
    if device.is_continuous and window_seconds is None:
        raise InvalidInput(
            f"The stream {device.name!r} sends probabilities continuously. "
            "Say with --window how many seconds of them make one answer."
        )
    return Probabilities(window_seconds or 0.0)


def bridge(
    stream: SessionStream,
    device: Device,
    decoder: Decoder,
    markers: QuestionMarkers,
    delay_seconds: float,
    report: Report,
) -> dict[str, Any]:
    """Answer each question with the device's first decision after it. Return the ended session."""
    asked = None  # the number of the question that awaits the device
    opens_at = 0.0
    while True:
        markers.flush()
        if session := stream.poll():
            question = session["question"]
            if session["state"] == "done":
                markers.publish({"event": "done", "outcome": session["outcome"]})
                return session
            if question is None:
                asked = None
            elif question["number"] != asked and not stream.awaits_reply(question["number"]):
                asked = question["number"]
                shown = {key: question[key] for key in ("number", "kind", "text")}
                opens_at = markers.publish({"event": "question", **shown}) + delay_seconds
                decoder.reset()
                report(f"{asked}. {question['text']}")
        if (sample := device.pull()) is None or asked is None:
            continue
        reading, stamp = sample
        if stamp >= opens_at and (reply := decoder.decode(reading, stamp - opens_at)):
            stream.send({"question": asked, **reply})
            asked = None
