"""Code that is made at run time: Node, Java, and the two kinds of file that name it."""
import os
import shutil
import time
from pathlib import Path

import pytest

from harness.basics import run, wait_for
from harness.figures import MIN_SAMPLES, functions, rows_by, warning, warning_codes
from harness.lab import FOREVER
from harness.runtimes import (PROGRAMS, assert_split, java_command, names,
                              node_command, remove_maps_at_end, under)
from harness.unwinding import ENOUGH, assert_marked, count, settled, stacks_of

SPLIT_JS = PROGRAMS / "split.js"
PHASE_SECONDS = 2 * ENOUGH
ENTRY = "10000000 40 "


def start(lab, *command):
    return remove_maps_at_end(lab, lab.start(*command))


def wait_for_made_code(daemon, job, function, samples=3 * MIN_SAMPLES):
    wait_for(lambda: count(under(daemon.ask("stacks", "--pid", job.pid), "jit", function))
             >= samples, f"samples in {function}")


def remedies(daemon, path):
    return " ".join(rows_by(settled(daemon, "symbols"), "path")[path]["remedies"])


def in_java(name):
    return "Split." + {"spin": "spin(int)", "main": "main(java.lang.String[])"}.get(name,
                                                                                    f"{name}()")


def test_node(lab, daemon):
    job = start(lab, *node_command(lab), SPLIT_JS, FOREVER)
    wait_for_made_code(daemon, job, "spin")
    answer = stacks_of(daemon, job.kill())
    # While V8 swaps a running function's code for better, that function is briefly there twice.
    stacks = [stack for stack in under(answer, "jit", "spin") if functions(stack, "jit").count(
        "spin") == 1 and not functions(stack, "user")[0].startswith(("v8::", "Builtins_CEntry"))]
    assert_split({"stacks": stacks}, "jit")
    for stack in stacks:
        frame = next(frame for frame in stack["frames"] if frame["function"] == "spin")
        assert frame["file"] == str(SPLIT_JS)
        assert SPLIT_JS.read_text().splitlines()[frame["line"] - 1].startswith("function spin")
        assert functions(stack)[-1] == "_start"
    assert "runtime_flag" not in warning_codes(daemon.ask("top", "--through", "spin"))


@pytest.mark.parametrize("strips", [False, True], ids=["as installed", "stripped"])
def test_a_builtin_without_a_frame_keeps_its_caller(lab, daemon, strips):
    """Interpreted, `spin` spends all of its time in such built-ins."""
    node, *flags = node_command(lab)
    libraries = Path(shutil.which(node)).resolve().parents[1] / "lib"
    if "--maglev " in run(node, "--v8-options").stdout:
        flags.append("--no-maglev")
    if strips:
        run("strip", "-o", lab.folder / node, shutil.which(node))
        node = lab.folder / node
    job = start(lab, "env", f"LD_LIBRARY_PATH={libraries}", node, *flags, "--no-opt",
                "--no-sparkplug", SPLIT_JS, FOREVER)
    wait_for_made_code(daemon, job, "sixty")
    stacks = under(stacks_of(daemon, job.kill()), "jit", "sixty")
    assert count(stack for stack in stacks if names(stack, "jit")[0] == "spin") >= \
        0.9 * count(stacks)


def test_node_without_its_flag(lab, daemon):
    wait_for_made_code(daemon, start(lab, "node", SPLIT_JS, FOREVER), "[unknown]")
    assert "--perf-basic-prof" in warning(daemon.ask("top"), "runtime_flag")
    assert "--perf-basic-prof" in remedies(daemon, "[v8]")


def test_java_with_a_map_written_afterwards(lab, daemon):
    job = start(lab, *java_command(lab, "-XX:+PreserveFramePointer"), FOREVER)
    wait_for_made_code(daemon, job, "[unknown]", 5 * MIN_SAMPLES)
    hint = warning(daemon.ask("top"), "runtime_flag")
    assert "jcmd PID Compiler.perfmap" in hint and "PreserveFramePointer" not in hint

    before = time.time()
    wait_for(lambda: time.time() > int(before) + 1, "the bucket to end")
    run("jcmd", job.pid, "Compiler.perfmap")
    wait_for(lambda: count(under(daemon.ask("stacks", "--until", f"@{int(before) + 1}"), "jit",
                                 in_java("spin"))) >= MIN_SAMPLES, "names for the old samples")
    answer = stacks_of(daemon, job.kill())
    assert_split(answer, "jit", in_java)
    assert all("JavaMain" in functions(stack) for stack in under(answer, "jit", in_java("spin")))
    assert [row["path"] for row in daemon.ask("symbols")["rows"]].count("[jvm]") == 1


def test_java_with_a_map_written_at_exit(lab, daemon):
    start(lab, *java_command(lab, "-XX:+PreserveFramePointer", "-XX:+UnlockDiagnosticVMOptions",
                             "-XX:+DumpPerfMapAtExit"), 2).wait()
    assert_split(settled(daemon, "stacks"), "jit", in_java)


def test_java_without_frame_pointers_has_no_false_callers(lab, daemon):
    job = start(lab, *java_command(lab), FOREVER)
    wait_for_made_code(daemon, job, "[unknown]")
    assert "-XX:+PreserveFramePointer" in warning(daemon.ask("top"), "runtime_flag")
    assert "-XX:+PreserveFramePointer" in remedies(daemon, "[jvm]")
    for stack in under(daemon.ask("stacks"), "jit", "[unknown]"):
        assert_marked(stack, "no_frame_pointer", "anonymous_code")
        assert names(stack, "jit") == ["[unknown]"]


def start_maker(lab, how, *wrapper, seconds=PHASE_SECONDS):
    return start(lab, *wrapper, lab.build("runtimes/maker_x86_64", name="maker"), seconds, how)


def names_by_caller(daemon, job):
    """Once the maker has run both functions."""
    wait_for(lambda: under(daemon.ask("stacks", "--kind", "wall", "--pid", job.pid, "--children"),
                           "user", "pause"), "the maker to finish")
    answer, found = stacks_of(daemon, job), {}
    for caller in "via_first", "via_second":
        stacks = [stack for stack in under(answer, "user", "called_by_made_code")
                  if caller in functions(stack)]
        assert count(stacks) >= MIN_SAMPLES and all(stack["complete"] for stack in stacks)
        found[caller] = {name for stack in stacks for name in names(stack, "jit")}
    return found


def test_a_jitdump_names_code_by_its_time(lab, daemon):
    found = names_by_caller(daemon, start_maker(lab, "dump"))
    # Samples that were still in the ring when their code was replaced go without a name.
    assert found["via_first"] - {"[unknown]"} == {"first"}
    assert found["via_second"] == {"second"}


def assert_named_by_map(found):
    """A map has no times, so samples from around the change go without a name."""
    assert found["via_first"] - {"[unknown]"} == {"first"}
    assert found["via_second"] - {"[unknown]"} == {"second"}


def test_later_entries_of_a_map_win_only_for_later_samples(lab, daemon):
    assert_named_by_map(names_by_caller(daemon, start_maker(lab, "map")))


def test_a_map_in_a_container(lab, daemon):
    script = 'cd "${0%/*}" && mount -t tmpfs none /tmp && exec ./maker "$@"'
    job = start_maker(lab, "map", "unshare", "--mount", "--pid", "--fork", "sh", "-c", script)
    assert_named_by_map(names_by_caller(daemon, job))


def test_a_late_map_does_not_name_code_that_has_been_replaced(lab, daemon):
    assert names_by_caller(daemon, start_maker(lab, "late"))["via_first"] == {"[unknown]"}


def test_code_without_a_frame_pointer_is_cut(lab, daemon):
    job = start_maker(lab, "frameless", seconds=FOREVER)
    wait_for_made_code(daemon, job, "[unknown]", MIN_SAMPLES)
    for stack in under(stacks_of(daemon, job), "jit", "[unknown]"):
        assert_marked(stack, "anonymous_code")
        assert "main" not in functions(stack)


def plant_good(path, folder):
    path.write_text(f"no entry\n\n{ENTRY}planted\r\n20000000 40 unfinished")


def plant_foreign(path, folder):
    path.touch()
    os.chown(path, 54321, 54321)
    plant_good(path, folder)


def plant_stale(path, folder):
    plant_good(folder / "old", folder)
    os.utime(folder / "old", (1e9, 1e9))
    (folder / "old").rename(path)


def plant_fifo(path, folder):
    os.mkfifo(path)


def plant_huge(path, folder):
    plant_good(folder / "huge", folder)
    os.truncate(folder / "huge", 1 << 40)
    (folder / "huge").rename(path)


@pytest.mark.parametrize("plant", [plant_good, plant_foreign, plant_stale, plant_fifo, plant_huge])
def test_only_a_sound_map_of_the_users_own_counts(lab, daemon, plant):
    job = start_maker(lab, "never", seconds=FOREVER)
    wait_for_made_code(daemon, job, "[unknown]", 1)
    plant(Path(f"/tmp/perf-{job.pid}.map"), lab.folder)
    daemon.wait_for_samples(daemon.samples() + MIN_SAMPLES)
    found = {name for stack in stacks_of(daemon, job)["stacks"] for name in names(stack, "jit")}
    assert found == {"planted" if plant is plant_good else "[unknown]"}


def test_names_in_a_map_stay_text(lab, daemon):
    job = start_maker(lab, "never", seconds=FOREVER)
    Path(f"/tmp/perf-{job.pid}.map").write_bytes(ENTRY.encode() + b"odd\x1b[31m%n\xff;name\n")
    shown = wait_for(lambda: "odd" in (text := daemon.profctl("stacks").stdout) and text,
                     "its name")
    assert "\x1b" not in shown and "%n" in shown
