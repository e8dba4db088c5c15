"""Times `top` over a simulated week, through a daemon that only serves."""
import dataclasses
import json
import statistics
import subprocess
import time

from harness.basics import BUILD_DIR

from memory import kibibytes

ROUNDS = 7
HOURS = 7 * 24


@dataclasses.dataclass
class QueryCost:
    milliseconds: float
    cpu_milliseconds: float
    peak_mebibytes: float
    samples: int
    folded: float


def simulate_week(database):
    """Returns what it says of the host."""
    return json.loads(subprocess.run([BUILD_DIR / "tests/bench/simulate", database, str(HOURS)],
                                     stdout=subprocess.PIPE, check=True).stdout)


def measure_top(lab, database, until, seconds, selectors):
    """Each round's window begins elsewhere among the dictionaries. Times include profctl's."""
    daemon = lab.start_daemon("--serve-only", "--database", database)
    times, before = [], daemon.ask("status")["cpu_seconds"]
    for end in range(until, until - 65 * ROUNDS, -65):
        started = time.monotonic()
        answer = daemon.ask("top", "--since", f"@{end - seconds}", "--until", f"@{end}",
                            "--limit", 20, *selectors)
        times.append(time.monotonic() - started)
    cost = QueryCost(1000 * statistics.median(times),
                     1000 * (daemon.ask("status")["cpu_seconds"] - before) / ROUNDS,
                     kibibytes(daemon.process.pid, "VmHWM") / 1024, answer["samples"],
                     answer["quality"]["folded"])
    daemon.stop()
    return cost
