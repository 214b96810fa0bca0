"""`maskwright lsl` between real pylsl streams and a real server. test_bridge.py runs these."""

import fcntl
import json
import shutil
import socket
import struct
import subprocess
import sys
from contextlib import contextmanager

import pytest

from maskwright.evaluation.simulation.session_users import GOOD_ENOUGH
from tests.support.pictures import encoded
from tests.support.players import PIXELS, f1, truthful
from tests.support.system import MASKWRIGHT, wait_for

SIOCSIFFLAGS, IFF_UP = 0x8914, 1

assert [name for _, name in socket.if_nameindex()] == ["lo"], "Run this through test_bridge.py."
with socket.socket() as control:
    fcntl.ioctl(control, SIOCSIFFLAGS, struct.pack("16sH22x", b"lo", IFF_UP))

import pylsl  # noqa: E402


def device(name, channel_format, channels=1, rate=pylsl.IRREGULAR_RATE):
    return pylsl.StreamOutlet(pylsl.StreamInfo(name, "Markers", channels, rate, channel_format))


class Bridge:
    def __init__(self, server, process, name):
        self.server, self.process = server, process
        self.path = "/v1/sessions/" + self.says("Follow it").split()[1].rstrip(".")
        (stream,) = pylsl.resolve_byprop("name", name, timeout=120)
        self.markers = pylsl.StreamInlet(stream)

    def says(self, words):
        return next(line for line in self.process.stdout if words in line)

    def marker(self):
        (text,), stamp = self.markers.pull_sample(timeout=120)
        return json.loads(text), stamp

    @property
    def session(self):
        return self.server.http.get(self.path).json()


@pytest.fixture
def command(server, tmp_path):
    image = tmp_path / "scene.png"
    image.write_bytes(encoded(PIXELS))
    return [*MASKWRIGHT, "lsl", "--image", image, "--lexicon", "geometry"]


@pytest.fixture
def run_bridge(server, command):
    @contextmanager
    def run(name, *options):
        arguments = [*command, name, "--marker-stream", f"{name} questions", *options]
        with subprocess.Popen(
            arguments, env=server.environment, stdout=subprocess.PIPE, text=True
        ) as process:
            try:
                yield Bridge(server, process, f"{name} questions")
            finally:
                process.kill()

    return run


def test_string_markers_practise_and_select_an_object(run_bridge):
    outlet = device("words", pylsl.cf_string)
    with run_bridge("words", "--practice", "4", "--yes", "sí", "--no", "no") as bridge:
        kinds = []
        while (marker := bridge.marker()[0])["event"] == "question":
            question = bridge.session["question"]
            assert question["number"] == marker["number"]
            kinds.append(marker["kind"])
            outlet.push_sample(["trial start"])
            outlet.push_sample(["sí" if truthful(question) else "no"])
        assert marker == {"event": "done", "outcome": "confirmed"}
        assert kinds[:5] == ["practice"] * 4 + ["region"]
        assert f1(bridge.session) >= GOOD_ENOUGH
        assert bridge.process.wait(120) == 0


def test_integer_markers_that_are_early_or_repeated_are_dropped_across_restarts(run_bridge, server):
    outlet = device("codes", pylsl.cf_int32)
    with run_bridge("codes", "--yes", "770", "--no", "769", "--undo", "1") as bridge:
        _, asked_at = bridge.marker()
        outlet.push_sample([769], asked_at - 0.01)
        pressed_at = pylsl.local_clock()
        outlet.push_sample([770], pressed_at)
        assert bridge.marker()[0]["number"] == 2
        assert bridge.session["last_answer"] == 1
        outlet.push_sample([770], pressed_at)
        outlet.push_sample([769])
        assert bridge.marker()[0]["number"] == 3
        assert bridge.session["last_answer"] == 0

        del outlet
        bridge.says("Lost the stream")
        outlet = device("codes", pylsl.cf_int32)
        bridge.says("Listening")
        server.kill("gateway")
        bridge.says("Lost the server")
        outlet.push_sample([1])
        assert bridge.marker()[0]["number"] == 4
        assert wait_for(server.is_ready)
        assert bridge.session["answers"] == 1


def test_probabilities_are_averaged_after_the_delay(run_bridge):
    outlet = device("classifier", pylsl.cf_float32, channels=2, rate=4)
    with run_bridge("classifier", "--channel", "1", "--delay", "1", "--window", "2") as bridge:
        _, asked_at = bridge.marker()
        for seconds, p_yes in [(0.5, 0), (1.5, 0.5), (2.5, 0.75), (3.5, 1)]:
            outlet.push_sample([1 - p_yes, p_yes], asked_at + seconds)
        assert bridge.marker()[0]["number"] == 2
        assert bridge.session["last_answer"] == 0.75


@pytest.mark.parametrize(
    ("arguments", "status", "advice"),
    [
        (["pair"], 2, "--channel"),
        (["pair", "--channel", "0"], 2, "--window"),
        (["twin"], 2, "Several streams"),
        (["other", "--wait", "0"], 1, "No stream"),
    ],
)
def test_a_stream_that_would_be_misread_is_refused(server, command, arguments, status, advice):
    outlets = [
        device(name, pylsl.cf_float32, channels=2, rate=4) for name in ("pair", "twin", "twin")
    ]
    run = subprocess.run(
        [*command, *arguments], env=server.environment, capture_output=True, text=True
    )
    del outlets
    assert (run.returncode, advice in run.stderr) == (status, True), run.stderr


ALWAYS_YES = """
import subprocess, time
input()
for command in ("link set lo up", "address add 192.0.2.2/24 dev there", "link set there up"):
    subprocess.run(["ip", *command.split()], check=True)
import pylsl
outlet = pylsl.StreamOutlet(pylsl.StreamInfo("afar", "Markers", 1, 0, pylsl.cf_string, "afar"))
print("sending", flush=True)
while True:
    outlet.push_sample(["yes"])
    time.sleep(0.1)
"""


@pytest.fixture
def other_machine():
    """A second namespace, on a cable of its own, whose stream says yes. It has our host name."""
    if not shutil.which("ip"):
        pytest.skip("This needs iproute2.")
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    program = f"print('apart', flush=True){ALWAYS_YES}"
    with subprocess.Popen(["unshare", "--net", sys.executable, "-c", program], **pipes) as process:
        try:
            process.stdout.readline()
            for command in (
                f"link add name here type veth peer name there netns {process.pid}",
                "address add 192.0.2.1/24 dev here",
                "link set here up",
            ):
                subprocess.run(["ip", *command.split()], check=True)
            print(file=process.stdin, flush=True)
            assert process.stdout.readline() == "sending\n"
            yield "192.0.2.2"
        finally:
            process.kill()


def test_another_machine_answers_only_if_it_is_named(server, command, run_bridge, other_machine):
    run = subprocess.run(
        [*command, "afar", "--wait", "8"], env=server.environment, capture_output=True, text=True
    )
    assert (run.returncode, "Ignoring 'afar'" in run.stdout) == (1, True), run
    with run_bridge("afar", "--host", other_machine) as bridge:
        assert wait_for(lambda: bridge.session["answers"])

    outlet = device("afar", pylsl.cf_string)
    with run_bridge("afar") as bridge:
        bridge.marker()
        outlet.push_sample(["no"])
        assert bridge.marker()[0]["number"] == 2
        assert bridge.session["last_answer"] == 0
