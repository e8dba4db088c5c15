"""What profd tells a service manager."""
import socket

import pytest

from harness.basics import PATIENCE_SECONDS


def start(lab, name):
    return lab.start_daemon(wrapper=["env", f"NOTIFY_SOCKET={name}"])


@pytest.mark.parametrize("prefix", ["", "@"])
def test_it_says_when_it_is_ready_and_when_it_stops(lab, prefix):
    name = f"{prefix}{lab.folder}/notify"
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as manager:
        manager.bind(name.replace("@", "\0"))
        manager.settimeout(PATIENCE_SECONDS)
        daemon = start(lab, name)
        assert manager.recv(100) == b"READY=1"
        daemon.stop()
        assert manager.recv(100) == b"STOPPING=1"


def test_it_runs_on_if_the_manager_cannot_be_told(lab):
    assert "cannot send READY=1" in start(lab, lab.folder / ("x" * 200)).log()
