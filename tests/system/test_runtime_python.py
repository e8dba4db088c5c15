"""Python frames, among the native ones."""
import collections
import re
import shutil
from pathlib import Path

import pytest

from harness.basics import run, wait_for
from harness.cpython import (LAYOUTS, OLD, SPLIT, VERSIONS, WAYS, assert_python_split,
                             assert_whole_and_spliced, chains, record_until, spell)
from harness.figures import MIN_SAMPLES, functions, rows_by, warning
from harness.lab import FOREVER
from harness.runtimes import (DEBIAN_PYTHON, PROGRAMS, assert_split, has_run, hottest_line, names,
                              python, python_with, under, with_conda)
from harness.unwinding import assert_marked, count, describe, readelf, settled, stacks_of
from harness.waits import start_recording


def line_of(text):
    return SPLIT.read_text().splitlines().index(text) + 1


@pytest.mark.parametrize("version", VERSIONS)
def test_shares_callers_and_lines(lab, daemon, version):
    answer = assert_python_split(daemon, lab.start(python(version), SPLIT, FOREVER), version)
    for stack in under(answer, "python", "spin"):
        frames = {frame["function"]: frame for frame in stack["frames"]}
        assert frames["spin"]["object"] == "split.py" and frames["spin"]["file"] == str(SPLIT)
        assert functions(stack)[-1] == "_start"
        if "sixty" in frames:
            assert frames["sixty"]["line"] == line_of("    spin(6 * UNIT)")
            assert frames["main"]["line"] == line_of("        sixty()")
            assert has_run(functions(stack), ["spin", "sixty", "main", "<module>"])
        if "thirty" in frames:
            order = functions(stack)
            assert order.index("outer") > order.index("thirty") + 1, "sorted() is between them"


def test_a_shared_libpython(lab, daemon):
    library = run(DEBIAN_PYTHON, "-c",
                  "import sysconfig as s; print(s.get_config_var('LDVERSION'))")
    program = lab.build("runtimes/embedder", f"-lpython{library.stdout.strip()}", name="server")
    answer = assert_python_split(
        daemon, lab.start("env", "PYTHONHOME=/usr", program, SPLIT, FOREVER))
    assert any(frame["object"].startswith("libpython")
               for frame in under(answer, "python", "spin")[0]["frames"])


@pytest.mark.parametrize("flags", [["-DINLINED=0"], pytest.param(
    ["-DINLINED=1"], marks=pytest.mark.extended)], ids=["called", "inlined"])
def test_a_tail_calling_build(lab, daemon, flags):
    program = lab.folder / "python3.14"
    run("gcc", "-O2", "-s", "-rdynamic", *flags, PROGRAMS / "tail_calls.c", "-o", program)
    stacks = under(record_until(daemon, lab.start(program), "spin"), "python", "spin")
    leaves = collections.Counter()
    for stack in stacks:
        frames = [frame for frame in stack["frames"] if frame["kind"] != "kernel"]
        depth = [frame["function"] for frame in frames].index("spin")
        assert stack["complete"] and frames[depth]["line"] == 7, describe(stack)
        leaves[tuple(frame["function"] for frame in frames[:depth])] += stack["samples"]
    assert set(leaves) == {(), ("PyNumber_Multiply",)}


@pytest.mark.parametrize("version", LAYOUTS)
def test_a_subinterpreter_stands_on_its_host(lab, daemon, version):
    job = lab.start(python(version), WAYS, "subinterpreter", FOREVER)
    answer = record_until(daemon, job, "tenant")
    assert_whole_and_spliced(under(answer, "python", "tenant"))
    assert chains(answer, "tenant") == {(
        "tenant", "<module>", spell(version, "subinterpreter.<locals>.host"), "subinterpreter",
        "<module>")}


@pytest.mark.parametrize("version", [pytest.param("debian", marks=pytest.mark.extended),
                                     *with_conda("python=3.10", "python=3.12", "python=3.14")])
def test_a_subinterpreter_is_in_the_thread_that_runs_it(lab, version):
    daemon = start_recording(lab, "bpf")
    job = lab.start(python(version), WAYS, "borrowed_subinterpreter", FOREVER)

    def ask():
        answer = daemon.ask("stacks", "--kind", "wall", "--pid", job.pid)
        return count(under(answer, "python", "tenant")) >= 20 and answer

    assert {chain[:3] for chain in chains(wait_for(ask, "the tenant's frames"), "tenant")} == {
        ("tenant", "<module>", spell(version, "subinterpreter.<locals>.host"))}


@pytest.mark.parametrize("version", ["debian", *with_conda(*OLD, "python=3.14")])
def test_a_greenlet_is_whole_and_has_no_callers_of_another(lab, daemon, version):
    program = DEBIAN_PYTHON if version == "debian" else python_with(version, "greenlet")
    job = lab.start(program, WAYS, "greenlets", FOREVER)
    task = spell(version, "greenlets.<locals>.task")
    answer = record_until(daemon, job, task)
    assert_whole_and_spliced(under(answer, "python", "spin"))
    assert chains(answer, "spin") == {("spin", task), ("spin", "greenlets", "<module>")}
    for stack in under(answer, "python", "spin"):
        objects = [frame["object"] for frame in stack["frames"]]
        if task in functions(stack):
            assert [name for name in objects if name.startswith("_greenlet.")] == objects[-1:]
        else:
            assert functions(stack)[-1] == "_start"


@pytest.mark.extended
def test_a_virtualenv(lab, daemon):
    run(DEBIAN_PYTHON, "-m", "venv", "--copies", "--without-pip", lab.folder / "venv")
    assert_python_split(daemon, lab.start(lab.folder / "venv/bin/python", SPLIT, FOREVER))


def test_a_container(lab, daemon):
    script = f"mount -t tmpfs none /mnt && cp {DEBIAN_PYTHON} /mnt && exec /mnt/python3 \"$@\""
    assert_python_split(daemon, lab.start("unshare", "--mount", "--pid", "--fork", "--mount-proc",
                                          "sh", "-c", script, "sh", SPLIT, FOREVER))


def test_an_interpreter_that_was_already_running(lab):
    job = lab.start(DEBIAN_PYTHON, SPLIT, FOREVER)
    assert_python_split(lab.start_daemon(), job)


@pytest.mark.extended
def test_short_scripts_at_the_default_rate(lab):
    daemon = lab.start_daemon("--frequency", 19)
    for _ in range(6):
        lab.run(DEBIAN_PYTHON, SPLIT, 0.5)
    answer = settled(daemon, "stacks")
    # Without being woken, the recorder would come too late for nearly all.
    assert count(under(answer, "python", "spin")) >= 0.5 * answer["samples"] > 10


@pytest.mark.parametrize("version", LAYOUTS)
def test_each_thread_has_its_own_frames(lab, daemon, version):
    left, right = (spell(version, f"threads.<locals>.{name}") for name in ("left", "right"))
    answer = record_until(daemon, lab.start(python(version), WAYS, "threads", FOREVER), left, right)
    compressing = [stack for stack in under(answer, "python", spell(version, "Thread.run"))
                   if "deflate" in functions(stack)]
    assert count(compressing) >= MIN_SAMPLES
    assert [functions(stack) for stack in compressing if names(stack, "python")[0] != right] == []
    assert all(left in names(stack, "python") for stack in under(answer, "python", "spin"))


def test_a_forked_child(lab, daemon):
    job = lab.start(DEBIAN_PYTHON, WAYS, "forked", FOREVER)
    answer = record_until(daemon, job, "forked.<locals>.in_child")
    assert job.pid not in {stack["pid"]
                           for stack in under(answer, "python", "forked.<locals>.in_child")}


@pytest.mark.parametrize("version", LAYOUTS)
def test_generators_coroutines_and_wide_names(lab, daemon, version):
    answer = record_until(daemon, lab.start(python(version), WAYS, "suspended", FOREVER), "spin")
    for stack in under(answer, "python", "spin"):
        assert names(stack, "python")[:3] == [
            "spin", *(spell(version, f"suspended.<locals>.{name}") for name in ("größe", "注文"))]


@pytest.mark.extended
def test_a_name_is_not_demangled(lab, daemon):
    answer = record_until(daemon, lab.start(DEBIAN_PYTHON, WAYS, "like_a_symbol", FOREVER), "spin")
    callers = {names(stack, "python")[1] for stack in under(answer, "python", "spin")}
    assert callers == {"Water.cold"}


@pytest.mark.extended
def test_deep_recursion(lab, daemon):
    answer = record_until(daemon, lab.start(DEBIAN_PYTHON, WAYS, "deep", FOREVER), "spin")
    for stack in under(answer, "python", "spin"):
        assert stack["complete"] and names(stack, "python") == ["spin", *["deep"] * 601, "<module>"]


def test_recursion_past_the_limit_is_marked(lab, daemon):
    answer = record_until(daemon, lab.start(DEBIAN_PYTHON, WAYS, "bottomless", FOREVER), "spin")
    for stack in under(answer, "python", "spin"):
        assert_marked(stack, "too_deep")


@pytest.mark.parametrize("version", LAYOUTS)
def test_a_thread_blocked_on_a_lock(lab, version):
    daemon = start_recording(lab, "bpf")
    job = lab.start(python(version), WAYS, "locked", FOREVER)
    waiter = spell(version, "locked.<locals>.checkout")
    stacks = wait_for(lambda: [
        stack for stack in under(daemon.ask("stacks", "--kind", "wall", "--pid", job.pid),
                                 "python", waiter)
        if stack["samples"] >= 20], "the waiting thread's frames")
    assert names(stacks[0], "python") == [waiter, *(
        spell(version, f"Thread.{name}") for name in ("run", "_bootstrap_inner", "_bootstrap"))]
    assert re.search(rf"lock .*{waiter}", daemon.profctl("waits", "--pid", job.pid).stdout)


@pytest.mark.parametrize("version", LAYOUTS)
def test_freed_code_never_gets_the_name_of_its_successor(lab, daemon, version):
    job = lab.start(python(version), WAYS, "freed", FOREVER)
    named = set()
    wait_for(lambda: len({name for stack in daemon.ask("stacks", "--pid", job.pid)["stacks"]
                          for name in functions(stack) if name.startswith("made_")}) >= 10, "names")
    for stack in under(stacks_of(daemon, job.kill()), "python", "spin"):
        _, made, caller, *_ = names(stack, "python")
        if made != "[unknown]":
            assert caller == ("odd_caller" if int(made[len("made_"):]) % 2 else "even_caller")
            named.add(made)
    assert len(named) >= 10


def test_processes_that_exit_at_once_get_no_wrong_names(lab, daemon):
    script = "import time\ndef only_{0}():\n    while time.thread_time() < 0.04: pass\nonly_{0}()"
    jobs = [lab.run(DEBIAN_PYTHON, "-Sc", script.format(number)) for number in range(25)]
    seen = {(stack["pid"], name) for stack in settled(daemon, "stacks")["stacks"]
            for name in functions(stack) if name.startswith("only_")}
    assert seen and seen <= {(job.pid, f"only_{number}") for number, job in enumerate(jobs)}


def test_lines_follow_an_edit_at_the_top_of_a_long_function(lab, daemon):
    script = lab.folder / "edited.py"
    body = "    a = 1\n" * 100 + "    while a: a = 1\nwork()\n"
    for blanks in 0, 1:
        script.write_text("def work():\n" + "\n" * blanks + body)
        job = lab.start(DEBIAN_PYTHON, "-S", script)
        stacks = wait_for(lambda: under(daemon.ask("stacks", "--pid", job.pid), "python", "work"),
                          "samples in work")
        job.kill()
        assert 102 + blanks in {frame.get("line") for stack in stacks for frame in stack["frames"]
                                if frame["function"] == "work"}


def test_names_outlive_the_daemon(lab, daemon):
    record_until(daemon, lab.start(DEBIAN_PYTHON, SPLIT, FOREVER), "spin")
    daemon.stop()
    reader = lab.start_daemon("--serve-only")
    assert_split(reader.ask("stacks"), "python", ten="Shop.ten")
    assert "value * 31" in hottest_line(reader, "spin", SPLIT)


def test_an_unknown_version_keeps_its_native_frames(lab, daemon):
    program = Path(shutil.copy(DEBIAN_PYTHON, lab.folder / "python3.99"))
    address = int(re.search(r": (\w+) .* Py_Version$", readelf(program, "--dyn-syms"), re.M)[1], 16)
    segments = [[int(field, 16) for field in fields] for fields in re.findall(
        r"LOAD +(\w+) (\w+) \w+ (\w+)", readelf(program, "--segments"))]
    with program.open("r+b") as file:
        file.seek(next(offset + address - start + 2 for offset, start, size in segments
                       if start <= address < start + size))
        file.write(bytes([99]))
    # Under the same build id it would share what is known of the real one, which the gate runs.
    build_id = bytes.fromhex(re.search(r"Build ID: (\w+)", readelf(program, "--notes"))[1])
    program.write_bytes(program.read_bytes().replace(build_id, build_id[::-1]))

    answer = stacks_of(daemon, lab.run("env", "PYTHONHOME=/usr", program, SPLIT, 0.4))
    assert not any(names(stack, "python") for stack in answer["stacks"])
    assert count(under(answer, "user", "_PyEval_EvalFrameDefault")) >= MIN_SAMPLES
    assert re.match(r"the Python frames of pid \d+ \(python3.99\) .* CPython 3.9 to 3.14",
                    warning(answer, "missing_frames"))
    row = rows_by(settled(daemon, "symbols"), "path")[str(program)]
    assert any("CPython 3.99" in remedy for remedy in row["remedies"]), row["remedies"]
