"""Kernels that allow less. Lockdown cannot be undone, so this comes last."""
import re
from pathlib import Path

import pytest

from basics import run, wait_for
from guest import (FOREVER, HERE, WORKLOADS, ask, check_whole, configure, journal, restart, running,
                   stacks_of, unavailable)

LOCKDOWN = Path("/sys/kernel/security/lockdown")


@pytest.fixture(scope="module", autouse=True)
def reinstalled():
    run("dpkg", "--install", "--force-confnew", HERE / "profd.deb")


def assert_samples_by(capture):
    assert ask("status")["capture"] == capture
    check_whole(stacks_of(WORKLOADS / "spin", FOREVER, samples=30, through="hot"), 0.5, "main")


def test_the_sampler_loads_without_loops():
    """Before 6.8, the verifier checks even a function that is never called."""
    addition = Path("/run/systemd/system/profd.service.d/older.conf")
    addition.parent.mkdir(exist_ok=True)
    addition.write_text(
        f"[Service]\nEnvironment=LD_PRELOAD={WORKLOADS}/older_kernel.so FIRST_NEW_HELPER=176\n")
    run("systemctl", "daemon-reload")
    try:
        restart()
        assert set(unavailable()) == {"runtime_frames", "wait_details"}
        assert_samples_by("bpf")
    finally:
        addition.unlink()
        run("systemctl", "daemon-reload")


def test_the_lockdown_of_secure_boot_takes_nothing_away():
    LOCKDOWN.write_text("integrity")
    restart()
    assert unavailable() == {}
    assert_samples_by("bpf")


def test_full_lockdown_is_named_and_no_newer_kernel_is_asked_for():
    LOCKDOWN.write_text("confidentiality")
    restart()
    assert "lockdown" in unavailable()["bpf"] and unavailable()["bpf"] in journal()
    assert not re.search(r"Linux \d|lacks|libbpf|as root", journal() + str(unavailable()))
    assert_samples_by("perf")
    with running("sleep", FOREVER) as sleeper:
        wait_for(lambda: ask("waits", *sleeper, "--idle")["rows"], "the sleeper's wait")

    configure(capture="bpf")
    run("systemctl", "restart", "profd", status=1)
    assert "error: the kernel is in lockdown" in run("journalctl", "-u", "profd").stdout
    run("systemctl", "stop", "profd")
