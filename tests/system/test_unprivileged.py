"""An ordinary user's daemon samples her own processes, as far as the kernel lets it."""
import subprocess
from pathlib import Path

import pytest

from harness.basics import as_user, require, wait_for
from harness.figures import stolen_seconds, warning_codes
from harness.known import assert_hot_reaches_main, assert_split
from harness.lab import FOREVER
from harness.schema import validate
from harness.waits import as_own_daemon, unavailable

CAROL, DAVE = 61011, 61012
PARANOIA = int(Path("/proc/sys/kernel/perf_event_paranoid").read_text())


@pytest.fixture
def start(lab):
    def start_daemon(*flags, **options):
        require(PARANOIA <= 2, "this kernel gives an ordinary user no perf events")
        return lab.start_daemon(*flags, wrapper=as_own_daemon(lab, CAROL), **options)

    return start_daemon


def start_shell(lab, script, *arguments):
    """It runs the script when it is given a line."""
    shell = lab.start_outside(*as_user(CAROL), "sh", "-c", f"echo; read go; {script}", *arguments,
                              stdin=subprocess.PIPE, stdout=subprocess.PIPE)
    shell.stdout.readline()
    return shell


def test_children_inherit_the_sampling(lab, start):
    shell = start_shell(lab, '"$0" 1; true', lab.build("split"))
    daemon = start(scope=["--only-pid", shell.pid])
    stolen = stolen_seconds()
    shell.communicate(b"\n")

    answer = daemon.ask("stacks", "--comm", "split")
    assert_split(answer)
    assert answer["quality"]["complete"] >= 0.99
    assert answer["seconds"] >= 0.5
    assert answer["seconds"] <= 1.2 + stolen_seconds() - stolen


def test_it_finds_her_processes_whenever_they_start_and_nobody_elses(lab, start):
    program = lab.build("spin")
    earlier = lab.start(*as_user(CAROL), program, FOREVER)
    daemon = start()
    later, foreign = (lab.start(*as_user(uid), program, FOREVER) for uid in (CAROL, DAVE))

    for job in earlier, later:
        daemon.wait_for_samples(200, "--pid", job.pid)
        assert_hot_reaches_main(daemon.ask("stacks", "--pid", job.pid), at_least=100)
    assert foreign.pid not in daemon.pids()


def test_it_says_what_is_missing_and_why(lab, start):
    daemon = start()
    status, lacking = daemon.ask("status"), unavailable(daemon)

    validate(status, "status")
    assert status["capture"] == "perf"
    assert "root" in lacking["bpf"] and lacking["bpf"] in daemon.log()
    assert ("short_processes" in lacking) == (PARANOIA > 0)
    assert ("kernel_time" in lacking) == (PARANOIA > 1)
    codes = warning_codes(daemon.ask("top"))
    assert ("sampled_by_thread" in codes) == (PARANOIA > 0)
    assert ("user_time_only" in codes) == (PARANOIA > 1)


def test_the_events_of_processes_that_have_gone_are_closed(lab, start):
    daemon = start()

    def events():
        folder = Path(f"/proc/{daemon.process.pid}/fd")
        links = subprocess.run(["ls", "-l", folder], capture_output=True, text=True).stdout
        return links.count("perf_event")

    before = events()
    job = lab.start(*as_user(CAROL), lab.build("spin"), FOREVER)
    daemon.wait_for_samples(1, "--pid", job.pid)
    assert (events() > before) == (PARANOIA > 0)
    job.kill()
    wait_for(lambda: events() == before, "the events to be closed")


def test_with_no_perf_events_at_all_it_goes_on_with_waits(lab):
    wrapper = [lab.build("deny_perf"), *as_own_daemon(lab, CAROL)]
    job = lab.start(*as_user(CAROL), "sleep", FOREVER)
    daemon = lab.start_daemon("--wait-frequency", 100, wrapper=wrapper)

    wait_for(lambda: daemon.ask("waits", "--idle", "--pid", job.pid)["samples"], "its waits")
    assert "perf_event_paranoid" in unavailable(daemon)["cpu_samples"]
    assert "not sampling CPUs" in daemon.profctl("top").stderr
