"""The daemon keeps only the capabilities that it needs, and its helper has none."""
import os
import stat
from pathlib import Path

import pytest

from harness.basics import wait_for
from harness.figures import functions
from harness.known import assert_hot_reaches_main
from harness.lab import FOREVER
from harness.unwinding import settled
from harness.waits import as_own_daemon, unavailable

SERVICE_UID = 61021
NUMBERS = {"chown": 0, "dac_override": 1, "dac_read_search": 2, "kill": 5, "setgid": 6, "setuid": 7,
           "ipc_lock": 14, "sys_ptrace": 19, "sys_admin": 21, "syslog": 34, "perfmon": 38,
           "bpf": 39, "checkpoint_restore": 40}
SAMPLING = {"dac_read_search", "kill", "setgid", "setuid", "ipc_lock", "sys_ptrace", "syslog",
            "perfmon", "checkpoint_restore"}
IS_STRICT = int(Path("/proc/sys/kernel/perf_event_paranoid").read_text()) > 2
USUAL = SAMPLING | {"bpf"} | ({"sys_admin"} if IS_STRICT else set())


def status_of(path):
    return dict(line.split(":\t", 1) for line in Path(path).read_text().splitlines()
                if ":\t" in line)


def assert_has_only(daemon, names):
    wanted = sum(1 << NUMBERS[name] for name in names)
    for thread in Path(f"/proc/{daemon.process.pid}/task").iterdir():
        try:
            status = status_of(thread / "status")
        except (FileNotFoundError, ProcessLookupError):
            continue
        assert int(status["CapPrm"], 16) == wanted, status["Name"]
        assert status["NoNewPrivs"] == "1"


@pytest.mark.parametrize("flags, kept", [
    ([], USUAL),
    (["--capture", "perf"], SAMPLING | {"sys_admin"}),
    (["--debuginfod-urls", "file:///nowhere"], USUAL | {"chown"}),
], ids=["usual", "perf", "debuginfod"])
def test_every_thread_keeps_only_what_its_settings_need(lab, flags, kept):
    assert_has_only(lab.start_daemon(*flags), kept)


def test_serving_needs_next_to_nothing(lab):
    lab.start_daemon().stop()
    assert_has_only(lab.start_daemon("--serve-only"), {"dac_read_search"})


def test_root_can_use_another_users_state_folder(lab):
    lab.state_dir.mkdir(mode=0o700)
    os.chown(lab.state_dir, SERVICE_UID, SERVICE_UID)
    daemon = lab.start_daemon()
    assert_has_only(daemon, USUAL | {"dac_override"})
    daemon.stop()
    assert lab.database.exists()


def test_the_manual_gives_a_reason_for_each():
    manual = (Path(__file__).parents[2] / "docs/security.md").read_text()
    assert [name for name in NUMBERS if f"`CAP_{name.upper()}`" not in manual] == []


def test_as_a_user_with_capabilities_it_does_all_that_root_does(lab):
    granted = ",".join(f"+cap_{number}" for number in NUMBERS.values())
    setpriv, *rest = as_own_daemon(lab, SERVICE_UID)
    daemon = lab.start_daemon(
        wrapper=[setpriv, f"--inh-caps={granted}", f"--ambient-caps={granted}", *rest])
    spinner, reader = (lab.run(lab.build(name), 0.3) for name in ("spin", "reader"))

    assert_has_only(daemon, USUAL)
    assert unavailable(daemon) == {}
    answer = settled(daemon, "stacks", "--pid", spinner.pid)
    assert_hot_reaches_main(answer, at_least=150)
    assert any("line" in frame for stack in answer["stacks"] for frame in stack["frames"])
    assert any("vfs_read" in functions(stack, "kernel")
               for stack in daemon.ask("stacks", "--pid", reader.pid)["stacks"])


def test_its_state_is_private_and_it_dumps_no_core(lab, daemon):
    job = lab.start(lab.build("spin"), FOREVER)
    daemon.wait_for_samples(1, "--pid", job.pid)
    wait_for(lab.database.exists, "the database")

    for path in [lab.state_dir, *lab.state_dir.iterdir()]:
        assert stat.S_IMODE(path.stat().st_mode) & 0o077 == 0, path
    limits = Path(f"/proc/{daemon.process.pid}/limits").read_text()
    assert next(line for line in limits.splitlines() if "core" in line).split()[4:6] == ["0", "0"]
