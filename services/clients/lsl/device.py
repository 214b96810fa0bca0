"""Finds a device's Lab Streaming Layer stream, and reads its samples."""

import ctypes
import time
from collections.abc import Callable

import pylsl
from pylsl.lib import lib
from pylsl.util import LostError
from pylsl.util import TimeoutError as LslTimeout

from ...common.errors import InvalidInput, Unavailable
from .senders import Senders
from .signals import Reading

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
