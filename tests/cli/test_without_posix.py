"""The commands and calls that need no server, in a Python that lacks what Windows lacks."""

import subprocess
import sys

import pytest

from tests.support.pictures import encoded, grey_scene

WITHOUT_POSIX = """
import os, signal, sys, warnings

for name in "fcntl grp pwd resource termios tty".split():
    sys.modules[name] = None
for name in "SIGHUP SIGKILL SIGQUIT SIGUSR1 SIGALRM SIGCHLD SIGPIPE alarm".split():
    delattr(signal, name)
for name in "fork killpg nice setsid sysconf sched_getaffinity O_DIRECTORY".split():
    vars(os).pop(name, None)

def open_no_folder(path, *others, real=os.open, **options):
    if os.path.isdir(path):
        raise PermissionError(path)
    return real(path, *others, **options)

os.open = open_no_folder
# Its default encoding is not UTF-8.
warnings.filterwarnings("error", category=EncodingWarning, module="maskwright")

def command(*words):
    from maskwright.cli.main import main
    sys.argv[1:] = words
    try:
        main()
    except SystemExit as exit:
        return exit.code
"""


def run(folder, script):
    (folder / "images").mkdir()
    (folder / "images/é 图.png").write_bytes(encoded(grey_scene()))
    command = [sys.executable, "-X", "warn_default_encoding", "-c", WITHOUT_POSIX + script]
    result = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    return result


@pytest.mark.parametrize("method", ["classic", pytest.param("neural", marks=pytest.mark.slow)])
def test_segment_score_and_the_python_calls_work(tmp_path, method):
    script = f"""
assert command("segment", "images", "--out", "found", "--method", "{method}") == 0
assert command("score", "images", "found/masks", "--out", "scored", "--method", "{method}") == 0
import maskwright
assert all(getattr(maskwright, name) for name in maskwright.__all__)
assert maskwright.segment("images/é 图.png", method="{method}").mask.any()
"""
    run(tmp_path, script)
    assert "é 图" in (tmp_path / "scored/results.csv").read_text("utf-8")


def test_the_servers_commands_say_what_they_need(tmp_path):
    script = """
for words in ("serve", "gateway", "worker segment", "backup b.zip"):
    assert command(*words.split()) == 2
from pathlib import Path
from maskwright.common.files import write_durably
write_durably(Path("new/file"), b"kept")
"""
    assert run(tmp_path, script).stderr.count("use WSL") == 4
    assert (tmp_path / "new/file").read_bytes() == b"kept"
