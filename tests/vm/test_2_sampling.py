"""Both ways of sampling, on this kernel and within the unit's confinement."""
import shutil
from pathlib import Path

import pytest

from basics import run, wait_for
from guest import (FOREVER, WORKLOADS, ask, check_whole, functions, restart, restart_and_warm_up,
                   running, share, stacks_of, wait_for_samples, whole_through)

MIB = 2**20


def test_stacks_are_whole_without_frame_pointers(capture):
    stacks = stacks_of(WORKLOADS / "split", FOREVER, samples=300)
    check_whole(stacks, 0.95, "main")
    # Five standard deviations of 300 samples.
    assert share(stacks, whole_through("sixty")) == pytest.approx(0.6, abs=0.14)
    assert share(stacks, whole_through("thirty", "outer")) == pytest.approx(0.3, abs=0.14)


def test_kernel_frames_have_names_and_lead_to_main(capture):
    reading = "--comm", f"reader-{capture}", "--through", "vfs_read"
    program = shutil.copy(WORKLOADS / "reader", WORKLOADS / reading[1])
    wait_for(lambda: run(program, 4) and ask("ps", *reading)["samples"] >= 100, "samples of reads")
    stacks = ask("stacks", *reading)["stacks"]
    check_whole(stacks, 0.9, "read_zeros", "main")


def test_the_helper_reads_lines(capture):
    with running(WORKLOADS / "spin", FOREVER) as spin:
        wait_for(lambda: any(frame["function"] == "hot" and frame.get("line")
                             for stack in ask("stacks", *spin)["stacks"]
                             for frame in stack["frames"]), "a line of hot()")


@pytest.mark.parametrize("folder", ["/tmp", "/home", "/dev/shm"])
def test_short_processes_of_another_user_from_a_private_folder(capture, folder):
    home = Path(folder, capture)
    home.mkdir(0o700)
    shutil.chown(home, "outsider")
    name = f"{capture}-{home.parent.name}"
    shutil.copy(WORKLOADS / "spin", home / name)

    def has_enough_in_hot():
        """How much of their time goes to the loader instead depends on the emulator."""
        run("runuser", "-u", "outsider", "--", "sh", "-c",
            f"for i in $(seq 15); do {home / name} 0.05; done")
        return ask("ps", "--comm", name, "--through", "hot")["samples"] >= 30

    wait_for(has_enough_in_hot, "samples in hot()")
    stacks = ask("stacks", "--comm", name)["stacks"]
    check_whole(stacks, 0.8)
    check_whole([stack for stack in stacks if "hot" in functions(stack)], 0.9, "main")


def test_a_sandboxed_service_is_found_by_its_unit(capture):
    name = f"work-{capture}"
    run("systemd-run", "--unit", name, "-p", "DynamicUser=yes", WORKLOADS / "spin", FOREVER)
    try:
        wait_for_samples(30, "--unit", name, "--through", "hot")
    finally:
        run("systemctl", "stop", name)


def test_a_program_in_a_root_of_its_own(capture):
    """As in a container, its path means nothing outside."""
    stacks = stacks_of("unshare", "--mount", "sh", "-c", "mount -t tmpfs private /srv && "
                       f"cp {WORKLOADS}/split /srv/inside && exec /srv/inside {FOREVER}",
                       through="main")
    assert any(whole_through("sixty", "main")(stack) for stack in stacks)


def test_a_burst(capture):
    answer = ask("record", "--frequency", 199, "--", WORKLOADS / "spin", 1)
    assert answer["samples"] > 80


def test_python_has_its_own_names():
    restart_and_warm_up("bpf")
    with running("python3", WORKLOADS / "split.py", FOREVER) as python:
        wait_for_samples(30, *python, "--through", "sixty")


@pytest.mark.parametrize("back_end", ["bpf", "proc"])
def test_waits(back_end, tmp_path):
    causes = {"mutex": "lock", "flock": "lock", "empty_pipe": "pipe", "socket": "network",
              "vfork": "child", "nanosleep": "sleep"}

    def is_seen(way):
        rows = ask("waits", *waiters, "--thread", way, "--through", f"in_{way}")["rows"]
        return causes[way] in [row["cause"] for row in rows]

    with running(WORKLOADS / "waiters", tmp_path, *causes) as waiters:
        # Under emulation, scans of every thread cost so much that they come once a minute.
        restart(wait_capture=back_end, only_pid=waiters[1])
        assert ask("status")["waits"]["capture"] == back_end
        for way in causes:
            wait_for(lambda: is_seen(way), f"the wait in {way}")
        stacks = ask("stacks", "--kind", "wall", *waiters, "--through", "in_mutex")["stacks"]
    assert any(stack["complete"] and "do_futex" in functions(stack) for stack in stacks)


def event_of(kind, *selectors):
    return wait_for(lambda: next((row for row in ask("events", *selectors)["rows"]
                                  if row["kind"] == kind), None), kind)


def test_a_crash_has_its_stack():
    restart_and_warm_up("bpf")
    with running(WORKLOADS / "mortal", "segfault", 2) as mortal:
        crash = event_of("signal", *mortal)
    assert crash["signal"] == "SIGSEGV" and functions(crash)[:2] == ["read_field", "load_record"]


def test_a_service_grows_to_its_limit_and_is_killed():
    restart_and_warm_up("bpf")
    run("systemd-run", "--unit", "grower", "-p", "MemoryMax=256M", "-p", "MemorySwapMax=0",
        WORKLOADS / "grower", "leak", 400, 40)
    kill = event_of("oom_kill", "--unit", "grower")
    assert kill["limit_bytes"] == 256 * MIB and kill["rss_bytes"] > 240 * MIB
    cgroup, = ask("memory", "--unit", "grower")["cgroups"]
    assert (cgroup["cgroup"], cgroup["limit_bytes"]) == ("/system.slice/grower.service", 256 * MIB)
    stacks = ask("stacks", "--kind", "memory", "--unit", "grower")["stacks"]
    assert any(whole_through("keep_orders", "main")(stack) for stack in stacks)


def test_a_program_that_overlayfs_has_copied_up(tmp_path):
    """On this kernel, stat keeps the lower layer's inode, and a mapping has the upper one's."""
    restart_and_warm_up("bpf")
    for folder in "upper", "work", "merged":
        (tmp_path / folder).mkdir()
    run("mount", "-t", "overlay", "none", tmp_path / "merged", "-o",
        f"lowerdir={WORKLOADS},upperdir={tmp_path}/upper,workdir={tmp_path}/work")
    shutil.chown(tmp_path / "merged/split", "outsider")
    check_whole(stacks_of(tmp_path / "merged/split", FOREVER), 0.9, "main")
