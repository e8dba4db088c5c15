"""Whatever a process calls itself, the name stays text in every output."""
import unicodedata
from types import SimpleNamespace

import pytest

from harness.figures import rows_by
from harness.workloads import ODD_NAMES, in_json, in_table

ODD_FILE = "f\x1b[2J\n\"ile"


@pytest.fixture(scope="module")
def scene(shared_lab):
    lab = shared_lab
    daemon = lab.start_daemon()
    program = lab.build("spin", name=ODD_FILE)
    return SimpleNamespace(daemon=daemon,
                           pids={name: lab.run(program, 0.05, name).pid for name in ODD_NAMES})


@pytest.mark.parametrize("query, key", [(["ps"], "comm"), (["top", "--by", "comm"], "comm"),
                                        (["top", "--by", "thread"], "thread")], ids=str)
def test_json_keeps_the_names(scene, query, key):
    assert set(rows_by(scene.daemon.ask(*query), key)) >= set(map(in_json, ODD_NAMES))


def test_json_keeps_the_name_of_a_file(scene):
    assert rows_by(scene.daemon.ask("top"), "function")["hot"]["object"] == ODD_FILE


@pytest.mark.parametrize("query", [["ps"], ["top", "--by", "comm"], ["top", "--by", "thread"],
                                   ["stacks"]], ids=" ".join)
@pytest.mark.parametrize("locale", ["C", "C.UTF-8"])
def test_tables_show_the_names_as_text(scene, query, locale):
    done = scene.daemon.profctl(*query, "--limit", 1000, env={"LC_ALL": locale})
    for name in ODD_NAMES:
        assert in_table(in_json(name)) in done.stdout
    assert {c for c in done.stdout + done.stderr if unicodedata.category(c) == "Cc"} == {"\n"}


@pytest.mark.parametrize("name", ODD_NAMES, ids=ascii)
def test_a_name_selects_as_given_and_as_shown(scene, name):
    shown = in_table(in_json(name))
    for given in name, shown:
        assert scene.daemon.pids("--comm", given) == {scene.pids[name]}

    headline, _, _, first_row, *_ = scene.daemon.profctl("top", "--comm", name).stdout.split("\n")
    assert headline.startswith(f"{shown}[{scene.pids[name]}]")
    assert first_row.endswith(in_table(ODD_FILE))
