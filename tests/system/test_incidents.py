"""The verdicts of `why`, on small programs. `make incidents` stages real services."""
import os
import signal
import time
from types import SimpleNamespace

import pytest

from harness.basics import require_root, wait_for
from harness.figures import rows_by
from harness.moments import follow, next_edge, window
from harness.schema import validate
from harness.terminal import on_terminal

ODD_NAME = "--it's \x1b[2J\n$x"
QUIET_BUCKETS, TROUBLED_BUCKETS = 5, 6


def pass_buckets(count):
    for _ in range(count):
        edge = next_edge()
    return edge


@pytest.fixture(scope="module")
def scene(shared_lab):
    """Each service has a trouble of its own, all at once. One has none, and jobs start too."""
    require_root()
    lab, cgroup = shared_lab, shared_lab.make_cgroup_with("memory")
    cgroup.limit_memory(128 << 20)
    programs = {name: lab.build("troubled", name=name)
                for name in ("lock", "deadlock", "stall", "stopped", "rest", "sound", ODD_NAME)}
    grower, mortal = lab.build("grower"), lab.build("mortal")
    daemon = lab.start_daemon("--wait-frequency", 10)
    start = next_edge()
    pids = {name: lab.start(program, "lock" if name == ODD_NAME else name).pid
            for name, program in programs.items()}
    troubled = [pid for name, pid in pids.items() if name not in ("stopped", "sound")]

    since = pass_buckets(QUIET_BUCKETS)
    for pid in troubled:
        os.kill(pid, signal.SIGUSR1)
    os.kill(pids["stopped"], signal.SIGSTOP)
    checks = lab.start("sh", "-c", 'for i in 1 2 3; do "$0" 1 1.2; done; :',
                       lab.build("mortal", name="check"))
    leaker = lab.start(*cgroup.enter(), grower, "leak", 160, 7)
    loop = lab.start("sh", "-c", 'for i in 1 2 3; do "$0" segfault 1.2; done 2>/dev/null; :',
                     mortal)
    job = lab.start(lab.build("spin", name="cron"), 3)
    until = pass_buckets(TROUBLED_BUCKETS)
    for pid in troubled:
        os.kill(pid, signal.SIGUSR2)
    os.kill(pids["stopped"], signal.SIGCONT)
    leaker.wait(-signal.SIGKILL)
    for other in loop, checks, job:
        other.wait()
    end = pass_buckets(4)
    return SimpleNamespace(daemon=daemon, pids={**pids, "grower": leaker.pid}, since=since,
                           until=until, asked=window(start, end))


def incidents(scene, *arguments):
    """But for those of a busy machine, whose other work may well slow the services."""
    answer = scene.daemon.ask("why", *arguments)
    validate(answer, "why")
    return [found for found in answer["incidents"] if found["verdict"] != "neighbour"]


@pytest.mark.parametrize("comm, verdict, function, words", [
    ("lock", "lock", "reserve", "threads waited for a lock (reserve)"),
    (ODD_NAME, "lock", "reserve", "waited for a lock"),
    ("deadlock", "deadlock", "reserve", "was in a deadlock"),
    ("stall", "stall", "await_licence", "stopped working"),
    ("stopped", "stall", "", "stopped by a signal"),
    ("grower", "oom_kill", "keep_", "OOM-killed at the limit of 128 MiB"),
    ("mortal", "crash", "read_field", "crashed with SIGSEGV in read_field, 3 times"),
])
def test_each_trouble_is_one_incident(scene, comm, verdict, function, words):
    found, = incidents(scene, *scene.asked, f"--comm={comm}")
    assert found["comm"] == comm
    assert found["verdict"] == verdict and words in found["summary"]
    assert found["pid"] == scene.pids.get(comm, found["pid"])
    assert found["function"].startswith(function) or (comm, found["function"]) == ("grower", "take")
    assert scene.since - 1 <= found["since"] < scene.until
    assert follow(scene.daemon, found)["samples"] > 0


@pytest.mark.parametrize("comm", ["sound", "cron", "check", "rest"])
def test_a_sound_service_a_job_and_a_failing_check_are_no_incidents(scene, comm):
    assert comm not in [found["comm"] for found in incidents(scene, *scene.asked)]


def test_a_recovery_is_no_incident(scene):
    after = window(scene.until + 2, scene.until + 4)
    assert incidents(scene, *after, "--comm", "lock", "--comm", "stall") == []


def test_an_incident_that_began_before_the_window_is_found(scene):
    within = window(scene.since + 3, scene.since + 5)
    assert [found["verdict"] for found in incidents(scene, *within, "--comm", "lock")] == ["lock"]


def test_the_text(scene):
    lines = on_terminal(scene.daemon, "why", *scene.asked, "--limit", 99)
    text = " ".join(line.strip() for line in lines)
    assert f"held by lock[{scene.pids['lock']}], which was sleeping in reserve" in text
    assert "first touched in " in text and "leaked" not in text and "rose from" not in text
    assert max(len(line) for line in lines[1:] if "next:" not in line) <= 80
    assert "rose from" in scene.daemon.profctl("why", *scene.asked, "--changes").stdout


def test_around(scene):
    answer = scene.daemon.ask("why", "--around", f"@{scene.since}", "--comm", "lock")
    assert answer["window"]["since"] == scene.since - 600
    assert answer["window"]["until"] <= time.time() + 1
    assert "lock" in [found["verdict"] for found in answer["incidents"]]
    for mistake, words in (["5m", "--since", "1m"], "leave out"), (["2099-01-01"], "future"):
        assert words in scene.daemon.profctl("why", "--around", *mistake, status=2).stderr


@pytest.mark.extended
def test_two_entire_runs_are_compared_in_seconds(lab):
    daemon, program = lab.start_daemon(), lab.build("rounds")
    before, after = (lab.run(program, parses, 4000) for parses in (1, 4))
    asked = ["--pid", after.pid, "--base-pid", before.pid]
    wait_for(lambda: daemon.ask("diff", *asked)["whole_runs"], "their ends")
    answer = daemon.ask("diff", *asked)
    validate(answer, "diff")
    first, rows = answer["rows"][0], rows_by(answer, "function")
    assert first["function"] == "parse" and first["significant"]
    assert answer["overall"]["seconds"] == pytest.approx(after.cpu_seconds, rel=0.1)
    assert answer["overall"]["base_seconds"] == pytest.approx(before.cpu_seconds, rel=0.1)
    assert first["seconds"] / rows["checksum"]["seconds"] > 2 * (
        first["base_seconds"] / rows["checksum"]["base_seconds"])
    assert "seconds for the entire run  +" in daemon.profctl("diff", *asked).stdout
