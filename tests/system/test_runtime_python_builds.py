"""What differs among conda-forge's builds of CPython, and a real service on each."""
import collections
import json
import math
import os
import shutil
from pathlib import Path

import pytest

from harness.basics import run, wait_for
from harness.cpython import (FREE_THREADED, OLD, SPLIT, WAYS, assert_python_split,
                             assert_whole_and_spliced, chains, record_until, spell)
from harness.figures import MIN_SAMPLES, SIGMAS, functions, warning_codes
from harness.lab import FOREVER
from harness.runtimes import (PROGRAMS, conda_program, names, python, remove_maps_at_end, under,
                              with_conda)
from harness.servers import start_django
from harness.unwinding import count, settled, stacks_of
from harness.waits import from_now

pytestmark = pytest.mark.extended
__test__ = bool(shutil.which("micromamba"))

WITH_TRAMPOLINES = with_conda("python=3.12", "python=3.13", "python=3.14")


@pytest.mark.parametrize("version", with_conda(*OLD))
@pytest.mark.parametrize("is_shared", [False, True])
def test_a_stripped_old_version(lab, daemon, version, is_shared):
    home, number = python(version).parents[1], version.partition("=")[2]
    program = lab.folder / "python3"
    if is_shared:
        library = lab.folder / f"libpython{number}.so.1.0"
        run("strip", "-o", library, home / "lib" / library.name)
        run("gcc", PROGRAMS / "embedder.c", library, f"-Wl,-rpath,{lab.folder}", "-o", program)
    else:
        run("strip", "-o", program, python(version))
    assert_python_split(
        daemon, lab.start("env", f"PYTHONHOME={home}", program, SPLIT, FOREVER), version)


@pytest.mark.parametrize("version", WITH_TRAMPOLINES)
def test_the_trampolines_of_x_perf_leave_no_trace(lab, daemon, version):
    job = lab.start(python(version), "-X", "perf", WAYS, "many_calls", FOREVER)
    answer = record_until(daemon, remove_maps_at_end(lab, job), "brief")
    assert_whole_and_spliced(under(answer, "python", "many_calls"))
    assert chains(answer, "brief") == {("brief", "many_calls", "<module>")}
    assert not any(names(stack, "jit") for stack in under(answer, "python", "many_calls"))


@pytest.mark.parametrize("version", with_conda(*OLD))
def test_a_call_from_the_cold_part_of_the_loop(lab, daemon, version):
    job = lab.start(python(version), WAYS, "rare_instruction", FOREVER)
    method = spell(version, "Order.__imatmul__")
    answer = record_until(daemon, job, method)
    assert_whole_and_spliced(under(answer, "python", method))
    assert chains(answer, "spin") == {("spin", method, "rare_instruction", "<module>")}


@pytest.mark.parametrize("version", with_conda("python=3.13", "python=3.14"))
def test_a_constructor_is_one_frame(lab, daemon, version):
    answer = record_until(daemon, lab.start(python(version), WAYS, "constructed", FOREVER), "spin")
    assert chains(answer, "spin") == {
        ("spin", spell(version, "Order.__init__"), "constructed", "<module>")}


@pytest.mark.parametrize("version", with_conda(*OLD, FREE_THREADED[-1]))
def test_lines_far_apart_in_a_second_thread(lab, daemon, version):
    script = lab.folder / "far.py"
    script.write_text("def work(a=1):\n\n    [" + "a, " * 300 + "]" + "\n" * 300
                      + "    while a: sum(range(9999))\n"
                      "import threading; threading.Thread(target=work).start()\n")
    answer = record_until(daemon, lab.start(python(version), script), "work")
    assert count(stack for stack in answer["stacks"] for frame in stack["frames"]
                 if (frame["function"], frame.get("line")) == ("work", 303)
                 ) >= 0.99 * count(under(answer, "python", "work"))


@pytest.mark.parametrize("version", WITH_TRAMPOLINES)
def test_without_bpf_the_trampolines_show_the_functions(lab, version):
    daemon = lab.start_daemon("--capture", "perf")
    job = remove_maps_at_end(lab, lab.start(python(version), "-X", "perf", SPLIT, FOREVER))
    sixty = f"py::sixty:{SPLIT}"
    daemon.wait_for_samples(MIN_SAMPLES, "--pid", job.pid, "--through", sixty)
    answer = stacks_of(daemon, job)
    for stack in under(answer, "jit", sixty):
        assert stack["complete"] and names(stack, "jit")[-3:] == [
            sixty, f"py::main:{SPLIT}", f"py::<module>:{SPLIT}"]
    assert "missing_frames" not in warning_codes(answer)


@pytest.mark.parametrize("version", with_conda("python=3.12"))
def test_a_call_of_the_loop_that_has_just_begun_has_its_callers(lab, daemon, version):
    job = lab.start(python(version), WAYS, "many_calls", FOREVER)
    daemon.wait_for_samples(30 * MIN_SAMPLES, "--pid", job.pid, "--through", "builtin_sorted")
    stacks = [stack for stack in under(stacks_of(daemon, job.kill()), "user", "builtin_sorted")
              if "pymain_run_file" in functions(stack)
              and "import_find_and_load" not in functions(stack)]
    assert {tuple(names(stack, "python")) for stack in stacks} == {
        ("many_calls", "<module>"), ("brief", "many_calls", "<module>")}


def serving(daemon):
    """The selectors for the time after the service's start."""
    daemon.wait_for_samples(MIN_SAMPLES, "--through", "show_orders")

    def after_the_last_import():
        chosen = from_now()
        return not under(daemon.ask("stacks", *chosen), "python", "_find_and_load") and chosen

    return wait_for(after_the_last_import, "the last import")


@pytest.mark.parametrize("version, worker, flags", [
    *((version, "gthread", "") for version in ("debian", *OLD, *FREE_THREADED)),
    *((version, "gevent", "") for version in ("debian", "python=3.9", "python=3.14")),
    *((version, "gthread", "-X perf") for version in ("python=3.12", "python=3.14"))])
def test_django_is_whole_and_named(lab, daemon, version, worker, flags):
    job, _ = start_django(lab, version, *flags.split(), worker=worker)
    remove_maps_at_end(lab, job)
    chosen = serving(daemon)
    daemon.wait_for_samples(20 * MIN_SAMPLES, *chosen)
    answer = settled(daemon, "stacks", *chosen)
    for pid in daemon.pids():
        lab.at_end(Path(f"/tmp/perf-{pid}.map").unlink, missing_ok=True)

    good = [stack for stack in answer["stacks"] if stack["complete"] and names(stack, "python")
            and not names(stack, "jit") and "[unknown]" not in functions(stack)]
    print(f"{count(good)} of {count(answer['stacks'])} samples are whole and named")
    assert count(good) >= 0.99 * count(answer["stacks"])
    assert "missing_frames" not in warning_codes(answer)

    callers = {tuple(calls[calls.index("show_orders") + 1:]) for stack in good
               if "show_orders" in (calls := names(stack, "python"))}
    assert len(callers) == 1, callers
    assert callers.pop()[0] == spell(version, "BaseHandler._get_response")


def assert_agreement(ours, theirs, sizes):
    """By the likelihood ratio, which unlike a normal spread also holds for a few samples."""
    assert min(sizes) >= MIN_SAMPLES / 2
    for key in {*ours, *theirs}:
        share = (ours[key] + theirs[key]) / sum(sizes)
        cells = [cell for seen, size in zip((ours[key], theirs[key]), sizes)
                 for cell in ((seen, size * share), (size - seen, size * (1 - share)))]
        assert 2 * sum(seen * math.log(seen / due) for seen, due in cells if seen) <= SIGMAS**2, key


def py_spy(lab, pid, seconds, *flags):
    """Returns its samples in order, each as (function, line) from the outermost frame on.

    It samples by the wall clock, which is like CPU time only if neither has to wait for a CPU.
    With --nonblocking, the frames of a stack that changes fast are of different moments."""
    spy = conda_program("py-spy", "py-spy")
    os.setpriority(os.PRIO_PROCESS, pid, -20)
    run("nice", "-n", -20, spy, "record", "--pid", pid, "--rate", 250, "--duration", seconds,
        *flags, "--format", "speedscope", "--output", lab.folder / "spy.json")
    recorded = json.loads((lab.folder / "spy.json").read_text())
    frames = [(frame["name"], frame["line"]) for frame in recorded["shared"]["frames"]]
    [thread] = recorded["profiles"]
    return [[frames[index] for index in stack] for stack in thread["samples"]]


def as_py_spy(stacks):
    return [(stack["samples"], [(frame["function"].rpartition(".")[2], frame.get("line"))
                                for frame in stack["frames"][::-1] if frame["kind"] == "python"])
            for stack in stacks]


def count_calls(rows, root, depth):
    """Of the stacks through `root`, by their first so many calls from there, with the lines."""
    counts = collections.Counter()
    for samples, frames in rows:
        called = [name for name, _ in frames]
        if root in called and called[-1] != root:
            counts[tuple(frames[called.index(root):-1][:depth])] += samples
    return counts


@pytest.mark.parametrize("version", ["debian", *OLD])
def test_shares_agree_with_py_spy(lab, daemon, version):
    job = lab.start(python(version), SPLIT, FOREVER)
    wait_for(lambda: under(daemon.ask("stacks"), "python", "spin"), "the script to start")
    samples = py_spy(lab, job.pid, 2, "--nonblocking")
    theirs = count_calls([(1, frames) for frames in samples], "main", 3)
    ours = count_calls(as_py_spy(stacks_of(daemon, job.kill())["stacks"]), "main", 3)
    assert len(ours) >= 3
    assert_agreement(ours, theirs, [ours.total(), theirs.total()])


@pytest.mark.parametrize("version", ["python=3.9", "python=3.14"])
def test_django_agrees_with_py_spy(lab, daemon, version):
    """With gevent, which has one thread: py-spy's choice among several is not by CPU time.

    On Python 3.10, py-spy 0.4.2 often spins for ever with this program stopped."""
    start_django(lab, version, worker="gevent")
    chosen = serving(daemon)
    pid = under(daemon.ask("stacks"), "python", "show_orders")[0]["pid"]
    theirs = count_calls([(1, frames) for frames in py_spy(lab, pid, 4)], "show_orders", 4)
    ours = count_calls(as_py_spy(settled(daemon, "stacks", *chosen)["stacks"]), "show_orders", 4)
    print(*((ours[key], theirs[key]) for key, _ in ours.most_common(4)), ours.total(),
          theirs.total())
    assert len(ours) >= 3
    assert_agreement(ours, theirs, [ours.total(), theirs.total()])
