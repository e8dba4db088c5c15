"""The client reads source files, with its user's rights, and says when they are not the build's."""
import itertools
import os
import shutil
from types import SimpleNamespace

import pytest

from harness.annotation import annotate, build_annotated
from harness.basics import PROFCTL, as_user, parse_json, run
from harness.binaries import WORKLOADS
from harness.figures import warning_codes
from harness.names import place

ALICE, BOB = 61001, 61002
MARK = "line: first copy"
LINE = str(place("annotated.c", "first copy")[1])


@pytest.fixture(scope="module")
def daemon(shared_lab):
    return shared_lab.start_daemon()


def plant(tree):
    """Puts the sources there as they were built, whatever has been done to them."""
    shutil.rmtree(tree, ignore_errors=True)
    tree.mkdir()
    for name in "annotated.c", "annotated.h", "burn.h":
        shutil.copyfile(WORKLOADS / name, tree / name)
        os.utime(tree / name, (1, 1))
    return tree / "annotated.c"


@pytest.fixture(scope="module")
def record(shared_lab, daemon):
    numbers, recorded = itertools.count(), {}

    def once(*flags, compiler="gcc", folder="tree"):
        tree, key = shared_lab.folder / folder, (flags, compiler, folder)
        source = plant(tree)
        if key not in recorded:
            program = build_annotated(shared_lab.folder / f"app{next(numbers)}", *flags,
                                      compiler=compiler, sources=tree)
            recorded[key] = program, shared_lab.run(*as_user(ALICE), program, 0.1, "copies")
        program, job = recorded[key]
        return SimpleNamespace(tree=tree, source=source, question=["copies", "--pid", job.pid],
                               later=(program.stat().st_mtime + 5,) * 2)

    return once


def source_of(daemon, made, *options):
    reply = annotate(daemon, *made.question, *options)
    [source] = [each for file, each in reply["sources"].items() if file.endswith("annotated.c")]
    return source, {code for code in warning_codes(reply) if code.startswith("source_")}


def test_a_source_that_is_newer_than_the_build(daemon, record):
    made = record()
    source, warnings = source_of(daemon, made)
    assert (source["status"], warnings) == ("ok", set()) and MARK in source["text"][LINE]

    os.utime(made.source, made.later)

    source, warnings = source_of(daemon, made)
    assert (source["status"], warnings) == ("newer", {"source_changed"})
    assert f"{made.source} is newer" in daemon.profctl("annotate", *made.question).stderr


def test_a_checksum_counts_for_more_than_a_time(daemon, record):
    made = record("-gdwarf-5", compiler="clang")
    os.utime(made.source, made.later)
    source, warnings = source_of(daemon, made)
    assert (source["status"], warnings) == ("ok", set())

    made.source.write_text("\n" + made.source.read_text())
    os.utime(made.source, (1, 1))

    source, warnings = source_of(daemon, made)
    assert (source["status"], warnings) == ("changed", {"source_changed"})
    assert f"{made.source} fails the checksum" in daemon.profctl("annotate", *made.question).stderr


@pytest.mark.parametrize("flags, compiler", [((), "gcc"), (("-gdwarf-5",), "clang")])
def test_a_tree_that_has_moved(lab, daemon, record, flags, compiler):
    made = record(*flags, compiler=compiler)
    moved = made.tree.rename(lab.folder / "moved")

    for wrong in [], ["--source-map", f"{str(made.tree)[:-1]}={str(moved)[:-1]}"]:
        source, warnings = source_of(daemon, made, *wrong)
        assert (source["status"], warnings) == ("missing", {"source_missing"})
    source, warnings = source_of(daemon, made, "--source-map", f"{made.tree}=/nowhere",
                                 "--source-map", f"{made.tree}/={moved}")
    assert (source["path"], warnings) == (str(moved / "annotated.c"), set())
    assert MARK in source["text"][LINE]


def test_relative_paths(shared_lab, daemon, record):
    made = record(f"-ffile-prefix-map={shared_lab.folder}=.", f"-fdebug-prefix-map={os.getcwd()}=.")

    assert "--source-map .=DIR" in daemon.profctl("annotate", *made.question).stderr
    source, _ = source_of(daemon, made, "--source-map", f".={shared_lab.folder}")
    assert MARK in source["text"][LINE]


def test_a_map_needs_two_sides(daemon):
    assert "OLD=NEW" in daemon.profctl("annotate", "f", "--source-map", "/src", status=2).stderr


def ask_as(uid, lab, daemon, *question):
    # The build folder may be closed to other users.
    return parse_json(run(*as_user(uid), shutil.copy(PROFCTL, lab.folder), "annotate", *question,
                          "--json", "--socket", daemon.socket).stdout)


def test_a_source_is_read_with_the_rights_of_the_user(lab, daemon, record):
    made = record()
    made.source.chmod(0o600)
    assert MARK in source_of(daemon, made)[0]["text"][LINE]

    sources = ask_as(ALICE, lab, daemon, *made.question)["sources"]

    assert sources[str(made.source)] == {"status": "missing"}
    assert sources[str(made.tree / "annotated.h")]["status"] == "ok"


def test_the_code_of_others_is_hidden(lab, daemon, record):
    reply = ask_as(BOB, lab, daemon, *record().question)

    assert (reply["function"], reply["instructions"], reply["sources"]) == (None, [], {})


def test_the_daemon_sends_no_source(daemon, record):
    made = record()
    annotate(daemon, *made.question)

    with daemon.connect() as link:
        link.sendall(b'{"method": "annotate", "params": {"function": "copies", "pid": [%d]}}\n'
                     % made.question[-1])
        assert parse_json(link.makefile("rb").readline())["sources"][str(made.source)] == {}


@pytest.mark.parametrize("make", [os.mkfifo, os.mkdir, lambda path: path.symlink_to("/dev/zero")],
                         ids=["fifo", "folder", "device"])
def test_a_source_that_is_no_file(daemon, record, make):
    made = record()
    made.source.unlink()
    make(made.source)

    assert source_of(daemon, made) == ({"status": "missing"}, {"source_missing"})


def test_odd_bytes_stay_text(daemon, record):
    made = record(folder="a \x1b[31m\\%s tree")
    made.source.write_bytes(made.source.read_bytes().replace(
        MARK.encode(), b"\x1b[2J\r\xff\x00%n\tend" + "é".encode() * 500))

    assert "\x1b[2J\r\\xff\\x00%n" in source_of(daemon, made)[0]["text"][LINE]
    for view in [], ["--asm"]:
        done = daemon.profctl("annotate", *made.question, *view)
        assert (done.stdout + done.stderr).replace("\n", "").isprintable()
        assert view or "\\x1b[2J\\x0d\\xff\\x00%n" in done.stdout


def test_an_odd_symbol_stays_text(shared_lab, daemon):
    program, odd = shared_lab.folder / "odd", b"a \x1b[2J%s\xff b"
    run("objcopy", b"--redefine-sym=hot=" + odd, shared_lab.build("named"), program)
    job = shared_lab.run(program, 0.1)

    rows = annotate(daemon, "main", "--pid", job.pid)["instructions"]
    assert "a \x1b[2J%s\\xff b" in [row.get("target_name") for row in rows]
    for name in "main", "inner":
        text = daemon.profctl("annotate", name, "--asm", "--pid", job.pid).stdout
        assert "a \\x1b[2J%s\\xff b" in text and text.replace("\n", "").isprintable()
