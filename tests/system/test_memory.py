"""`memory`, and where a growing process first touched its memory."""
import math
import os
import re
import shutil
import signal
import time
from pathlib import Path
from types import SimpleNamespace

import pytest

from harness.basics import require_root, wait_for
from harness.cgroups import own_paths
from harness.figures import rows_by, warning_codes
from harness.lab import Lab
from harness.moments import next_edge, window
from harness.schema import validate
from harness.terminal import on_terminal

MIB = 2**20
GROWTH_MIB = 320
GROWN_BYTES = 0.99 * GROWTH_MIB * MIB  # a smaller change is not stored at once
LIMIT_BYTES = 1024 * MIB


def resident_bytes(pid, key="VmRSS"):
    return 1024 * int(re.search(rf"{key}:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())[1])


def spike_between_readings(daemon, pid):
    """A busy machine takes so long over a spike that it would be growth."""
    wait_for(lambda: "State:\tT" in Path(f"/proc/{pid}/status").read_text(), "the spike to be due")
    daemon.process.send_signal(signal.SIGSTOP)
    os.kill(pid, signal.SIGCONT)
    wait_for(lambda: resident_bytes(pid, "VmHWM") > 90 * MIB and resident_bytes(pid) < 8 * MIB,
             "the spike to pass")
    daemon.process.send_signal(signal.SIGCONT)


def memory(daemon, *arguments):
    answer = daemon.ask("memory", *arguments)
    validate(answer, "memory")
    return answer


@pytest.fixture(scope="module")
def scene(shared_lab):
    require_root()
    lab, grower = shared_lab, shared_lab.build("grower")
    cgroup = lab.make_cgroup_with("memory")
    cgroup.limit_memory(LIMIT_BYTES)
    daemon = lab.start_daemon("--wait-frequency", 10)
    start = next_edge()
    pids = {mode: lab.start(*wrapper, grower, mode, size, seconds).pid
            for mode, size, seconds, wrapper in [
                ("leak", GROWTH_MIB, 8, cgroup.child("inner").enter()), ("huge", GROWTH_MIB, 8, []),
                ("churn", 2000, 6, []), ("spike", 96, 2, [])]}

    def is_recorded(mode, key, size_bytes):
        return any(row[key] > size_bytes for row in memory(daemon, "--pid", pids[mode])["rows"])

    for mode in "leak", "huge":
        wait_for(lambda: is_recorded(mode, "rss_end_bytes", GROWN_BYTES), "the growth")
    spike_between_readings(daemon, pids["spike"])
    wait_for(lambda: is_recorded("spike", "rss_peak_bytes", 90 * MIB), "the spike")
    return SimpleNamespace(daemon=daemon, lab=lab, cgroup=cgroup, start=start, end=next_edge(),
                           **pids)


def test_who_grew_comes_first_with_the_kernels_figures(scene):
    rows = memory(scene.daemon)["rows"]
    assert {row["pid"] for row in rows[:2]} == {scene.leak, scene.huge}
    row = rows_by({"rows": rows}, "pid")[scene.leak]
    assert row["comm"] == "grower" and not row["ended"] and row["swap_bytes"] == 0
    assert row["rss_start_bytes"] < row["rss_end_bytes"] / 2
    for key in "rss_end_bytes", "rss_peak_bytes", "anonymous_bytes":
        assert row[key] == pytest.approx(resident_bytes(scene.leak), rel=0.02)


def test_a_spike_between_two_readings_is_the_peak(scene):
    row, = memory(scene.daemon, "--pid", scene.spike)["rows"]
    assert row["rss_peak_bytes"] == pytest.approx(96 * MIB, rel=0.05)
    wait_for(lambda: memory(scene.daemon, "--pid", scene.spike)["rows"][0]["rss_end_bytes"]
             < 8 * MIB, "the fall")


def test_the_limit_is_that_of_the_cgroup_above(scene):
    def grown():
        answer = memory(scene.daemon, "--pid", scene.leak)
        return answer["cgroups"][0]["anonymous_bytes"] > 0.8 * GROWTH_MIB * MIB and answer

    answer = wait_for(grown, "the cgroup's memory")
    cgroup, = answer["cgroups"]
    assert cgroup["cgroup"] == scene.cgroup.path
    assert cgroup["limit_bytes"] == answer["rows"][0]["limit_bytes"] == LIMIT_BYTES


def test_the_memory_cgroup_is_the_label_where_no_other_tells(scene):
    paths = own_paths(scene.leak)
    label = next(paths[name] for name in ("", "name=systemd", "cpu", "cpuacct", "memory")
                 if paths.get(name, "/") != "/")
    assert scene.leak in scene.daemon.pids("--cgroup", label)


def test_a_window_in_which_nothing_changed_has_the_figures_from_before(scene):
    since = next_edge() + 1
    wait_for(lambda: time.time() > since + 1, "the window to pass")
    row, = memory(scene.daemon, *window(since, since + 1), "--pid", scene.leak)["rows"]
    assert row["rss_start_bytes"] == row["rss_peak_bytes"] == row["rss_end_bytes"] > GROWN_BYTES


def test_the_first_second_of_a_minute_has_them_too(lab):
    """A question just before the minute brings a round of readings, so the next is not yet due."""
    clock, minute = lab.build("moved_clock", "-shared", "-fPIC"), math.ceil(time.time()) + 4
    daemon = lab.start_daemon("--wait-frequency", 10, wrapper=[
        "env", f"LD_PRELOAD={clock}", f"SECONDS_AGO={minute % 60}"])
    pid, since = lab.start("sleep", 600).pid, minute - minute % 60
    wait_for(lambda: memory(daemon, "--pid", pid)["rows"], "its first reading")
    if time.time() > minute:
        minute, since = minute + 60, since + 60
    while time.time() < minute - 0.05:
        memory(daemon)
    time.sleep(2)

    assert memory(daemon, *window(since, since + 1), "--pid", pid)["rows"]


@pytest.mark.extended
def test_a_process_is_listed_under_its_new_name_though_its_size_is_the_same(lab):
    before, after = (shutil.copy("/bin/sh", lab.folder / name) for name in ("before", "after"))
    clock, fifo = lab.build("moved_clock", "-shared", "-fPIC"), lab.folder / "go"
    os.mkfifo(fifo)
    began = time.time()
    daemon = lab.start_daemon("--wait-frequency", 20, wrapper=[
        "env", f"LD_PRELOAD={clock}", f"SECONDS_AGO={int(began) % 60}"])
    lab.start(before, "-c", 'read line < "$0"; exec "$1" -c "read line < $0"', fifo, after)
    wait_for(lambda: memory(daemon, "--comm", "before")["rows"], "its first row")
    fifo.write_text("\n")
    wait_for(lambda: memory(daemon, "--comm", "after")["rows"], "its next row")
    assert time.time() < began + 58, "the daemon's next minute brings a row in any case"


def test_the_timeline_draws_it(scene):
    asked = [*window(scene.start, scene.end), "--pid", scene.leak, "--by", "comm"]
    answer = scene.daemon.ask("timeline", *asked)
    validate(answer, "timeline")
    sizes = [point["rss_bytes"] for point in answer["points"] if "rss_bytes" in point]
    assert sizes == sorted(sizes) and len(set(sizes)) >= 4 and sizes[-1] > GROWN_BYTES
    assert answer["points"][-1]["groups"][0]["rss_bytes"] == sizes[-1]
    peak, scale = re.search(r"Resident memory: .* peak (\S+) MiB\n *(\S+)M\|",
                            scene.daemon.profctl("timeline", *asked).stdout).groups()
    assert float(scale) == pytest.approx(float(peak), abs=0.6)


@pytest.mark.parametrize("mode", ["leak", "huge"])
def test_first_touches_are_weighed_in_bytes(scene, mode):
    answer = scene.daemon.ask("top", "--kind", "memory", "--pid", getattr(scene, mode))
    assert 0.2 * GROWTH_MIB * MIB < answer["events"] < GROWTH_MIB * MIB
    share = rows_by(answer, "function")["keep_orders"]["total_events"] / answer["events"]
    # Steps of random length make a sample count for three quarters of an even one.
    assert answer["samples"] >= 20
    assert abs(share - 0.75) <= 4.5 * math.sqrt(0.75 * 0.25 / (0.75 * answer["samples"]))


def test_the_text_says_first_touched(scene):
    text = scene.daemon.profctl("top", "--kind", "memory", "--pid", scene.leak).stdout
    assert re.search(r"MiB first touched", text) and "leak" not in text
    assert max(map(len, on_terminal(scene.daemon, "memory", "--pid", scene.leak))) <= 80


@pytest.mark.parametrize("mode", ["churn", "spike"])
def test_a_process_that_does_not_keep_growing_is_not_sampled(scene, mode):
    answer = scene.daemon.ask("top", "--kind", "memory", "--pid", getattr(scene, mode))
    assert answer["samples"] == 0 and "no_samples" in warning_codes(answer)


def test_an_export_has_the_same_rows(scene):
    asked = [*window(scene.start, scene.end), "--pid", scene.leak]
    with Lab(scene.lab) as lab:
        scene.daemon.profctl("export", *asked, "--output", lab.folder / "copy.db")
        copy = lab.start_daemon("--serve-only", "--database", lab.folder / "copy.db")
        assert memory(copy, *asked)["rows"] == memory(scene.daemon, *asked)["rows"] != []


@pytest.mark.parametrize("command", ["memory", "events"])
@pytest.mark.parametrize("option", ["--through=main", "--kind=wall", "--thread=main", "--fleet"])
def test_a_selector_of_stacks_is_refused(scene, command, option):
    assert "leave out" in scene.daemon.profctl(command, option, status=2).stderr
