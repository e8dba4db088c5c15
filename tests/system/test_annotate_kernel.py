"""Kernel functions, from a file that has the running kernel's build id, and without one."""
import re
import shutil
import struct
from collections import Counter
from pathlib import Path
from types import SimpleNamespace

import pytest

from harness.annotation import (OFFLINE, addresses, annotate, assert_code_agrees,
                                assert_lines_agree, build_annotated, disassemble, symbol_named)
from harness.basics import PROFCTL, as_user, parse_json, require, run
from harness.figures import warning_codes

ALICE = 61001


def kernel_build_id():
    notes = Path("/sys/kernel/notes").read_bytes()
    found = re.search(rb"(?s)\x04\0\0\0(.{4})\x03\0\0\0GNU\0(.*)", notes)
    require(found, "the kernel has no build id")
    return found[2][:struct.unpack("I", found[1])[0]].hex()


@pytest.fixture(scope="module")
def scene(shared_lab):
    """A kernel function with one symbol, as it is annotated before there is any file for it."""
    lab, debug_dir = shared_lab, shared_lab.folder / "debug"
    debug_dir.mkdir()
    daemon = lab.start_daemon("--debug-dir", debug_dir)
    job = lab.run(*as_user(ALICE), build_annotated(lab.folder / "app"), 0.4, "asking")
    symbols = [line.split()[2] for line in Path("/proc/kallsyms").read_text().splitlines()]
    plain = set(symbols)
    counts = Counter(symbol.split(".")[0] for symbol in symbols)
    top = next(row for row in daemon.ask("top", "--pid", job.pid)["rows"]
               if row["object"] == "[kernel]" and row["function"] in plain and
               counts[row["function"]] == 1)
    question = [top["function"], "--object", "[kernel]", "--pid", job.pid]
    return SimpleNamespace(lab=lab, daemon=daemon, top=top, question=question,
                           vmlinux=debug_dir / "vmlinux", bare=annotate(daemon, *question))


def link_vmlinux(scene, *options, identity=None):
    part = scene.lab.build("impostor", "-c", "-fno-pie", f'-DSYMBOL="{scene.top["function"]}"',
                           f"-DSIZE={max(addresses(scene.bare)) + 1}")
    run("ld", *options, f"--build-id=0x{identity or kernel_build_id()}", part, "-o", scene.vmlinux)
    return symbol_named(scene.vmlinux, scene.top["function"])


def assert_samples_keep_their_offsets(scene, reply, start):
    offsets = [address - start for address in addresses(reply)]
    for row, offset, end in zip(reply["instructions"], offsets, [*offsets[1:], 1 << 32]):
        assert row["samples"] == sum(bare["samples"] for bare in scene.bare["instructions"]
                                     if offset <= int(bare["address"], 16) < end)


def test_without_a_file_samples_go_by_offset(scene):
    reply = scene.bare

    assert reply["function"]["self_samples"] == scene.top["self_samples"] > 0
    assert reply["function"]["build_id"] == kernel_build_id()
    assert {row["text"] for row in reply["instructions"]} == {""}
    assert addresses(reply) == sorted(set(addresses(reply))) and max(addresses(reply)) < 1 << 16
    [warning] = [each for each in reply["warnings"] if each["code"] == "no_code"]
    assert f"linux-image-{run('uname', '-r').stdout.strip()}-dbg" in warning["message"]


def test_the_file_of_another_build_is_not_used(scene):
    link_vmlinux(scene, "-r", identity="ab" * 20)

    reply = annotate(scene.daemon, *scene.question)

    assert reply["instructions"] == scene.bare["instructions"]


EXECUTABLE = ["-Ttext=0xffffffff81000000", "-e0", "--unresolved-symbols=ignore-all",
              "--defsym=clock_gettime=0xffffffff81000000"]


def test_from_an_executable(scene):
    symbol = link_vmlinux(scene, *EXECUTABLE)

    reply = annotate(scene.daemon, *scene.question)

    assert_code_agrees(reply, disassemble(scene.vmlinux, symbol))
    assert_lines_agree(reply, "addr2line", "-e", scene.vmlinux)
    assert_samples_keep_their_offsets(scene, reply, symbol.address)
    assert reply["function"]["debug_file"] == str(scene.vmlinux)
    assert {"in_another_section", "in_the_same_section"} <= \
        {row.get("target_name") for row in reply["instructions"]}


def test_from_a_relocatable_file(scene):
    symbol = link_vmlinux(scene, "-r")
    assert symbol.address > 0

    reply = annotate(scene.daemon, *scene.question)

    listing = run("objdump", "--no-show-raw-insn", f"--disassemble={symbol.name}", scene.vmlinux,
                  env=OFFLINE).stdout
    assert addresses(reply) == [int(each, 16) for each in re.findall(r"\n *(\w+):\t", listing)]
    assert_lines_agree(reply, "addr2line", "-j", ".text.apart", "-e", scene.vmlinux)
    assert max(len(row["inlined"]) for row in reply["instructions"]) == 5
    assert_samples_keep_their_offsets(scene, reply, symbol.address)
    assert {(row["target_name"], row.get("target")) for row in reply["instructions"]
            if row["text"].startswith("call")} == \
        {("in_another_section", None), ("in_the_same_section", "0x0"), ("clock_gettime", None)}


def test_its_code_needs_an_administrator(scene):
    link_vmlinux(scene, "-r")
    assert "no_code" not in warning_codes(annotate(scene.daemon, *scene.question))

    reply = parse_json(run(*as_user(ALICE), shutil.copy(PROFCTL, scene.lab.folder), "annotate",
                           *scene.question, "--json", "--socket", scene.daemon.socket).stdout)

    assert {(row["text"], row["line"]) for row in reply["instructions"]} == {("", 0)}
    assert any("only root and" in each["message"] for each in reply["warnings"])
