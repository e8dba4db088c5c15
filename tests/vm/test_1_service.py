"""The package's unit, under a real systemd. The files run in the order of their names."""
import os
import signal
import stat
import urllib.request
from pathlib import Path

from basics import run, wait_for
from guest import (CONFIG, CPUS, FOREVER, WORKLOADS, ask, configure, journal, process_status,
                   restart, running, unit, wait_for_samples)

CAP_SYS_MODULE, CAP_DAC_OVERRIDE = 16, 1


def test_installing_starts_it_with_nothing_missing():
    assert (unit("ActiveState"), unit("UnitFileState")) == ("active", "enabled")
    status = ask("status")
    assert status["pid"] == int(unit("MainPID"))
    assert (status["capture"], status["waits"]["capture"], status["cpus"]) == ("bpf", "bpf", CPUS)
    assert status["unavailable"] == []
    assert "warning" not in journal() and "error" not in journal()


def test_systemd_finds_no_fault_in_the_unit():
    done = run("systemd-analyze", "verify", "profd.service")
    assert done.stdout + done.stderr == ""
    run("systemd-analyze", "security", "--threshold=50", "profd.service")


def test_it_is_confined():
    process = Path("/proc", unit("MainPID"))
    status = process_status(process.name)
    assert set(status["Uid"].split()) == set(run("id", "-u", "profd").stdout.split())
    assert (status["NoNewPrivs"], status["Seccomp"]) == ("1", "2")
    assert not int(status["CapBnd"], 16) & (1 << CAP_SYS_MODULE | 1 << CAP_DAC_OVERRIDE)
    for folder in "etc", "usr", "home", "tmp", "sys", "proc/sys":
        assert os.statvfs(process / "root" / folder).f_flag & os.ST_RDONLY, folder
    assert stat.S_IMODE(os.stat("/var/lib/profd").st_mode) == 0o700


def test_it_answers_as_soon_as_systemd_calls_it_started():
    restart()
    assert ask("status")["frequency"] == 49


def test_its_group_sees_everything_and_others_their_own():
    with running(WORKLOADS / "spin", FOREVER) as roots:
        wait_for_samples(10, *roots)
        assert ask("ps", *roots, user="member")["samples"] >= 10
        assert ask("ps", *roots, user="outsider")["samples"] == 0


def test_metrics():
    with urllib.request.urlopen("http://127.0.0.1:9919/metrics") as response:
        assert b"\nprofd_" in response.read()


def test_the_history_can_be_exported(tmp_path):
    run("profctl", "export", "--output", tmp_path / "copy.db")
    assert (tmp_path / "copy.db").read_bytes().startswith(b"SQLite format 3")


def test_reload_takes_a_good_file_and_refuses_a_bad_one():
    restart()
    pid = unit("MainPID")
    configure(max_size="2G")
    run("systemctl", "reload", "profd")
    wait_for(lambda: ask("status")["database"]["max_size_bytes"] == 2 << 30, "the new setting")
    configure(max_size="plenty")
    run("systemctl", "reload", "profd", status=1)
    assert ask("status")["database"]["max_size_bytes"] == 2 << 30
    assert (unit("ActiveState"), unit("MainPID")) == ("active", pid)
    with running(WORKLOADS / "spin", FOREVER) as spin:
        wait_for_samples(10, *spin)


def test_a_bad_file_fails_the_start_once():
    CONFIG.write_text("frequency = often\n")
    run("systemctl", "restart", "profd", status=1)
    assert (unit("ActiveState"), unit("ExecMainStatus")) == ("failed", "2")
    assert "profd.conf:1" in journal()


def test_it_comes_back_after_a_crash():
    restart()
    pid = unit("MainPID")
    os.kill(int(pid), signal.SIGKILL)
    wait_for(lambda: unit("MainPID") != pid and unit("ActiveState") == "active", "the restart")
    assert ask("status")["pid"] == int(unit("MainPID"))


def test_stopping_stores_the_open_bucket():
    restart(bucket="5m")
    with running(WORKLOADS / "spin", FOREVER) as spin:
        wait_for_samples(10, *spin)
    run("systemctl", "stop", "profd")
    assert (unit("Result"), unit("ExecMainStatus")) == ("success", "0")
    run("profctl", "status", status=3)
    restart()
    assert ask("ps", "--since", "10m", *spin)["samples"] >= 10
