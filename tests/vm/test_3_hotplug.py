"""CPUs that go and come back. Going offline stops a CPU's perf events for good."""
import contextlib
import os
from pathlib import Path

from basics import run, wait_for
from guest import CPUS, FOREVER, WORKLOADS, ask, check_whole, restart, stacks_of, unit

CPU_FOLDER = Path("/sys/devices/system/cpu")


@contextlib.contextmanager
def offline(cpu):
    switch = CPU_FOLDER / f"cpu{cpu}/online"
    switch.write_text("0")
    try:
        yield
    finally:
        switch.write_text("1")


def check_sampled(*cpus):
    """A whole stack needs both of the CPU's events: its samples, and word of what it mapped."""
    for cpu in cpus:
        pinned = "taskset", "-c", cpu, WORKLOADS / "spin", FOREVER
        stacks_of(*pinned, samples=1)
        check_whole(stacks_of(*pinned, samples=50), 0.7, "hot", "main")


def wait_for_cpus(count):
    wait_for(lambda: ask("status")["cpus"] == count, f"profd to count {count} CPUs")


def test_a_cpu_goes_and_comes_back(capture):
    with offline(1):
        assert (CPU_FOLDER / "online").read_text() == "0,2-3\n"
        wait_for_cpus(CPUS - 1)
        check_sampled(0, 2, 3)
    check_sampled(1)
    wait_for_cpus(CPUS)


def test_a_cpu_that_is_gone_only_for_a_moment(capture):
    with offline(2):
        pass
    check_sampled(2)
    wait_for_cpus(CPUS)


def test_a_hole_in_the_list_at_the_start(capture):
    with offline(1), offline(2):
        assert (CPU_FOLDER / "online").read_text() == "0,3\n"
        restart(capture=capture)
        assert ask("status")["cpus"] == CPUS - 2
        check_sampled(0, 3)
    check_sampled(1, 2)
    wait_for_cpus(CPUS)


def test_a_daemon_kept_to_one_cpu_samples_them_all(capture):
    override = Path("/run/systemd/system/profd.service.d/taskset.conf")
    override.parent.mkdir(exist_ok=True)
    override.write_text("[Service]\nExecStart=\nExecStart=taskset -c 2 /usr/sbin/profd\n")
    try:
        run("systemctl", "daemon-reload")
        restart(capture=capture)
        assert os.sched_getaffinity(int(unit("MainPID"))) == {2}
        assert ask("status")["cpus"] == CPUS
        check_sampled(*range(CPUS))
    finally:
        override.unlink()
        run("systemctl", "daemon-reload")
        restart(capture=capture)
