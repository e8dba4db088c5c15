"""What waits, the other reports and /metrics say of one recording of wall time."""
import re
from types import SimpleNamespace

import pytest

from harness.figures import rows_by, warning_codes
from harness.lab import Lab
from harness.prometheus import Scrape
from harness.schema import validate
from harness.unwinding import settled
from harness.waits import (BACK_ENDS, ROUNDING_SECONDS, Waiters, from_now, seconds_by,
                           start_recording, unavailable, values, wait_for_scans)

FIELDS = ["cause", "comm", "pid", "thread", "tid", "state", "iowait", "syscall", "wchan", "target"]
WAITED = "profd_wait_seconds_total"


def about(seconds):
    return pytest.approx(seconds, abs=ROUNDING_SECONDS)


@pytest.fixture(scope="module", params=BACK_ENDS)
def scene(request, workloads):
    """Read back by a daemon with waits off, so figures rest. Each thread waited `seconds`."""
    with Lab(workloads) as lab:
        waiters = Waiters(lab, "mutex", "flock", "empty_pipe", "epoll")
        daemon = start_recording(lab, request.param)
        only = ["--pid", waiters.pid]
        wait_for_scans(daemon, 10, *only, "--thread", "mutex")
        daemon.stop()
        daemon = lab.start_daemon("--wait-frequency", 0)
        answer = settled(daemon, "waits", *only)
        yield SimpleNamespace(daemon=daemon, waiters=waiters, only=only, back_end=request.param,
                              seconds=answer["quality"]["recorded_seconds"])


def test_the_default_has_a_row_for_each_thing(scene):
    answer = scene.daemon.ask("waits", *scene.only)
    *rows, idle = answer["rows"]
    assert (answer["kind"], answer["by"]) == ("wall", ["cause", "comm", "target"])
    assert {(row["cause"], row["target"], row["mostly"]["function"]) for row in rows} == {
        ("child", "", "main"),
        *((cause, scene.waiters.target(way, scene.back_end), f"in_{way}")
          for cause, way in [("lock", "mutex"), ("lock", "flock"), ("pipe", "empty_pipe")])}
    assert (len(rows), idle["cause"]) == (4, "idle")
    assert all(row["mostly"]["share"] == 1 for row in rows)


def test_by_cause_heaviest_first(scene):
    answer = scene.daemon.ask("waits", *scene.only, "--by", "cause")
    assert [answer["rows"][i]["cause"] for i in (0, -1)] == ["lock", "idle"]
    assert {row["cause"]: row["threads"] for row in answer["rows"]} == \
        pytest.approx({"lock": 2, "pipe": 1, "child": 1, "idle": 1}, abs=0.01)
    lock = answer["rows"][0]
    assert lock["seconds"] == about(2 * scene.seconds)
    assert lock["longest_seconds"] == about(scene.seconds)
    assert lock["mostly"]["share"] == pytest.approx(0.5)
    assert ("waits_from_proc" in warning_codes(answer)) == (scene.back_end == "proc")


@pytest.mark.parametrize("field", FIELDS)
def test_every_field_divides_the_same_time(scene, field):
    answer = scene.daemon.ask("waits", *scene.only, "--idle", "--by", field)
    validate(answer, "waits")
    assert all(set(row) & set(FIELDS) == {field} for row in answer["rows"])
    assert len(values(answer, field)) == len(answer["rows"])
    assert sum(row["seconds"] for row in answer["rows"]) == about(answer["seconds"])
    assert answer["seconds"] == about(5 * scene.seconds)


def test_the_fields_of_one_thread(scene):
    waiters = scene.waiters
    answer = scene.daemon.ask("waits", "--thread", "empty_pipe", "--by", ",".join(FIELDS[:5]),
                              "--by", ",".join(FIELDS[5:]))
    row, = answer["rows"]
    assert answer["by"] == FIELDS
    assert "pipe" in row.pop("wchan")
    assert {field: row[field] for field in FIELDS if field in row} == {
        "cause": "pipe", "comm": "waiters", "pid": waiters.pid, "thread": "empty_pipe",
        "tid": waiters.tids["empty_pipe"], "state": "S", "syscall": "read",
        "iowait": False if scene.back_end == "bpf" else None,
        "target": waiters.target("empty_pipe", scene.back_end)}


def test_an_unknown_field_is_refused_with_the_choices(scene):
    assert "wchan" in scene.daemon.profctl("waits", "--by", "cause,colour", status=2).stderr


def test_a_limit_cuts_rows_and_not_totals(scene):
    answer = scene.daemon.ask("waits", *scene.only, "--by", "cause", "--limit", 1)
    assert (values(answer, "cause"), answer["total_rows"]) == ({"lock"}, 4)
    assert answer["seconds"] == about(5 * scene.seconds)


@pytest.mark.parametrize("question", [
    "blame", "waits", "waits --idle", "waits --by tid", "waits --comm nobody", "status",
    "top --kind wall", "ps --kind wall", "stacks --kind wall"])
def test_replies_follow_the_schema(scene, question):
    validate(scene.daemon.ask(*question.split()), question.split()[0])


def test_the_table(scene):
    headline, _, titles, *lines, _, host, pressure = \
        scene.daemon.profctl("waits", *scene.only, "--by", "cause").stdout.splitlines()
    assert "waiters" in headline
    assert titles.split() == ["THREADS", "SECONDS", "LONGEST", "CAUSE", "MOSTLY", "IN", "ON"]
    rows = {cells[3]: cells for cells in (re.split(r"\s{2,}", line.strip()) for line in lines)}
    assert float(rows["lock"][0]) == 2
    assert float(rows["pipe"][1]) == pytest.approx(scene.seconds, abs=0.051)
    assert rows["pipe"][4:] == ["waiters: in_empty_pipe",
                                scene.waiters.target("empty_pipe", scene.back_end)]
    assert rows["lock"][4].endswith("(50%)")
    assert "--idle" in rows["idle"][4]
    assert "CPU steal" in host and "quota throttling" in host and "under pressure" in pressure


def test_top_ps_and_stacks_on_wall_time(scene):
    top, ps, stacks = (settled(scene.daemon, name, "--kind", "wall", *scene.only)
                       for name in ("top", "ps", "stacks"))
    for answer in top, ps, stacks:
        assert (answer["kind"], answer["seconds"]) == ("wall", about(5 * scene.seconds))
    functions = rows_by(top, "function")
    assert functions["in_mutex"]["total_seconds"] == about(scene.seconds)
    assert functions["begin"]["total_seconds"] == about(4 * scene.seconds)
    assert seconds_by(ps, "pid") == {scene.waiters.pid: about(5 * scene.seconds)}
    assert [stack["seconds"] for stack in stacks["stacks"]] == [about(scene.seconds)] * 5
    assert scene.daemon.samples(*scene.only) == 0


def test_with_waits_off_status_says_so_and_the_history_stays(scene):
    waits = scene.daemon.ask("status")["waits"]
    assert (waits["capture"], waits["frequency"], waits["passes"]) == ("none", 0, 0)
    assert "wait-frequency" in unavailable(scene.daemon)["waits"]
    assert scene.daemon.ask("waits", "--thread", "mutex")["samples"] >= 10


def test_an_answer_without_waits_names_the_setting(lab):
    daemon = lab.start_daemon("--wait-frequency", 0)
    daemon.wait_for_samples(10, "--pid", lab.run(lab.build("spin"), 0.1).pid)
    answer = daemon.ask("waits")
    assert (answer["rows"], answer["quality"]["recorded_seconds"]) == ([], 0)
    assert any("wait-frequency" in warning["message"] for warning in answer["warnings"])


@pytest.mark.extended_variants
@pytest.mark.parametrize("back_end", BACK_ENDS)
def test_a_restart_adds_to_the_history_and_not_the_time_between(lab, back_end):
    sleeper = ["--pid", Waiters(lab, "nanosleep").pid, "--thread", "nanosleep"]
    daemon = start_recording(lab, back_end)
    wait_for_scans(daemon, 5, *sleeper)
    before = daemon.ask("waits", *sleeper)
    daemon.stop()

    daemon = start_recording(lab, back_end)
    wait_for_scans(daemon, before["samples"] + 10, *sleeper)
    answer = daemon.ask("waits", *sleeper)
    assert seconds_by(answer, "cause") == {"sleep": about(answer["quality"]["recorded_seconds"])}
    assert answer["seconds"] > before["seconds"]


@pytest.mark.parametrize("back_end", BACK_ENDS)
def test_metrics_agree_with_profctl(lab, back_end):
    """Scans are far enough apart for the first of them to earn the command its series."""
    Waiters(lab, "mutex", "flock", "empty_pipe", name='say "hi"')
    daemon = start_recording(lab, back_end, "--listen", "127.0.0.1:0", "--wait-frequency", 10)
    before = seconds_by(daemon.ask("waits", "--comm", 'say "hi"'), "cause")
    scrape = Scrape(daemon)
    after = seconds_by(daemon.ask("waits", "--comm", 'say "hi"'), "cause")

    assert set(before) == {"lock", "pipe", "child"}
    for cause in before:
        assert before[cause] - ROUNDING_SECONDS <= \
            scrape.total(WAITED, comm='say "hi"', cause=cause) <= after[cause] + ROUNDING_SECONDS
    assert "cpu" not in scrape.label_values(WAITED, "cause")


def test_a_row_is_named_by_its_heaviest_command(lab, daemon):
    """And not by the function with the most time, which is the lighter command's."""
    Waiters(lab, "mutex", "mutex", name="few")
    Waiters(lab, "mutex", "flock", "empty_pipe", name="many")
    wait_for_scans(daemon, 2, "--thread", "flock")
    window = from_now()
    wait_for_scans(daemon, 2, "--thread", "flock", *window)
    row, = settled(daemon, "waits", *window, "--idle", "--by", "state")["rows"]
    assert row["mostly"]["comm"] == "many"
