"""profd and the OpenTelemetry eBPF profiler, which sample the same work at the same time."""
import dataclasses
import time
from pathlib import Path

from harness.basics import wait_for
from harness.lab import FOREVER, Lab
from harness.servers import start_django, start_express, start_jetty

from defaults import FREQUENCY_HZ, start_sleepers
from figures import mebibytes
from meter import Meter, bpf_timing, resident_bytes
from otel import OpenTelemetry
from profilers import Profd
from works import CPUS, WORKS

FAST_HZ = 999
WARMING_SECONDS, SECONDS = 60, 60

STARTS = {
    "stock programs": lambda lab: [lab.start(*one) for one in WORKS["stock programs"].steady(lab)],
    "Jetty": lambda lab: start_jetty(lab, "debian"),
    "Express": lambda lab: start_express(lab, "debian"),
    "Django": lambda lab: start_django(lab, "debian"),
}


class ContainedLab(Lab):
    """What it starts is in a PID namespace, and `work` counts its CPU time."""

    def __init__(self, workloads):
        super().__init__(workloads)
        holder = super().start("unshare", "--pid", "--fork", "--mount-proc", "--kill-child",
                               "sleep", 2 * FOREVER).pid
        children = Path(f"/proc/{holder}/task/{holder}/children")
        first = wait_for(children.read_text, "its init").strip()
        wait_for(lambda: Path(f"/proc/{first}/comm").read_text() == "sleep\n", "its /proc")
        self.enter = ["nsenter", "--target", first, "--pid", "--mount"]
        self.work = Meter(self)

    def start(self, *command):
        return super().start(*self.work.wrapper, *self.enter, *command)


@dataclasses.dataclass
class Cost:
    own: float  # in seconds, as is the next
    bpf: float
    memory_bytes: int
    whole_share: float = None  # of the work's CPU time, from its first instruction on

    @property
    def seconds(self):
        return self.own + self.bpf


def measure(workloads, start, frequency, divisor=1):
    """Gives the work's CPU time, profd's cost and the other's. `divisor` shortens the run."""
    with bpf_timing(), ContainedLab(workloads) as lab:
        agents = (Profd(lab, "--frequency", frequency,
                        selectors=["--cgroup", lab.work.cgroup.path]),
                  OpenTelemetry(lab, lab.enter, frequency))

        def read():
            costs = [(agent.cpu_seconds(), agent.bpf_seconds()) for agent in agents]
            return lab.work.cpu_seconds(), costs

        start(lab)
        time.sleep(WARMING_SECONDS / divisor)
        worked_before, before = read()
        time.sleep(SECONDS / divisor)
        worked, after = read()
        costs = [Cost(now[0] - then[0], now[1] - then[1], resident_bytes(agent.pid))
                 for agent, then, now in zip(agents, before, after)]
        lab.work.kill()
        for agent, cost in zip(agents, costs):
            cost.whole_share = agent.finish().whole_seconds / lab.work.cpu_seconds()
    return worked - worked_before, *costs


def show_pair(what, ours, theirs, scale, style):
    print(f"  {what:<24}", *(f"{f'{cost.seconds * scale:{style}} ({cost.bpf * scale:{style}})':>18}"
                             for cost in (ours, theirs)), f"{theirs.seconds / ours.seconds:6.1f}x")


def compare_with_opentelemetry(workloads):
    print("\nprofd, the OpenTelemetry profiler, and their ratio. The part in BPF is in brackets.",
          "Aims: 7x at 19 Hz and when idle, 8x for a sample, 3x for memory.")
    _, ours, theirs = measure(workloads, lambda lab: start_sleepers(lab, 200), FREQUENCY_HZ)
    show_pair("idle, % of a CPU", ours, theirs, 100 / SECONDS, ".3f")
    for name, start in STARTS.items():
        print(name)
        _, ours, theirs = measure(workloads, start, FREQUENCY_HZ)
        show_pair("% of the machine, 19 Hz", ours, theirs, 100 / SECONDS / CPUS, ".3f")
        print(f"  {'memory, 19 Hz':<24} {mebibytes(ours.memory_bytes):>18}",
              f"{mebibytes(theirs.memory_bytes):>18}",
              f"{theirs.memory_bytes / ours.memory_bytes:6.1f}x")
        worked, ours, theirs = measure(workloads, start, FAST_HZ, 2)
        show_pair("us a sample, 999 Hz", ours, theirs, 1e6 / FAST_HZ / worked, ".1f")
        print(f"  {'time in whole stacks':<24} {ours.whole_share:18.1%} {theirs.whole_share:18.1%}")
