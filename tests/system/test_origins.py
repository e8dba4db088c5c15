"""Kernel time is charged to the line that asked for it."""
from types import SimpleNamespace

import pytest

from harness.figures import assert_share, functions
from harness.names import place
from harness.schema import validate


@pytest.fixture(scope="module")
def daemon(shared_lab):
    return shared_lab.start_daemon()


@pytest.fixture(scope="module", params=["-pie", "-static"])
def scene(shared_lab, daemon, request):
    job = shared_lab.run(shared_lab.build("dispatch", request.param), 0.7)
    return SimpleNamespace(job=job, link=request.param,
                           answer=daemon.ask("origins", "--pid", job.pid))


def samples_from(answer, entry, *markers):
    """Of the rows whose chains start with exactly these lines."""
    wanted = [place("dispatch.c", marker) for marker in markers]
    return sum(row["samples"] for row in answer["rows"] if row["entry"] == entry and wanted ==
               [(frame.get("file"), frame.get("line")) for frame in row["frames"][:len(wanted)]])


def test_time_behind_a_dispatch_routine_goes_to_the_lines_that_wanted_it(scene):
    answer = scene.answer
    validate(answer, "origins")
    often = samples_from(answer, "read", "fetch", "dispatch", "often")
    seldom = samples_from(answer, "read", "fetch", "dispatch", "seldom")
    written = samples_from(answer, "write", "store", "dispatch", "save")

    assert_share(often, often + seldom + written, 4 / 7)
    assert_share(seldom, often + seldom + written, 2 / 7)
    assert_share(written, often + seldom + written, 1 / 7)
    assert often + seldom == sum(row["samples"] for row in answer["rows"]
                                 if row["entry"] == "read" and "main" in functions(row))
    assert written == samples_from(answer, "write")
    assert "read" in answer["rows"][0]["mostly"]["via"]


def test_page_faults_go_to_the_line_that_touched_the_page(scene):
    touched = samples_from(scene.answer, "page_fault", "touch")
    assert touched > samples_from(scene.answer, "page_fault") / 2
    assert samples_from(scene.answer, "munmap", "release") > 0


def test_the_rows_are_all_of_the_kernel_time_and_no_more(daemon, scene):
    assert sum(row["samples"] for row in scene.answer["rows"]) == \
        daemon.samples("--pid", scene.job.pid, "--mode", "kernel")
    assert daemon.ask("origins", "--pid", scene.job.pid, "--mode", "user")["rows"] == []


def test_through_narrows_it_to_one_kernel_function(daemon, scene):
    answer = daemon.ask("origins", "--pid", scene.job.pid, "--through", "vfs_write")
    lines = [row for row in answer["rows"] if not row["interrupt"]]
    assert [functions(row)[:4] for row in lines] == [["store", "dispatch", "save", "main"]]


def test_the_table_tells_the_two_call_sites_apart(daemon, scene):
    table = daemon.profctl("origins", "--pid", scene.job.pid).stdout
    for marker in "often", "seldom", "touch":
        assert f"dispatch.c:{place('dispatch.c', marker)[1]}" in table.split()


def test_a_table_without_rows_says_why(shared_lab, daemon):
    job = shared_lab.run(shared_lab.build("spin"), 0.1)
    done = daemon.profctl("origins", "--pid", job.pid, "--mode", "user")
    assert "none of these samples is in the kernel" in done.stdout
    assert "none of these" not in daemon.profctl("origins", "--comm", "absent").stdout


@pytest.mark.parametrize("link", ["-pie", "-static"])
def test_a_library_function_that_is_no_mere_wrapper_is_looked_past(shared_lab, daemon, link):
    job = shared_lab.start(shared_lab.build("counted", link), 0, 10 ** 7)
    daemon.wait_for_samples(20, "--pid", job.pid, "--through", "nap", "--mode", "kernel")

    row = next(row for row in daemon.ask("origins", "--pid", job.kill().pid)["rows"]
               if row["entry"] == "clock_nanosleep")
    assert (row["frames"][0].get("file"), row["frames"][0].get("line")) == place("counted.c", "nap")
    assert row["mostly"]["via"] == "usleep"


def test_interrupts_are_never_charged_to_a_line(shared_lab, daemon):
    job = shared_lab.run(shared_lab.build("chatter"), 0.4, "loopback")
    question = ["--pid", job.pid, "--through", "net_rx_action"]
    assert daemon.ask("callers", "chat", *question)["callers"]["samples"] > 0

    answer = daemon.ask("origins", *question)
    validate(answer, "origins")
    assert "softirq" in {row["entry"] for row in answer["rows"]}
    assert all(row["interrupt"] and row["frames"] == [] for row in answer["rows"])
    table = daemon.profctl("origins", *question).stdout
    assert "INTERRUPT" in table and "chatter.c" not in table
