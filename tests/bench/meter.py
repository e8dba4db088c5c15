"""Counts what a profiler costs, from outside: its processes, its BPF programs and its maps."""
import contextlib
import ctypes
import os
import re
import threading
from pathlib import Path

SYS_BPF, BPF_ENABLE_STATS = 321, 32
POLL_SECONDS = 0.02


def kibibytes(pid, field):
    return int(re.search(rf"{field}:\s+(\d+)", Path(f"/proc/{pid}/status").read_text())[1])


@contextlib.contextmanager
def bpf_timing():
    """The kernel times BPF programs while this descriptor is open, for some 50 ns a run."""
    fd = ctypes.CDLL(None, use_errno=True).syscall(SYS_BPF, BPF_ENABLE_STATS, bytes(4), 4)
    if fd < 0:
        raise OSError(ctypes.get_errno(), "cannot have BPF programs timed")
    try:
        yield
    finally:
        os.close(fd)


def bpf_objects(pid, kind):
    """What the kernel says of a process's BPF objects of one kind: "prog", "map" or "link"."""
    objects = {}
    for path in Path(f"/proc/{pid}/fdinfo").iterdir():
        with contextlib.suppress(FileNotFoundError):
            facts = dict(re.findall(r"^(\w+):\s+(\S+)$", path.read_text(), re.M))
            if f"{kind}_type" in facts:
                objects[facts[f"{kind}_id"]] = facts
    return objects.values()


def resident_bytes(pid, field="VmRSS"):
    """With BPF maps and perf's rings as the kernel charges them."""
    mapped = re.findall(r"anon_inode:(\S+)\nSize: +(\d+).*?\nRss: +(\d+)",
                        Path(f"/proc/{pid}/smaps").read_text(), re.S)
    own_kib = kibibytes(pid, field) - sum(int(resident) for _, _, resident in mapped)
    rings_kib = sum(int(size) for name, size, _ in mapped if name == "[perf_event]")
    maps_bytes = sum(int(one["memlock"]) for one in bpf_objects(pid, "map"))
    return 1024 * (own_kib + rings_kib) + maps_bytes


def peak_bytes(pid):
    return resident_bytes(pid, "VmHWM")


class Meter:
    """Measures the profiler whose command is run after `wrapper`."""

    def __init__(self, lab):
        self.cgroup = lab.make_cgroup()
        self.wrapper = self.cgroup.enter()

    def pids(self):
        return [int(pid) for pid in (self.cgroup.folder / "cgroup.procs").read_text().split()]

    def kill(self):
        (self.cgroup.folder / "cgroup.kill").write_text("1")

    def cpu_seconds(self):
        return int(re.search(r"usage_usec (\d+)",
                             (self.cgroup.folder / "cpu.stat").read_text())[1]) / 1e6

    def bpf_seconds(self, pid):
        """An iterator runs in the process that reads it, whose CPU time has it already."""
        iterators = {link["prog_id"] for link in bpf_objects(pid, "link")
                     if link["link_type"] == "iter"}
        return sum(int(program["run_time_ns"]) for program in bpf_objects(pid, "prog")
                   if program["prog_id"] not in iterators) / 1e9

    @contextlib.contextmanager
    def watching_helpers(self, main_pid):
        """Yields a list, which gets the peak bytes of the other processes as they are seen."""
        peaks, done = [0], threading.Event()

        def watch():
            while not done.wait(POLL_SECONDS):
                for pid in set(self.pids()) - {main_pid}:
                    # Until it has its name, it may still share the daemon's memory.
                    with contextlib.suppress(OSError, TypeError):
                        if Path(f"/proc/{pid}/comm").read_text() == "profd-helper\n":
                            peaks.append(1024 * kibibytes(pid, "VmHWM"))

        watcher = threading.Thread(target=watch)
        watcher.start()
        try:
            yield peaks
        finally:
            done.set()
            watcher.join()
