"""The ways to name a function for annotation, in other languages and in stripped files."""
import os
import shlex

import pytest

from harness.annotation import (addresses, annotate, assert_code_agrees, candidates, disassemble,
                                line_at, shown, symbol_named)
from harness.basics import run
from harness.binaries import build_cxx, build_rust, function_symbols, install
from harness.figures import warning_codes

SECONDS = 0.1


@pytest.fixture(scope="module")
def daemon(shared_lab):
    return shared_lab.start_daemon()


@pytest.fixture(scope="module")
def mangled(shared_lab, daemon):
    program = build_cxx("mangled", shared_lab.folder)
    return program, ("--pid", shared_lab.run(program, SECONDS).pid)


@pytest.mark.parametrize("name, symbol", [
    ("shop::Shelf<char, 3>::operator()(long) const", "_ZNK4shop5ShelfIcLi3EEclEl"),
    ("shop::Shelf<char, 3>::operator()", "_ZNK4shop5ShelfIcLi3EEclEl"),
    ("_ZNK4shop5ShelfIcLi3EEclEl", "_ZNK4shop5ShelfIcLi3EEclEl"),
    ("promoted", "_Z8promotedl.llvm.123456789"),
    ("_Z8promotedl.llvm.123456789", "_Z8promotedl.llvm.123456789"),
    ("_Z6partedl.cold", "_Z6partedl.cold"),
    ("parted(long).cold", "_Z6partedl.cold"),
    ("_Z999garbled", "_Z999garbled"),
])
def test_cxx_names(daemon, mangled, name, symbol):
    program, selectors = mangled

    assert_code_agrees(annotate(daemon, name, *selectors),
                       disassemble(program, symbol_named(program, symbol)))


def test_an_inlined_method(daemon, mangled):
    reply = annotate(daemon, "shop::Shelf<char, 3>::dust", *mangled[1])

    [copy] = line_at(reply["lines"], "operator", "mangled.cc")["inlined"]
    assert copy["function"] == "shop::Shelf<char, 3>::dust(char) const"
    assert copy["samples"] == reply["function"]["self_samples"] > 0


def test_rust_names(shared_lab, daemon):
    job = shared_lab.run(build_rust("crab", shared_lab.folder), SECONDS)

    for name in "crab::shore::Shell<T>::hot", "crab::shore::inner":
        lines = annotate(daemon, name, "--pid", job.pid)["lines"]
        inner = line_at(line_at(lines, "hot", "crab.rs")["inlined"], "inner", "crab.rs")
        assert inner["function"] == "crab::shore::inner" and inner["samples"] > 0


def follow_candidates(daemon, name, *selectors):
    return [annotate(daemon, *shlex.split(command), *selectors)
            for command in candidates(daemon, name, *selectors)]


def test_overloads_are_listed_with_commands_that_work(shared_lab, daemon):
    job = shared_lab.run(build_cxx("overloads", shared_lab.folder), SECONDS)

    replies = follow_candidates(daemon, "work", "--pid", job.pid)

    assert sorted(reply["function"]["name"] for reply in replies) == \
        ["work(long)", "work(long, char const*)"]


def test_static_functions_that_lto_has_numbered_are_not_one(shared_lab, daemon):
    other = shared_lab.build("annotated", "-flto", "-DTWIN", "-c", name="twin.o")
    program = shared_lab.build("annotated", "-flto", other)
    starts = [symbol.address for symbol in function_symbols(program)
              if symbol.name.startswith("namesake.lto_priv.")]
    jobs = [shared_lab.run(program, SECONDS, part) for part in ("namesake", "twin")]

    replies = follow_candidates(daemon, "namesake", "--pid", jobs[0].pid, "--pid", jobs[1].pid)

    assert sorted(addresses(reply)[0] for reply in replies) == starts


def test_one_build_with_two_owners(shared_lab, daemon):
    built = shared_lab.build("named")
    copy = install(built, shared_lab.folder / "owned/named")
    os.chown(copy, 61001, 61001)
    jobs = [shared_lab.run(program, SECONDS) for program in (built, copy)]

    replies = follow_candidates(daemon, "hot", "--pid", jobs[0].pid, "--pid", jobs[1].pid)

    assert {reply["function"]["path"] for reply in replies} == {str(built), str(copy)}


def test_without_debug_info_there_is_assembly_alone(shared_lab, daemon):
    built, program = shared_lab.build("named", "-DHOT=bare"), shared_lab.folder / "stripped"
    run("strip", built, "-o", program)
    symbol = symbol_named(built, "bare")
    question = [f"stripped+{symbol.address:#x}", "--pid", shared_lab.run(program, SECONDS).pid]

    reply = annotate(daemon, *question)

    assert_code_agrees(reply, disassemble(built, symbol))
    assert (reply["function"]["debug_info"], reply["lines"]) == ("none", [])
    assert "no_lines" in warning_codes(reply) and reply["function"]["self_samples"] > 0
    assert shown(daemon, *question) == shown(daemon, *question, "--asm")
