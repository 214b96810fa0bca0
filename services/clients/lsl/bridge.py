"""Feeds a session from a Lab Streaming Layer stream, and marks each question on another."""

import ctypes
import json
import time
from collections.abc import Callable
from typing import Any

import pylsl
from pylsl.lib import lib
from pylsl.util import LostError
from pylsl.util import TimeoutError as LslTimeout

from ...common.errors import InvalidInput, Unavailable
from .senders import Senders
from .session_stream import SessionStream
from .signals import Decoder, Markers, Probabilities, Reading

POLL_SECONDS = 0.01
OPEN_SECONDS = 5.0
SURVEY_SECONDS = 0.6  # in under half a second, only some of the streams may have replied
RECHECK_SECONDS = 2.0  # between looks for a stream that no admitted machine had

Report = Callable[[str], None]


class Device:
    """One channel of the stream with a given name, found again whenever its program restarts."""

    def __init__(self, name: str, channel: int | None, senders: Senders, report: Report) -> None:
        self.name = name
        self._channel = channel
        self._senders = senders
        self._ignored_until: dict[str, float] = {}  # by a stream's uid
        self._report = report
        # An inlet cannot tell a silent source from a vanished one. The resolver can.
        self._resolver = pylsl.ContinuousResolver()
        self._inlet: pylsl.StreamInlet | None = None
        self._uid = ""
        self.sends_floats = False
        self.is_continuous = False

    def wait(self, seconds: float) -> None:
        deadline = time.monotonic() + seconds
        time.sleep(SURVEY_SECONDS)
        while not self._connect():
            if time.monotonic() > deadline:
                seen = sorted({stream.name() for stream in self._resolver.results()})
                raise Unavailable(
                    f"No stream named {self.name!r} appeared within {seconds:g} s. "
                    f"Streams in sight: {', '.join(seen) or 'none'}."
                )
            time.sleep(POLL_SECONDS)

    def pull(self) -> tuple[Reading, float] | None:
        """The next reading and its time on this machine's clock, if one comes very soon."""
        if self._inlet is None:
            if not self._connect():
                time.sleep(POLL_SECONDS)
            return None
        try:
            sample, stamp = self._inlet.pull_sample(POLL_SECONDS)
            if sample is not None:
                return sample[self._channel or 0], stamp + self._inlet.time_correction(OPEN_SECONDS)
            if any(stream.uid() == self._uid for stream in self._resolver.results()):
                return None
        except (LostError, LslTimeout):
            pass
        self._inlet = None
        self._report(f"Lost the stream {self.name!r}. Waiting for it to return.")
        return None

    def _connect(self) -> bool:
        # The resolver remembers a stream for some seconds after it ends.
        named = [s for s in self._resolver.results() if s.name() == self.name]
        found = [stream for stream in map(self._admitted, named) if stream]
        answering = [(stream, inlet) for stream in found if (inlet := _open(stream))]
        if not answering:
            return False
        if len(answering) > 1:
            raise InvalidInput(f"Several streams are named {self.name!r}. Give each its own name.")
        stream, inlet = answering[0]
        channels = stream.channel_count()
        if channels > 1 if self._channel is None else self._channel >= channels:
            raise InvalidInput(
                f"The stream {self.name!r} has channels 0 to {channels - 1}. "
                "Choose the one that holds the answer with --channel."
            )
        self._inlet, self._uid = inlet, stream.uid()
        self.sends_floats = stream.channel_format() in (pylsl.cf_float32, pylsl.cf_double64)
        self.is_continuous = stream.nominal_srate() != pylsl.IRREGULAR_RATE
        self._report(f"Listening to {self.name!r} on {stream.hostname()}.")
        return True

    def _admitted(self, stream: pylsl.StreamInfo) -> pylsl.StreamInfo | None:
        uid = stream.uid()
        if time.monotonic() < self._ignored_until.get(uid, 0):
            return None
        if description := self._senders.locate(stream.as_xml()):
            lib.lsl_streaminfo_from_xml.restype = ctypes.c_void_p  # pylsl does not wrap this
            return pylsl.StreamInfo(handle=lib.lsl_streaminfo_from_xml(description.encode()))
        if uid != self._uid and uid not in self._ignored_until:
            self._report(
                f"Ignoring {self.name!r} from {stream.hostname()}, as it is not on this machine. "
                "To take another machine's answers, name it with --host."
            )
        self._ignored_until[uid] = time.monotonic() + RECHECK_SECONDS
        return None


def _open(stream: pylsl.StreamInfo) -> pylsl.StreamInlet | None:
    # liblsl recovers by source id, which some programs draw anew at each start.
    inlet = pylsl.StreamInlet(stream, recover=False)
    try:
        inlet.open_stream(OPEN_SECONDS)  # samples sent before this are lost
        inlet.time_correction(OPEN_SECONDS)  # only the first call takes time
    except (LostError, LslTimeout):
        return None
    return inlet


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
