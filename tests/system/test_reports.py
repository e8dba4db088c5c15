"""status, ps, top and stacks say the same of one recording, in JSON and as tables."""
import re
import subprocess
from types import SimpleNamespace

import pytest

from harness.basics import PROFCTL, PROFD, parse_json, run, wait_for
from harness.figures import assert_share, functions, rows_by, warning_codes
from harness.lab import FREQUENCY_HZ

HEADLINE = re.compile(r"(?P<subject>.+?)  .*\d\d:\d\d:\d\d (?P<zone>\w+)  [\d.<]+ cores "
                      r"\(user (?P<user>\d+)%, kernel \d+%\)  (?P<samples>[\d,]+) samples  0 lost")


@pytest.fixture(scope="module")
def scene(shared_lab):
    daemon = shared_lab.start_daemon("--host-name", "alpha")
    split = shared_lab.run(shared_lab.build("split"), 1.2)
    reader = shared_lab.run(shared_lab.build("reader"), 0.4)
    return SimpleNamespace(daemon=daemon, split=split.pid, reader=reader.pid)


def percent(part, whole):
    return pytest.approx(100 * part / whole, abs=0.06)


def read_table(text):
    """Returns the headline's match, and the rows as dictionaries. No cell may hold a space."""
    headline, blank, titles, *lines = text.splitlines()
    assert blank == ""
    rows = [dict(zip(titles.split(), line.split())) for line in lines]
    return HEADLINE.fullmatch(headline), rows


def test_top_tells_self_from_total(scene):
    answer = scene.daemon.ask("top", "--since", "5m", "--pid", scene.split)
    rows = rows_by(answer, "function")

    assert [row["function"] for row in answer["rows"][:3]] == ["sixty", "thirty", "ten"]
    assert rows["sixty"]["object"] == "split"
    assert_share(rows["sixty"]["self_samples"], answer["samples"], 0.6)
    assert_share(rows["outer"]["total_samples"], answer["samples"], 0.4)
    assert rows["outer"]["self_samples"] < 0.01 * answer["samples"]
    assert all(row["self_samples"] <= row["total_samples"] <= answer["samples"]
               for row in answer["rows"])


@pytest.mark.parametrize("sort", ["self", "total"])
def test_top_sorts(scene, sort):
    rows = scene.daemon.ask("top", "--pid", scene.split, "--sort", sort)["rows"]
    seconds = [row[f"{sort}_seconds"] for row in rows]
    names = [row["function"] for row in rows]
    assert seconds == sorted(seconds, reverse=True)
    assert (names.index("main") < names.index("sixty")) == (sort == "total")


@pytest.mark.parametrize("by, first", [("function", "sixty"), ("object", "split"),
                                       ("comm", "split"), ("thread", "split"), ("cgroup", None)])
def test_top_groups_every_sample_once(scene, by, first):
    answer = scene.daemon.ask("top", "--by", by)
    first = first or scene.daemon.ask("ps")["rows"][0]["cgroup"]
    assert answer["rows"][0][by] == first
    assert sum(row["self_samples"] for row in answer["rows"]) == answer["samples"]


def test_top_agrees_with_stacks(scene):
    stacks = scene.daemon.ask("stacks")["stacks"]
    for row in scene.daemon.ask("top")["rows"]:
        own = total = 0
        for stack in stacks:
            found = [(frame["function"], frame["object"]) == (row["function"], row["object"])
                     for frame in stack["frames"]]
            own += stack["samples"] * found[0]
            total += stack["samples"] * any(found)
        assert (row["self_samples"], row["total_samples"]) == (own, total), row


def test_ps_lists_processes_that_have_exited(scene):
    answer = scene.daemon.ask("ps")
    split, reader = answer["rows"][:2]

    assert (split["pid"], split["comm"]) == (scene.split, "split")
    assert (reader["pid"], reader["comm"]) == (scene.reader, "reader")
    assert sum(row["samples"] for row in answer["rows"]) == answer["samples"]
    assert reader["kernel_seconds"] / reader["seconds"] > split["kernel_seconds"] / split["seconds"]
    for row in answer["rows"]:
        assert row["user_seconds"] + row["kernel_seconds"] == pytest.approx(row["seconds"],
                                                                            abs=1e-5)


def test_stacks_run_leaf_first_and_heaviest_first(scene):
    answer = scene.daemon.ask("stacks", "--pid", scene.split)
    first = answer["stacks"][0]

    assert (first["pid"], first["comm"], first["complete"]) == (scene.split, "split", True)
    assert functions(first)[:3] == ["sixty", "cycle", "main"]
    assert {"function": "sixty", "object": "split", "kind": "user"}.items() <= \
        first["frames"][0].items()
    assert sum(stack["samples"] for stack in answer["stacks"]) == answer["samples"]


def test_status(scene):
    status = scene.daemon.ask("status")

    assert run(PROFD, "--version").stdout == f"profd {status['version']}\n"
    assert (status["capture"], status["frequency"], status["host"]) == ("bpf", FREQUENCY_HZ,
                                                                        "alpha")
    assert status["samples"] == scene.daemon.samples()
    assert set(status["lost"].values()) == {0}
    assert status["cpu_seconds"] > 0 and status["memory_bytes"] > 0
    assert status["database"]["path"] == str(scene.daemon.database)
    assert status["database"]["size_bytes"] > 0
    assert status["unavailable"] == []

    lines = dict(line.split(None, 1) for line in scene.daemon.profctl("status").stdout.splitlines())
    assert lines["samples"].startswith(f"{status['samples']:,},")
    assert lines["lost"] == "none"
    assert str(scene.daemon.database) in lines["database"]


def test_the_table_of_top(scene):
    answer = scene.daemon.ask("top", "--comm", "split")
    headline, rows = read_table(scene.daemon.profctl("top", "--comm", "split",
                                                     env={"TZ": "CET-1"}).stdout)

    assert (headline["subject"], headline["zone"]) == (f"split[{scene.split}]", "CET")
    assert headline["samples"] == f"{answer['samples']:,}"
    assert abs(int(headline["user"]) -
               100 * answer["quality"]["user_seconds"] / answer["seconds"]) <= 0.51
    assert list(rows[0]) == ["SELF", "SUM", "TOTAL", "CORES", "FUNCTION", "OBJECT"]
    so_far = 0
    for shown, row in zip(rows[:3], answer["rows"][:3], strict=True):
        so_far += row["self_seconds"]
        assert (shown["FUNCTION"], shown["OBJECT"]) == (row["function"], row["object"])
        for title, seconds in [("SELF", row["self_seconds"]), ("SUM", so_far),
                               ("TOTAL", row["total_seconds"])]:
            assert float(shown[title].rstrip("%")) == percent(seconds, answer["seconds"])


def test_the_table_of_ps(scene):
    answer = scene.daemon.ask("ps")
    headline, rows = read_table(scene.daemon.profctl("ps").stdout)

    assert headline["subject"] == f"{len({row['pid'] for row in answer['rows']})} processes"
    assert (rows[0]["PID"], rows[0]["COMM"], rows[0]["USER"]) == (str(scene.split), "split", "root")
    assert float(rows[0]["SHARE"].rstrip("%")) == percent(answer["rows"][0]["seconds"],
                                                          answer["seconds"])


def test_the_table_of_stacks(scene):
    headline, _, title, *frames = scene.daemon.profctl("stacks", "--limit", 1).stdout.splitlines()
    assert HEADLINE.fullmatch(headline)
    assert title.endswith(f"split[{scene.split}]")
    assert [line.split()[0] for line in frames[:3]] == ["sixty", "cycle", "main"]


def test_a_table_that_is_cut_says_so_on_stderr(scene):
    done = scene.daemon.profctl("top", "--limit", 2)
    assert len(read_table(done.stdout)[1]) == 2
    assert re.search(r"^2 of \d+ rows; --limit shows more$", done.stderr, re.MULTILINE)


def test_few_samples_are_warned_of(lab, daemon):
    few, many = (lab.run(lab.build("spin"), seconds) for seconds in [0.02, 0.3])
    assert "few_samples" in warning_codes(daemon.ask("top", "--pid", few.pid))
    assert "few_samples" not in warning_codes(daemon.ask("top", "--pid", many.pid))


def test_watch_shows_what_ran_since_it_began(lab, daemon):
    table, lines = lab.folder / "table", lab.folder / "lines"
    for path, flags in [(table, []), (lines, ["--json"])]:
        with path.open("w") as output:
            lab.start_outside(PROFCTL, "top", "--watch", "--socket", daemon.socket, *flags,
                              stdout=output, stderr=subprocess.DEVNULL)
        assert "sixty" not in wait_for(path.read_text, "the first answer")
    lab.run(lab.build("split"), 0.2)

    for path in table, lines:
        wait_for(lambda: "sixty" in path.read_text().rpartition("\n")[0], "a later answer")
    assert "\x1b" not in table.read_text(), "only a terminal is cleared"
    answers = [parse_json(line) for line in lines.read_text().split("\n")[:-1]]
    assert answers[0]["samples"] < answers[-1]["samples"]
