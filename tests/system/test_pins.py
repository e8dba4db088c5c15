"""Pins and marks, as people type them. The unit tests have what they keep."""
import contextlib
import shutil
import sqlite3
import time

import pytest

from harness.basics import PROFCTL, as_user, run, wait_for

ALICE = 61001


def names(daemon):
    return [pin["name"] for pin in daemon.ask("pin")["pins"]]


def texts(daemon):
    return [mark["text"] for mark in daemon.ask("mark", "--list")["marks"]]


@pytest.fixture(scope="module")
def idle(shared_lab):
    return shared_lab.start_daemon()


def test_a_pin_outlasts_the_retention_and_a_restart(lab):
    daemon = lab.start_daemon("--retention", "2s")
    since = time.time()
    pinned = lab.run(lab.build("spin"), 0.2)
    assert "checkout outage" in daemon.profctl("pin", f"@{since}", "now", "checkout outage").stdout
    stacks = daemon.ask("stacks", "--pid", pinned.pid)["stacks"]
    daemon.stop()

    daemon = lab.start_daemon("--retention", "2s")
    unpinned = lab.run(lab.build("spin"), 0.1)
    assert daemon.samples("--pid", unpinned.pid) > 0
    wait_for(lambda: daemon.samples("--pid", unpinned.pid) == 0, "the retention to pass")
    assert daemon.ask("stacks", "--pid", pinned.pid)["stacks"] == stacks != []

    daemon.profctl("pin", "--remove", "checkout outage")
    wait_for(lambda: daemon.samples("--pid", pinned.pid) == 0, "what was pinned to expire")


def test_pins_that_outgrow_a_lowered_max_size_are_warned_of(lab):
    """Their size is made up: sampling so much would take minutes."""
    def warnings():
        return [item["why"] for item in daemon.ask("status")["unavailable"]
                if item["what"] == "room"]

    daemon = lab.start_daemon()
    daemon.wait_until_stored(time.time())
    daemon.profctl("pin", "5m", "now", "large")
    assert not warnings()
    daemon.stop()
    with contextlib.closing(sqlite3.connect(lab.database)) as link, link:
        link.execute("UPDATE dictionaries SET bytes = 9 << 20")

    daemon = lab.start_daemon("--max-size", "8M")
    wait_for(lambda: "pins hold" in daemon.log(), "the warning")
    warning, = warnings()
    assert "raise max-size" in warning and daemon.log().count(warning) == 1
    daemon.profctl("pin", "--remove", "large")
    wait_for(lambda: not warnings(), "the warning to go")


@pytest.mark.parametrize("arguments", [
    ["5m", "now", "typed"],
    ["-5m", "now", "typed"],
    ["10 min ago", "now", "typed"],
    ["--since", "5m", "--until", "now", "--name", "typed"],
], ids=" ".join)
def test_a_pin_is_added_listed_and_removed(idle, arguments):
    idle.profctl("pin", *arguments)
    assert names(idle) == ["typed"]
    assert "typed" in idle.profctl("pin", "--list").stdout
    assert "no pins" in idle.profctl("pin", "--remove", "typed").stderr
    assert names(idle) == []


@pytest.mark.parametrize("arguments, complaint", [
    (["pin", "5m", "now"], "a name"),
    (["pin", "5m", "now", ""], "name"),
    (["pin", "now", "5m", "backwards"], "earlier"),
    (["pin", "5m", "2099-01-01 00:00", "endless"], "future"),
    (["pin", "5m", "now", "both", "--remove", "other"], "one at a time"),
    (["pin", "soon", "now", "when"], "soon"),
    (["mark", "--at", "5m"], "its text"),
    (["mark", ""], "text"),
    (["mark", "--list", "--remove", 1], "one at a time"),
], ids=str)
def test_a_wrong_command_line_says_what_is_wrong(idle, arguments, complaint):
    assert complaint in idle.profctl(*arguments, status=2).stderr
    assert names(idle) == texts(idle) == []


@pytest.mark.parametrize("arguments, complaint", [
    (["pin", "--remove", "none"], "no pin named"),
    (["mark", "--remove", 99], "no mark 99"),
    (["mark", "x" * 257], "256 bytes"),
], ids=["no pin", "no mark", "long"])
def test_what_cannot_be_done_fails(idle, arguments, complaint):
    assert complaint in idle.profctl(*arguments, status=1).stderr


def test_marks_are_listed_by_time_and_removed_by_id(idle):
    odd = "deployed 'v2'; \x1b[31m é"
    first = idle.ask("mark", odd)["id"]
    second = idle.ask("mark", "load", "test", "--at", "2m ago")["id"]
    assert texts(idle) == ["load test", odd]
    assert "\x1b" not in idle.profctl("mark").stdout

    idle.profctl("mark", "--remove", first)
    assert texts(idle) == ["load test"]
    idle.profctl("mark", "--remove", second)


def test_a_window_has_the_mark_at_its_start_and_not_that_at_its_end(lab):
    daemon = lab.start_daemon()
    since = int(time.time()) - 60
    daemon.profctl("mark", "start", "--at", f"@{since}")
    daemon.profctl("mark", "end", "--at", f"@{since + 10}")
    answer = daemon.ask("timeline", "--since", f"@{since}", "--until", f"@{since + 10}")
    assert [mark["text"] for mark in answer["marks"]] == ["start"]


def test_both_need_an_administrator(idle, shared_lab):
    profctl = shutil.copy(PROFCTL, shared_lab.folder)
    for arguments in [["pin"], ["pin", "5m", "now", "mine"], ["pin", "--remove", "yours"],
                      ["mark"], ["mark", "mine"], ["mark", "--remove", 1]]:
        refusal = run(*as_user(ALICE), profctl, *arguments, "--socket", idle.socket, status=1)
        assert "no permission" in refusal.stderr
    assert names(idle) == texts(idle) == []


def test_serve_only_lists_them_and_changes_nothing(lab, daemon):
    daemon.wait_until_stored(time.time())
    daemon.profctl("pin", "5m", "now", "incident")
    daemon.profctl("mark", "deploy")
    assert "no history" in daemon.profctl("pin", "2h", "1h", "earlier", status=1).stderr
    daemon.kill()

    server = lab.start_daemon("--serve-only")
    for arguments in [["pin", "5m", "now", "more"], ["pin", "--remove", "incident"], ["mark", "x"]]:
        assert "--serve-only" in server.profctl(*arguments, status=1).stderr
    assert (names(server), texts(server)) == (["incident"], ["deploy"])
