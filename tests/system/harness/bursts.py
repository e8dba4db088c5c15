"""A daemon at its usual rate, and bursts that last exactly as long as a test needs them."""
import contextlib
import math
import shutil
from pathlib import Path

from .basics import PROFCTL, parse_json, wait_for
from .daemon import line
from .figures import SIGMAS, stolen_seconds
from .lab import FREQUENCY_HZ
from .schema import validate

USUAL_HZ = 19


class Stage:
    """Its daemon samples what the lab starts, and what `profctl_command` does."""

    def __init__(self, lab):
        self.lab = lab
        self._cgroup = lab.make_cgroup()
        self.daemon = lab.start_daemon("--frequency", USUAL_HZ, "--only-cgroup", self._cgroup.path)
        # The build folder may be closed to other users.
        self._profctl = shutil.copy(PROFCTL, lab.folder)
        self._stolen = stolen_seconds()

    def profctl_command(self, method, *arguments, who=()):
        return [*self._cgroup.enter(), *who, self._profctl, method, "--socket", self.daemon.socket,
                *arguments]

    def bursts(self):
        return self.daemon.ask("status")["bursts"]

    @contextlib.contextmanager
    def burst(self, **params):
        with self.daemon.connect() as client, client.makefile() as replies:
            client.sendall(line("burst", **{"for": 600, **params}))
            reply = parse_json(replies.readline())
        validate(reply, "burst")
        try:
            yield reply["burst"]
        finally:
            self.daemon.ask("burst", "--stop", reply["burst"]["id"])

    def stolen(self):
        """Since the daemon started."""
        return stolen_seconds() - self._stolen


def cpu_seconds(job):
    return int(Path(f"/proc/{job.pid}/schedstat").read_text().split()[0]) / 1e9


def let_run(job, seconds):
    until = cpu_seconds(job) + seconds
    wait_for(lambda: cpu_seconds(job) >= until, "the workload to run")


def most_usual_samples(seconds):
    """The period may be a tenth shorter than its nominal length."""
    mean = seconds * USUAL_HZ / 0.9
    return mean + SIGMAS * math.sqrt(mean + 1)


def fewest_burst_samples(seconds, frequency_hz=FREQUENCY_HZ):
    mean = seconds * frequency_hz / 1.1
    return mean - SIGMAS * math.sqrt(mean)
