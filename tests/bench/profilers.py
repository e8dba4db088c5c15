"""profd and its peers, each sampling nothing but what a lab starts."""
import dataclasses
import os
import re
import signal
import subprocess

from harness.basics import BUILD_DIR, wait_for, words
from harness.lab import FREQUENCY_HZ

from meter import Meter
from works import build

# A sample in one of these has no user stack to follow.
NO_USER_SIDE = re.compile(r"\b(do_exit|bprm_execve)\b")

# The peers do not say whether they reached a root, so a stack counts as whole if it came near one.
NEAR_A_ROOT = re.compile(r"\b(__libc_start_main\w*|start_thread|_start|_dl_start\w*|_dl_init)\b")


@dataclasses.dataclass
class Harvest:
    samples: int = 0
    with_user_side: int = 0
    whole: int = 0
    whole_seconds: float = 0  # only from those that say which stacks are whole

    def add(self, samples, has_user_side, is_whole):
        self.samples += samples
        self.with_user_side += samples * has_user_side
        self.whole += samples * (has_user_side and is_whole)

    def add_text(self, samples, stack):
        self.add(samples, not NO_USER_SIDE.search(stack), bool(NEAR_A_ROOT.search(stack)))


def cgroup_of_work(lab):
    """A new cgroup, in which all that the lab starts from now on will run."""
    cgroup = lab.make_cgroup()
    (cgroup.folder / "cgroup.procs").write_text(str(lab.gate.pid))
    return cgroup


class Profiler:
    """Once made, it is sampling. `finish` ends that, names the stacks and returns a Harvest."""

    def __init__(self, lab):
        self.lab, self.meter, self.process = lab, Meter(lab), None

    def launch(self, *command, **options):
        self.process = self.lab.start_outside(*self.meter.wrapper, *command, **options)

    @property
    def pid(self):
        return self.process.pid

    def cpu_seconds(self):
        return self.meter.cpu_seconds()

    def bpf_seconds(self):
        return self.meter.bpf_seconds(self.pid) if self.process else 0

    def finish(self):
        return Harvest()


class Floor(Profiler):
    def __init__(self, lab, frequency=FREQUENCY_HZ):
        super().__init__(lab)
        self.launch(build(lab, "floor"), frequency, stdout=subprocess.PIPE)
        assert self.process.stdout.readline()


class Profd(Profiler):
    """Names stacks as it goes, so what its harvest costs is that of a question, and left out."""

    def __init__(self, lab, *flags, width=None, selectors=()):
        """With `width`, each CPU counts as that many: see wide.c. `selectors` choose the work."""
        super().__init__(lab)
        self._selectors = selectors
        wrapper = self.meter.wrapper
        if width:
            lab.profd = BUILD_DIR / "tests/bench/profd-wide"
            wrapper = [*wrapper, "env", f"WIDTH={width}"]
        self.daemon = lab.start_daemon("--bucket", "5s", *flags, wrapper=wrapper)
        self.process, self._final_seconds = self.daemon.process, None

    def cpu_seconds(self):
        return self._final_seconds or super().cpu_seconds()

    def finish(self):
        self.daemon.ask("status")  # for the samples that are still in the ring
        self._final_seconds, harvest = self.cpu_seconds(), Harvest()
        answer = self.daemon.ask("stacks", "--since", "1h", *self._selectors)
        # A very large reply lacks its lightest stacks, but its totals have them.
        cut_share = sum(answer["quality"]["cut"].values()) / max(answer["samples"], 1)
        harvest.whole_seconds = answer["seconds"] * (1 - cut_share)
        for stack in answer["stacks"]:
            has_user_side = any(frame["kind"] != "kernel" for frame in stack["frames"])
            harvest.add(stack["samples"], has_user_side, stack["complete"])
        harvest.samples = answer["samples"]
        return harvest


class Perf(Profiler):
    """Has a clock for each CPU, as the others do. With --pid it would have one for each thread,
    and never sample a thread that runs for less than a period."""

    def __init__(self, lab, graph):
        super().__init__(lab)
        self._data = lab.folder / "perf.data"
        (their_orders, orders), (answers, their_answers) = os.pipe(), os.pipe()
        self.launch("perf", "record", "--event", "cpu-clock", "--freq", FREQUENCY_HZ,
                    "--call-graph", graph, "--no-buildid", "--output", self._data,
                    "--all-cpus", "--cgroup", cgroup_of_work(lab).path[1:], "--synth=no",
                    "--control", f"fd:{their_orders},{their_answers}",
                    pass_fds=(their_orders, their_answers), stderr=subprocess.DEVNULL)
        os.close(their_answers)
        os.write(orders, b"ping\n")
        assert os.read(answers, 16), "perf does not start"
        for fd in their_orders, orders, answers:
            lab.at_end(lambda fd: os.close(fd), fd=fd)

    def finish(self):
        self.process.send_signal(signal.SIGINT)
        self.process.wait()
        text, harvest = self.lab.folder / "perf.txt", Harvest()
        with text.open("w") as out:
            subprocess.run(words([*self.meter.wrapper, "perf", "script", "--input", self._data,
                                  "--fields", "pid,ip,sym", "--no-inline", "--max-stack", 2048]),
                           stdout=out, stderr=subprocess.DEVNULL, check=True)
        for stack in filter(str.strip, text.read_text(errors="replace").split("\n\n")):
            harvest.add_text(1, stack)
        return harvest


class Bpftrace(Profiler):
    def __init__(self, lab):
        super().__init__(lab)
        self._text, cgroup = lab.folder / "bpftrace.txt", cgroup_of_work(lab)
        program = (f"profile:hz:{FREQUENCY_HZ} /cgroup == {cgroup.folder.stat().st_ino}/"
                   ' { @[kstack, ustack] = count() } interval:ms:200 /!@said/'
                   ' { printf("ready\\n"); @said = 1 } END { clear(@said) }')
        with self._text.open("w") as out:
            self.launch("env", "BPFTRACE_MAP_KEYS_MAX=65536", "bpftrace", "-B", "line", "-e",
                        program, stdout=out, stderr=subprocess.DEVNULL)
        wait_for(lambda: "ready" in self._text.read_text(), "bpftrace")

    def finish(self):
        self.process.send_signal(signal.SIGINT)
        self.process.wait()
        harvest = Harvest()
        for stack, count in re.findall(r"^@\[(.*?)\]: (\d+)$",
                                       self._text.read_text(errors="replace"), re.M | re.S):
            harvest.add_text(int(count), stack)
        return harvest


PROFILERS = {
    "bare interrupt": Floor,
    "profd": Profd,
    "profd --capture perf": lambda lab: Profd(lab, "--capture", "perf"),
    "perf, DWARF": lambda lab: Perf(lab, "dwarf,65528"),
    "perf -g": lambda lab: Perf(lab, "fp"),
    "bpftrace": Bpftrace,
}
