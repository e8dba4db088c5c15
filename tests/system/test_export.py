"""A database that was exported, or that a dead host left, answers as the daemon did."""
import shutil
import stat
import subprocess
import time
from types import SimpleNamespace

import pytest

from harness.basics import PROFCTL, as_user, run, words
from harness.daemon import select
from harness.figures import rows_by
from harness.lab import Lab

ALICE = 61001


def answers(daemon, window):
    """Without the warnings, which also speak of the daemon that answers."""
    questions = {"top": ["top", "--by", "line"], "stacks": ["stacks"], "ps": ["ps"],
                 "waits": ["waits", "--by", "comm,cause,wchan"],
                 "annotate": ["annotate", "sixty", "--comm", "split"]}
    return {name: in_any_order({**daemon.ask(*question, *window), "warnings": None})
            for name, question in questions.items()}


def in_any_order(answer):
    """Rows of equal weight have none of their own."""
    return {key: sorted(value, key=str) if isinstance(value, list) else value
            for key, value in answer.items()}


@pytest.fixture(scope="module")
def scene(shared_lab):
    lab = shared_lab
    daemon = lab.start_daemon()
    since = int(time.time())
    sleeper = lab.start("sleep", 1)
    split = lab.run(lab.build("split"), 0.4)
    lab.run(*as_user(ALICE), lab.build("spin", name="of-alice"), 0.1)
    daemon.profctl("mark", "deploy")
    sleeper.wait()
    until = int(time.time()) + 1
    daemon.wait_until_stored(until)
    window = ["--since", f"@{since}", "--until", f"@{until}"]
    return SimpleNamespace(lab=lab, daemon=daemon, window=window, split=split.pid,
                           answers=answers(daemon, window))


@pytest.fixture
def elsewhere(workloads):
    with Lab(workloads) as made:
        yield made


def export(scene, elsewhere, *selectors):
    path = elsewhere.folder / "an incident.db"
    told = scene.daemon.profctl("export", *scene.window, *selectors, "--format", "db",
                                "--output", path)
    assert "--serve-only" in told.stdout and stat.S_IMODE(path.stat().st_mode) == 0o600
    return elsewhere.start_daemon("--serve-only", "--database", path), path


def test_an_export_answers_the_same(scene, elsewhere):
    server, path = export(scene, elsewhere)
    assert scene.answers["annotate"]["instructions"] and scene.answers["waits"]["rows"]
    assert answers(server, scene.window) == scene.answers
    assert [mark["text"] for mark in server.ask("mark")["marks"]] == ["deploy"]
    assert select(path, "SELECT sum(samples) FROM cpu_by_process") == [
        (scene.answers["ps"]["samples"],)]


def test_an_export_has_only_what_was_selected(scene, elsewhere):
    server, path = export(scene, elsewhere, "--pid", scene.split)
    assert server.ask("ps", *scene.window)["rows"] == scene.daemon.ask(
        "ps", *scene.window, "--pid", scene.split)["rows"] != []
    assert set(rows_by(server.ask("waits", "--by", "pid", *scene.window), "pid")) == {scene.split}
    assert b"of-alice" not in path.read_bytes()


def test_an_ordinary_user_exports_only_their_own(scene, elsewhere):
    profctl, path = shutil.copy(PROFCTL, elsewhere.folder), elsewhere.folder / "own.db"
    with path.open("wb") as output:
        subprocess.run(words([*as_user(ALICE), profctl, "export", "--format", "db", *scene.window,
                              "--socket", scene.daemon.socket]), stdout=output, check=True)

    server = elsewhere.start_daemon("--serve-only", "--database", path)
    rows = server.ask("ps", *scene.window)["rows"]
    assert {row["uid"] for row in rows} == {ALICE} and "of-alice" in [row["comm"] for row in rows]
    assert server.ask("mark")["marks"] == []
    assert b"split" not in path.read_bytes()


def test_an_empty_window_gives_a_database_with_no_samples(scene, elsewhere):
    server, _ = export(scene, elsewhere, "--comm", "nobody")
    assert server.samples(*scene.window) == 0


@pytest.mark.parametrize("arguments, status, complaint", [
    (["--format", "db", "--through", "main"], 2, "--through"),
    (["--format", "database"], 2, "db"),
    (["--format", "db", "--output", "/nonexistent/incident.db"], 1, "/nonexistent"),
], ids=["through", "format", "folder"])
def test_a_wrong_export_says_why(scene, arguments, status, complaint):
    assert complaint in scene.daemon.profctl("export", *arguments, status=status).stderr


def test_an_export_does_not_replace_a_live_database(scene):
    assert "in use" in scene.daemon.profctl("export", "--format", "db", "--output",
                                            scene.daemon.database, status=1).stderr


def test_an_export_overwrites_nothing_but_an_empty_file(scene, elsewhere):
    path, link = elsewhere.folder / "earlier.db", elsewhere.folder / "link.db"
    path.touch()
    link.symlink_to(path)
    scene.daemon.profctl("export", *scene.window, "--format", "db", "--output", path)
    earlier = path.read_bytes()
    for output in path, link:
        refusal = scene.daemon.profctl("export", "--comm", "nobody", "--format", "db",
                                       "--output", output, status=1)
        assert "exists" in refusal.stderr and path.read_bytes() == earlier != b""


def test_a_dead_hosts_files_answer_the_same(scene, elsewhere):
    """It ends the scene's daemon, and so comes last."""
    scene.daemon.wait_until_stored(time.time())
    scene.daemon.kill()
    copies = [shutil.copy(f"{scene.lab.database}{suffix}", elsewhere.folder)
              for suffix in ("", "-wal")]
    before = run("sha256sum", *copies).stdout

    server = elsewhere.start_daemon("--serve-only", "--database", copies[0])
    assert answers(server, scene.window) == scene.answers
    server.stop()
    assert run("sha256sum", *copies).stdout == before
