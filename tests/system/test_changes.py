"""`diff` and `why` over a deploy that the real daemon saw. Their statistics have unit tests."""
import re
import unicodedata
from types import SimpleNamespace

import pytest

from harness.figures import rows_by, warning, warning_codes
from harness.lab import FOREVER
from harness.moments import follow, next_edge, window
from harness.schema import validate
from harness.terminal import on_terminal
from harness.waits import Waiters, wait_for_scans

ODD_NAME = "--it's \x1b[2J\n$x"
SAMPLES = 300


@pytest.fixture(scope="module")
def scene(shared_lab):
    """One build runs before the deploy. After it come another, a newcomer and a stuck thread."""
    lab = shared_lab
    old, new = lab.build("spin", name="shop"), lab.build("spin", "-O1", "-no-pie", name="shop")
    newcomer = lab.build("split", name=ODD_NAME)
    lab.build("waiters")
    sleeper = lab.start("sleep", FOREVER)
    daemon = lab.start_daemon("--wait-frequency", 50)

    start = next_edge()
    before = lab.start(old, FOREVER)
    daemon.wait_for_samples(SAMPLES, "--pid", before.pid)
    wait_for_scans(daemon, 50, "--pid", before.pid)
    before.kill()
    next_edge()
    deploy = next_edge()
    mark = daemon.ask("mark", "deployed \x1b[2J")

    jobs = [lab.start(new, FOREVER), lab.start(newcomer, FOREVER)]
    waiters = Waiters(lab, "mutex")
    for job in jobs:
        daemon.wait_for_samples(SAMPLES, "--pid", job.pid)
    wait_for_scans(daemon, 50, "--thread", "mutex")
    end = next_edge()
    for job in jobs:
        job.kill()
    return SimpleNamespace(daemon=daemon, lab=lab, start=start, deploy=deploy, end=end, mark=mark,
                           new=jobs[0].pid, newcomer=jobs[1].pid, stuck=waiters.pid,
                           sleeper=sleeper.pid, after=window(deploy, end),
                           base=window(start, deploy, "base-"))


def diff(scene, *arguments):
    answer = scene.daemon.ask("diff", *arguments)
    validate(answer, "diff")
    return answer


def cores_in(answer, function, measure):
    row = rows_by(answer, "function")[function]
    return row[f"{measure}_seconds"] / answer["quality"]["recorded_seconds"]


def test_rates_are_those_of_top_and_functions_match_across_a_rebuild(scene):
    rows = [row for row in diff(scene, *scene.after, *scene.base, "--comm", "shop")["rows"]
            if row["function"] in ("hot", "main")]
    assert sorted(row["function"] for row in rows) == ["hot", "main"]
    for key, asked in [("base_cores", window(scene.start, scene.deploy)), ("cores", scene.after)]:
        top = scene.daemon.ask("top", *asked, "--comm", "shop")
        for row in rows:
            assert row["total"][key] == pytest.approx(cores_in(top, row["function"], "total"), 0.01)
            assert row["total"][key] > 0


@pytest.mark.parametrize("sort, is_marked", [("self", False), ("total", True)])
def test_a_caller_changes_in_total_time_alone(scene, sort, is_marked):
    rows = rows_by(diff(scene, *scene.after, *scene.base, "--sort", sort), "function")
    assert rows["sixty"]["significant"] and rows["sixty"]["base_cores"] == 0
    assert rows["cycle"]["significant"] == is_marked
    assert rows["cycle"]["cores"] == rows["cycle"][sort]["cores"]


@pytest.mark.parametrize("by, key", [("line", "line"), ("object", "object"), ("comm", "comm"),
                                     ("thread", "thread"), ("cgroup", "cgroup")])
def test_other_kinds_of_row(scene, by, key):
    answer = diff(scene, *scene.after, *scene.base, "--by", by, "--pid", scene.newcomer)
    assert key in answer["rows"][0] and answer["rows"][0]["significant"]
    assert sum(row["cores"] for row in answer["rows"]) == pytest.approx(answer["overall"]["cores"])


def test_wall_time(scene):
    rows = diff(scene, *scene.after, *scene.base, "--kind", "wall", "--sort", "total")
    assert rows_by(rows, "function")["in_mutex"]["significant"]


def test_two_selections_in_one_window(scene):
    answer = diff(scene, *scene.after, "--pid", scene.newcomer, "--base-comm", "shop")
    rows = rows_by(answer, "function")
    assert answer["base"]["window"] == answer["window"]
    assert answer["base"]["subject"]["pid"] == scene.new
    assert rows["hot"]["significant"] and rows["hot"]["cores"] == 0
    assert rows["sixty"]["significant"] and rows["sixty"]["base_cores"] == 0
    assert "overlapping_base" not in warning_codes(answer)


def test_a_base_that_matches_nothing_is_warned_of(scene):
    answer = diff(scene, *scene.after, "--comm", "shop", "--base-comm", "shoq")
    assert warning(answer, "no_samples").startswith("in the base, ")


def test_nothing_significant_changed(scene):
    same = [*scene.after, "--pid", scene.new, "--base-comm", "shop"]
    assert diff(scene, *same)["significant"] is False
    text = scene.daemon.profctl("diff", *same).stdout
    assert "nothing significant changed" in text and "*" not in text


def test_without_a_base_nothing_is_claimed(scene):
    asked = [*scene.after, "--base-until", "1h"]
    assert diff(scene, *asked)["significant"] is None
    done = scene.daemon.profctl("diff", *asked)
    assert len(done.stdout.splitlines()) == 1 and "nothing to compare with" in done.stderr


def test_the_table_of_diff(scene):
    lines = on_terminal(scene.daemon, "diff", *scene.after, *scene.base)
    assert lines[1].startswith("against: ")
    assert any(re.match(r"0\.00 -> \S+ +\+\S+ \* .* sixty ", line) for line in lines), lines
    assert max(map(len, lines[2:])) <= 80


def why(scene, *arguments):
    answer = scene.daemon.ask("why", *arguments)
    validate(answer, "why")
    return answer


def test_why_names_a_newcomer_and_its_next_command_survives_the_name(scene):
    change = next(change for change in why(scene, *scene.after)["changes"]
                  if change["comm"] == ODD_NAME and change["kind"] == "cpu")
    assert (change["function"], change["pid"]) == ("cycle", scene.newcomer)
    assert change["since"] >= scene.deploy
    assert follow(scene.daemon, change)["subject"]["pid"] == scene.newcomer


def test_why_names_a_lock_and_who_waits_for_it(scene):
    change = next(change for change in why(scene, *scene.after)["changes"]
                  if change["cause"] == "lock")
    assert (change["function"], change["caller"], change["pid"]) == ("futex", "in_mutex",
                                                                     scene.stuck)
    assert change["target"] in rows_by(follow(scene.daemon, change), "target")


def test_the_text_of_why_has_the_mark_and_no_control_characters(scene):
    lines = on_terminal(scene.daemon, "why", *scene.after, "--limit", 99, "--changes")
    assert lines[-1].endswith("mark: deployed \\x1b[2J")
    assert "Cc" not in {unicodedata.category(character) for character in "".join(lines)}
    assert max(len(line) for line in lines[1:] if "next:" not in line) <= 80


def test_why_says_when_nothing_changed_and_not_when_nothing_is_known(scene):
    quiet = scene.daemon.profctl("why", *scene.after, "--pid", scene.sleeper)
    assert "nothing significant changed" in quiet.stdout and "host, unchanged: " in quiet.stdout
    assert "no samples" not in quiet.stderr, "it was seen waiting"
    for command in "why", "diff":
        unknown = scene.daemon.profctl(command, *scene.after, "--comm", "nobody")
        assert "nothing significant" not in unknown.stdout and "no samples" in unknown.stderr
    assert "nothing significant" not in scene.daemon.profctl("why", "--until", "1h").stdout


def test_why_claims_nothing_of_a_time_before_that_was_not_recorded(scene):
    began = scene.daemon.ask("ps", "--since", "1h")["quality"]["gaps"][0]["until"]
    from_the_start = [*window(began, scene.end), "--pid", scene.sleeper]
    assert "nothing_before" in warning_codes(why(scene, *from_the_start))
    assert "nothing_before" not in warning_codes(why(scene, *scene.after))
    assert "time before" not in scene.daemon.profctl("why", *from_the_start).stdout


def test_pins_marks_and_exports_fit_the_schema(scene):
    validate(scene.mark, "mark")
    pinned = scene.daemon.ask("pin", f"@{scene.start}", f"@{scene.deploy}", "before")
    assert [pin["name"] for pin in pinned["pins"]] == ["before"]
    validate(pinned, "pin")
    for output in [], ["--output", scene.lab.folder / "copy.db"]:
        validate(scene.daemon.ask("export", "--format", "db", *output), "export")


@pytest.mark.parametrize("arguments, words", [
    (["diff", "--base-since", "1m", "--base-until", "2m"], "earlier than --base-until"),
    (["diff", "--base-since", "soon"], "--base-since"),
    (["diff", "--base-pid", "shop"], "is not a process id"),
    (["diff", "--by", "pid"], "function|line|object"),
    (["why", "--kind", "cycles"], "leave out --kind"),
    (["why", "shop"], "shop"),
    (["timeline", "--by", "function"], "comm|pid|thread"),
    (["timeline", "--step", "0s"], "above zero"),
], ids=str)
def test_a_bad_command_line_is_explained(scene, arguments, words):
    done = scene.daemon.profctl(*arguments, status=2)
    assert words in done.stderr and not done.stdout
