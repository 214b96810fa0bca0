"""LSL outlets listen on every interface, so pylsl runs only in a network namespace of its own."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ISOLATED = ["unshare", "--map-root-user", "--net"]
# The second peer is the other machine that scenarios.py makes, inside the namespace.
NO_SEARCHING = """
[ports]
IPv6 = disable
[multicast]
ResolveScope = machine
ListenAddress = 127.0.0.1
MachineAddresses = {127.0.0.1}
Interfaces = {127.0.0.1}
[lab]
KnownPeers = {127.0.0.1, 192.0.2.2}
SessionID = maskwright-tests
"""


@pytest.mark.slow
def test_the_bridge_with_real_streams(tmp_path):
    if not shutil.which("unshare") or subprocess.run([*ISOLATED, "true"]).returncode:
        pytest.skip("This machine cannot make a network namespace.")
    configuration = tmp_path / "lsl_api.cfg"
    configuration.write_text(NO_SEARCHING)
    scenarios = Path(__file__).with_name("scenarios.py")
    run = subprocess.run(
        [*ISOLATED, sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider", scenarios],
        env=os.environ | {"LSLAPICFG": str(configuration)},
        capture_output=True,
        text=True,
        timeout=900,
    )
    assert run.returncode == 0, run.stdout[-6000:]
