"""Without BPF, perf's own copy of the stack gives the same answers."""
import shutil
import signal

import pytest

from harness.basics import PROFCTL, as_user, parse_json, run, wait_for
from harness.bursts import let_run
from harness.figures import (assert_seconds, assert_share, functions, rows_by,
                             stolen_seconds, warning_codes)
from harness.known import assert_hot_reaches_main, assert_split
from harness.lab import FOREVER, FREQUENCY_HZ
from harness.schema import validate
from harness.waits import unavailable

ALICE, BOB = 61001, 61002


@pytest.fixture(scope="module")
def daemon(shared_lab):
    return shared_lab.start_daemon("--capture", "perf")


def test_60_30_10(shared_lab, daemon):
    stolen = stolen_seconds()
    job = shared_lab.run(shared_lab.build("split"), 1)

    answer = daemon.ask("stacks", "--pid", job.pid)
    assert_split(answer)
    lost = answer["quality"]["lost"] / FREQUENCY_HZ
    assert_seconds(answer["seconds"] + lost, job.cpu_seconds, stolen_seconds() - stolen + lost)
    assert answer["quality"]["complete"] >= 0.99
    assert not {"user_time_only", "sampled_by_thread"} & warning_codes(answer)


def test_status_says_what_it_lacks(daemon):
    status = daemon.ask("status")
    validate(status, "status")
    assert (status["capture"], status["waits"]["capture"]) == ("perf", "proc")
    assert set(unavailable(daemon)) == {"sample_details", "wait_details"}


def test_processes_that_are_gone_before_they_are_read(shared_lab, daemon):
    shell = shared_lab.run("sh", "-c", 'for i in $(seq 100); do "$0" 0.005; done',
                           shared_lab.build("spin", name="brief"))

    answer = daemon.ask("stacks", "--pid", shell.pid, "--children", "--comm", "brief")
    assert_hot_reaches_main(answer, at_least=300)


def test_threads_have_their_own_names(shared_lab, daemon):
    job = shared_lab.run(shared_lab.build("threads"), 0.6)

    answer = daemon.ask("top", "--pid", job.pid, "--by", "thread")
    assert_share(rows_by(answer, "thread")["minor"]["self_samples"], answer["samples"], 0.25)
    assert daemon.samples("--thread", "minor", "--through", "run_major") == 0
    assert answer["subject"]["processes"] == 1


def test_kernel_stacks_sit_on_their_user_stacks(shared_lab, daemon):
    job = shared_lab.run(shared_lab.build("reader"), 0.5)

    answer = daemon.ask("stacks", "--pid", job.pid)
    joined = sum(stack["samples"] for stack in answer["stacks"]
                 if "vfs_read" in functions(stack, "kernel")
                 and functions(stack, "user")[1:3] == ["read_zeros", "main"])
    assert_share(joined, answer["samples"], 0.5)


def test_nothing_outside_the_scope_is_kept(shared_lab, daemon):
    outsider = shared_lab.start_outside(shared_lab.build("spin"), 0.1)
    assert outsider.wait() == 0
    insider = shared_lab.run(shared_lab.build("spin"), 0.1)
    assert daemon.pids() & {outsider.pid, insider.pid} == {insider.pid}


def test_a_peer_sees_only_her_own(shared_lab, daemon):
    jobs = [shared_lab.start(*who, shared_lab.build("spin", *flags), FOREVER, name)
            for name, who, flags in [
                ("of-alice", as_user(ALICE), []),
                ("of-bob", as_user(BOB), []),
                ("setuid", ["setpriv", f"--ruid={BOB}", f"--euid={ALICE}"], []),
                ("undumpable", as_user(ALICE), ["-DUNDUMPABLE"])]]
    for job in jobs:
        daemon.wait_for_samples(100, "--pid", job.pid, "--through", "hot")
    for job in jobs:
        job.kill()

    done = run(*as_user(ALICE), shutil.copy(PROFCTL, shared_lab.folder), "top", "--by", "thread",
               "--through", "hot", "--json", "--socket", daemon.socket)
    assert set(rows_by(parse_json(done.stdout), "thread")) == {"of-alice"}


def test_what_ran_before_an_exec_is_not_vouched_for_by_what_runs_after(lab):
    """/proc is read late here, when it shows only the next program, which is open to its user."""
    daemon = lab.start_daemon("--capture", "perf", "--frequency", 19)
    script = "import ctypes, os, sys, time\nctypes.CDLL(None).prctl(4, 0)\n" \
        "ctypes.CDLL(None).prctl(15, b'secret')\nend = time.process_time() + 0.4\n" \
        "while time.process_time() < end: pass\nos.execv('/bin/sleep', ['sleep', '600'])"
    daemon.process.send_signal(signal.SIGSTOP)
    job = lab.start(*as_user(ALICE), "/usr/bin/python3", "-I", "-S", "-c", script)
    wait_for(lambda: open(f"/proc/{job.pid}/comm").read() == "sleep\n", "the exec")
    daemon.process.send_signal(signal.SIGCONT)

    assert daemon.samples("--comm", "secret") > 0
    done = run(*as_user(ALICE), shutil.copy(PROFCTL, lab.folder), "ps", "--comm", "secret",
               "--json", "--socket", daemon.socket)
    assert parse_json(done.stdout)["samples"] == 0


def test_scope_by_cgroup(lab):
    top = lab.make_cgroup()
    chosen, neighbour = top.child("app"), top.child("app2")
    daemon = lab.start_daemon("--capture", "perf", scope=["--only-cgroup", chosen.path])
    inside, outside = (lab.start(*cgroup.enter(), lab.build("spin"), FOREVER)
                       for cgroup in (chosen, neighbour))

    daemon.wait_for_samples(200, "--pid", inside.pid, "--cgroup", chosen.path)
    assert outside.pid not in daemon.pids()


def test_a_recorded_command_is_sampled_fast(lab):
    daemon = lab.start_daemon("--capture", "perf", "--frequency", 19)
    lab.run("sh", "-c", 'exec "$0" record --socket "$1" -- "$2" 0.3 recorded >/dev/null 2>&1',
            PROFCTL, daemon.socket, lab.build("spin"))
    assert daemon.samples("--thread", "recorded") >= 150


def test_events_are_sampled(shared_lab, daemon):
    job = shared_lab.start("sh", "-c", "while :; do sleep 0.02; done")
    daemon.ask("burst", "--event", "page-faults", "--for", "1s", "--pid", job.pid, "--children")
    job.kill()

    answer = daemon.ask("stacks", "--kind", "page-faults", "--pid", job.pid, "--children")
    assert any("ld-linux" in frame["object"] for stack in answer["stacks"]
               for frame in stack["frames"])


def test_what_root_ran_stays_hidden_from_the_user_it_becomes(lab):
    daemon = lab.start_daemon("--capture", "perf", "--frequency", 19)
    go = lab.folder / "go"
    job = lab.start("sh", "-c", 'until [ -e "$0" ]; do :; done; exec "$@"', go, *as_user(ALICE),
                    "sleep", FOREVER)
    daemon.wait_for_samples(2, "--pid", job.pid)
    daemon.process.send_signal(signal.SIGSTOP)
    let_run(job, 0.3)
    go.touch()
    wait_for(lambda: open(f"/proc/{job.pid}/comm").read() == "sleep\n", "the exec")
    daemon.process.send_signal(signal.SIGCONT)

    done = run(*as_user(ALICE), shutil.copy(PROFCTL, lab.folder), "ps", "--comm", "sh", "--json",
               "--socket", daemon.socket)
    assert parse_json(done.stdout)["samples"] == 0
