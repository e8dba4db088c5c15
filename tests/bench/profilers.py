"""Runs one workload under profd or under perf, and counts the cost and the whole stacks."""
import collections
import dataclasses
import os
import re
import subprocess

from harness.basics import words
from harness.lab import FREQUENCY_HZ

WARMING_ROUNDS = 2

# A sample in one of these has no user stack to follow.
NO_USER_SIDE = re.compile(r"\b(do_exit|bprm_execve)\b")

# perf does not say whether it reached a root, so a stack counts as whole if it came near one.
NEAR_A_ROOT = re.compile(r"\b(__libc_start_main\w*|start_thread|_start|_dl_start\w*|_dl_init)\b")


@dataclasses.dataclass
class Round:
    microseconds_a_sample: float
    with_user_side: int = 0
    whole: int = 0
    causes: collections.Counter = dataclasses.field(default_factory=collections.Counter)


def count_profd_stacks(daemon, result):
    for stack in daemon.ask("stacks", "--since", "1h")["stacks"]:
        if any(frame["kind"] == "user" for frame in stack["frames"]):
            result.with_user_side += stack["samples"]
            if stack["complete"]:
                result.whole += stack["samples"]
            else:
                result.causes[stack["cut"]] += stack["samples"]


def measure_profd(lab, work, rounds, *flags):
    """The first round is given the stacks of all, with those of the warming up."""
    daemon = lab.start_daemon("--bucket", "5s", *flags)
    for _ in range(WARMING_ROUNDS):
        lab.run(work)
    results, before = [], daemon.ask("status")
    for _ in range(rounds):
        lab.run(work)
        after = daemon.ask("status")
        results.append(Round(1e6 * (after["cpu_seconds"] - before["cpu_seconds"])
                             / (after["samples"] - before["samples"])))
        before = after
    count_profd_stacks(daemon, results[0])
    return results


def cpu_seconds_of(command, **options):
    """With that of the children it waited for."""
    process = subprocess.Popen(words(command), stderr=subprocess.DEVNULL, **options)
    _, status, usage = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode:
        raise subprocess.CalledProcessError(process.returncode, command)
    return usage.ru_utime + usage.ru_stime


def measure_perf(lab, work, graph):
    data, text, used = (lab.folder / name for name in ("perf.data", "perf.txt", "work-used"))
    timer = 'TIMEFORMAT="%3U %3S"; { time "$0" >/dev/null 2>&1; } 2>"$1"'
    seconds = cpu_seconds_of(["perf", "record", "--event", "cpu-clock", "--freq", FREQUENCY_HZ,
                              "--call-graph", graph, "--no-buildid", "--output", data,
                              "--", "bash", "-c", timer, work, used])
    seconds -= sum(map(float, used.read_text().split()))
    with text.open("w") as out:
        seconds += cpu_seconds_of(["perf", "script", "--input", data, "--fields", "pid,ip,sym",
                                   "--no-inline", "--max-stack", 2048], stdout=out)
    data.unlink()

    stacks = [stack for stack in text.read_text(errors="replace").split("\n\n") if stack.strip()]
    counted = [stack for stack in stacks if not NO_USER_SIDE.search(stack)]
    return Round(1e6 * seconds / len(stacks), len(counted),
                 sum(bool(NEAR_A_ROOT.search(stack)) for stack in counted))
