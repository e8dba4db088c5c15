"""No answer about waits is blind without saying so, or shows code from another time."""
import os
import signal
import time
from pathlib import Path

import pytest

from harness.basics import wait_for
from harness.figures import warning
from harness.lab import FOREVER
from harness.waits import (BACK_ENDS, Waiters, from_now, seconds_by, start_recording,
                           wait_for_seconds)


@pytest.mark.extended
@pytest.mark.floods
@pytest.mark.parametrize("back_end", BACK_ENDS)
def test_a_crowd_is_drawn_from_and_hides_nobody(lab, back_end):
    threads = 1500
    daemon = start_recording(lab, back_end, "--wait-frequency", 3)
    crowd = lab.start(lab.build("blockers"), "naps", threads).pid
    wait_for(lambda: len(os.listdir(f"/proc/{crowd}/task")) > threads, "the threads")
    wait_for(lambda: daemon.ask("status")["waits"]["reads_per_process"], "the draws to begin")
    other = Waiters(lab, "mutex")
    passes = daemon.ask("status")["waits"]["passes"]
    wait_for(lambda: daemon.ask("status")["waits"]["passes"] > passes + 1, "a whole pass")
    window = from_now()
    wait_for_seconds(daemon, 2, *window)

    answer = daemon.ask("waits", *window, "--pid", crowd, "--by", "cause")
    assert sum(row["threads"] for row in answer["rows"]) == pytest.approx(threads + 1, rel=0.01)
    assert answer["rows"][0]["cause"] == "sleep"
    assert answer["rows"][0]["longest_seconds"] <= answer["quality"]["recorded_seconds"] + 0.01
    assert answer["samples"] < threads * answer["quality"]["recorded_seconds"], "a third of them"
    row, = daemon.ask("waits", *window, "--pid", other.pid, "--thread", "mutex")["rows"]
    assert (row["cause"], row["threads"]) == ("lock", pytest.approx(1, abs=0.01))


@pytest.mark.extended
def test_a_stall_of_the_daemon_is_a_gap(lab):
    Waiters(lab, "mutex")
    daemon = start_recording(lab, "bpf", "--wait-frequency", 20)
    since = from_now()
    daemon.process.send_signal(signal.SIGSTOP)
    stopped = time.time()
    time.sleep(4)
    daemon.process.send_signal(signal.SIGCONT)
    resumed = time.time()
    wait_for_seconds(daemon, 0.5, *from_now())

    gap, = daemon.ask("waits", *since)["quality"]["gaps"]
    assert (gap["cause"], gap["since"], gap["until"]) == \
        ("not_scanned", pytest.approx(stopped, abs=1.1), pytest.approx(resumed, abs=1.1))
    within = daemon.ask("waits", "--since", f"@{int(stopped) + 1}",
                        "--until", f"@{int(stopped) + 3}")
    assert "no thread scan" in warning(within, "no_samples")


def test_the_scanning_thread_is_not_taken_for_one_that_waits(lab):
    daemon = lab.start_daemon("--wait-frequency", 20, scope=["--only-pid", os.getpid()])
    window = from_now()
    wait_for_seconds(daemon, 1, *window)
    rows = daemon.ask("waits", *window, "--pid", daemon.process.pid, "--by", "cause")["rows"]
    threads = {row["cause"]: row["threads"] for row in rows}
    assert threads["idle"] > 5 and threads.get("other", 0) < 0.5


def test_code_that_has_stopped_running_is_in_no_answer(lab):
    daemon = start_recording(lab, "bpf", "--wait-frequency", 20, "--frequency", 9)
    job = lab.start("/usr/bin/python3", "-c", """
import os, sys, time
def startup_only():
    while not os.path.exists(sys.argv[1]):
        sum(i * i for i in range(100000))
startup_only()
open("/proc/self/comm", "w").write("rests")
while True:
    time.sleep(0.1)""", lab.folder / "seen")
    wait_for(lambda: daemon.ask("waits", "--through", "startup_only")["seconds"], "the start")
    (lab.folder / "seen").touch()
    wait_for(lambda: daemon.ask("waits", "--comm", "rests")["samples"], "the start to end")
    window = "--pid", job.pid, *from_now()
    wait_for_seconds(daemon, 1, *window)

    assert "cpu" in seconds_by(daemon.ask("waits", *window), "cause")
    assert not daemon.ask("waits", *window, "--through", "startup_only")["seconds"]


def test_a_change_among_sleepers_shows_in_the_next_scans(lab):
    """Only one scan in 32 looks at threads that the scheduler has not marked."""
    cgroup, gate = lab.make_cgroup(), lab.folder / "gate"
    os.mkfifo(gate)
    lab.start(lab.build("waiters"), lab.folder, *["condition"] * 200)
    threaded = lab.start("/usr/bin/python3", "-c", """
import sys, threading, time
def rest(name):
    open("/proc/thread-self/comm", "w").write(name)
    time.sleep(600)
def wake():
    open(sys.argv[1]).read()
    threading.Thread(target=rest, args=["born"]).start()
    rest("woken")
threading.Thread(target=wake).start()""", gate).pid
    moved, ended = (lab.start("sleep", FOREVER) for _ in range(2))
    daemon = start_recording(lab, "bpf", "--wait-frequency", 20)

    def wait_for_passes(count):
        passes = daemon.ask("status")["waits"]["passes"]
        wait_for(lambda: daemon.ask("status")["waits"]["passes"] > passes + count, "some scans")

    def samples(*selectors):
        return daemon.ask("waits", *selectors)["samples"]

    def names():
        return {comm.read_text().strip() for comm in Path(f"/proc/{threaded}/task").glob("*/comm")}

    wait_for_passes(8)
    gate.write_text("")
    born = lab.start("sleep", FOREVER).pid
    ended.kill()
    wait_for(lambda: names() >= {"born", "woken"}, "both threads")
    wait_for_passes(3)
    assert samples("--thread", "woken") and samples("--thread", "born") and samples("--pid", born)
    at_end = samples("--pid", ended.pid)

    (cgroup.folder / "cgroup.procs").write_text(str(moved.pid))
    wait_for_passes(3)
    assert samples("--pid", moved.pid, "--cgroup", cgroup.path)
    assert samples("--pid", ended.pid) == at_end
