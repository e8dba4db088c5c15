"""The work that profilers are measured on."""
import dataclasses
import os
from typing import Callable

from harness.basics import SOURCE_DIR
from harness.lab import FOREVER

HERE = SOURCE_DIR / "tests/bench"
STOCK_MIX = SOURCE_DIR / "tests/workloads/stock-mix.sh"
CPUS = len(os.sched_getaffinity(0))


def build(lab, name):
    return lab.build(f"../bench/{name}", name=name)


def again_and_again(lab, *command):
    """It is killed in the end, so its scratch files go where they will be removed."""
    return ["env", f"TMPDIR={lab.folder}", "sh", "-c", 'while "$@"; do :; done', "sh", *command]


@dataclasses.dataclass
class Work:
    once: Callable    # gives the command of one round, which is always the same amount of work
    steady: Callable  # gives commands that together keep the machine busy


def on_each_cpu(script):
    return Work(lambda lab: [script], lambda lab: [again_and_again(lab, script)] * CPUS)


def with_spinners(name, *arguments):
    return Work(lambda lab: [build(lab, name), 3, *arguments],
                lambda lab: [[build(lab, name), FOREVER, *arguments],
                             *[["nice", "-n", 19, lab.build("spin"), FOREVER]] * CPUS])


WORKS = {
    "stock programs": on_each_cpu(STOCK_MIX),
    "clang and rustc": on_each_cpu(HERE / "compilers.sh"),
    "1,000 processes a second": with_spinners("many_processes", 1000),
    "redis": Work(lambda lab: [HERE / "redis.sh", 300000],
                  lambda lab: [again_and_again(lab, HERE / "redis.sh", 10**8)] * -(-CPUS // 2)),
    "10,000 threads": with_spinners("many_threads", 10000),
}
