"""Daemons that ship, and the comparison of a fleet's answers with their own."""
import time
from collections import Counter

from .basics import wait_for
from .lab import Lab
from .names import settled


class Host:
    """A lab of its own, so that each daemon samples only its own workloads."""

    def __init__(self, stack, workloads, name, url, *flags, ships=True):
        self.name = name
        self.lab = stack.enter_context(Lab(workloads))
        self.url, self.flags = url, ["--host-name", name, *flags]
        self.start(ships)

    def start(self, ships=True):
        self.daemon = self.lab.start_daemon(*self.flags, *["--fleet-url", self.url] * ships)

    def run(self, workload, *arguments, name=None):
        return self.lab.run(self.lab.build(workload, name=name), *arguments)

    def shipping(self):
        return self.daemon.ask("status")["fleet"]

    def problem(self):
        return self.daemon.problems().get("shipping")

    def has_shipped(self, moment):
        before, shipping = time.time(), self.shipping()
        return shipping["shipped_buckets"] and before - shipping["lag_seconds"] >= moment - 0.5

    def settle(self):
        """Has every line looked up that has been sampled so far."""
        for kind in ("cpu", "wall"):
            settled(self.daemon, "stacks", "--kind", kind)


def shipped_window(*hosts):
    """Waits until all that they have recorded so far is shipped, and gives the options for it."""
    end = int(time.time()) + 1
    for host in hosts:
        wait_for(lambda: host.has_shipped(end), f"{host.name} to catch up")
    return ["--since", f"@{end - 600}", "--until", f"@{end}"]


def totals(answer, *keys, value="samples"):
    """Each row's value, by these of its keys."""
    counts = Counter()
    for row in answer.get("rows", answer.get("stacks")):
        counts[tuple(str(row.get(key)) for key in keys)] += row[value]
    return +counts


def assert_sum_of_hosts(asker, hosts, question, *keys, value="samples"):
    fleet = asker.ask(*question, "--fleet")
    own = [host.daemon.ask(*question) for host in hosts]

    assert fleet["samples"] == sum(answer["samples"] for answer in own) > 0
    assert abs(fleet["seconds"] - sum(answer["seconds"] for answer in own)) < 1e-6
    assert totals(fleet, *keys, value=value) == \
        sum((totals(answer, *keys, value=value) for answer in own), Counter())
    return fleet
