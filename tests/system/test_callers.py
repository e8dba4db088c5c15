"""Trees of callers and callees, and random draws, are made of whole stacks."""
import re
import time
from types import SimpleNamespace

import pytest

from harness.binaries import build_cxx
from harness.figures import assert_share, functions, samples_through, warning, warning_codes
from harness.names import place
from harness.schema import validate


@pytest.fixture(scope="module")
def daemon(shared_lab):
    return shared_lab.start_daemon()


@pytest.fixture(scope="module")
def scene(shared_lab, daemon):
    selector = ["--pid", shared_lab.run(shared_lab.build("crossing"), 0.8).pid]
    return SimpleNamespace(selector=selector, stacks=daemon.ask("stacks", *selector),
                           ask=lambda *question: daemon.ask(*question, *selector),
                           profctl=lambda *question: daemon.profctl(*question, *selector))


def children(node):
    return {child["function"]: child for child in node["children"]}


def size(node):
    return 1 + sum(map(size, node["children"]))


def test_paths_that_cross_stay_apart(scene):
    answer = scene.ask("callers", "shared")
    validate(answer, "callers")
    callers, callees = children(answer["callers"]), children(answer["callees"])
    assert list(callers) == ["from_left", "from_right"]
    assert_share(callers["from_left"]["samples"], answer["samples"], 0.4)
    assert_share(callees["to_right"]["samples"], answer["samples"], 0.2)

    # Summed edges would lead from either caller, through shared(), to both callees.
    beneath = children(children(scene.ask("callers", "from_left")["callees"])["shared"])
    assert "to_left" in beneath and "to_right" not in beneath
    above = children(children(scene.ask("callers", "to_right")["callers"])["shared"])
    assert list(above) == ["from_right"]


def test_recursion_counts_once(scene):
    answer = scene.ask("callers", "ping")
    assert answer["callers"]["samples"] == answer["callees"]["samples"] == \
        samples_through(scene.stacks, "ping")
    assert_share(answer["callers"]["samples"], answer["samples"], 0.4)
    assert list(children(answer["callers"])) == ["main"]
    assert children(answer["callees"])["bottom"]["samples"] == \
        samples_through(scene.stacks, "bottom")


def test_self_and_callees_add_up(scene):
    root = scene.ask("callers", "to_left")["callees"]
    assert root["self_samples"] + sum(child["samples"] for child in root["children"]) == \
        root["samples"] > 0


def test_a_limit_keeps_the_heaviest_nodes(scene):
    root = scene.ask("callers", "shared", "--limit", 2)["callers"]
    assert (size(root), list(children(root))) == (2, ["from_left"])
    assert root["nodes"] == size(scene.ask("callers", "shared")["callers"])
    assert "--limit" in scene.profctl("callers", "shared", "--limit", 2).stderr


def test_the_table_draws_both_trees(scene):
    table = scene.profctl("callers", "shared", "--limit", 1000).stdout
    assert re.search(r"CALLERS.*\|- from_left.*`- from_right.*CALLEES.*- to_left", table, re.S)


def test_an_unknown_function_gets_a_suggestion(scene):
    answer = scene.ask("callers", "shraed")
    validate(answer, "callers")
    assert "did you mean shared" in warning(answer, "no_such_function")
    assert (answer["callers"]["samples"], answer["callers"]["children"]) == (0, [])
    assert "no_such_function" not in warning_codes(scene.ask("callers", "shared"))


def test_a_name_in_two_programs_is_shown_as_that_of_the_heavier(shared_lab, daemon):
    pids = [shared_lab.run(shared_lab.build("spin", name=name), seconds).pid
            for name, seconds in [("light", 0.02), ("heavy", 0.3)]]
    answer = daemon.ask("callers", "hot", "--pid", pids[0], "--pid", pids[1])
    assert answer["callers"]["object"] == answer["callees"]["object"] == "heavy"


def test_cxx_names_may_be_given_without_their_parameters(shared_lab, daemon):
    job = shared_lab.run(build_cxx("mangled", shared_lab.folder), 0.15)
    for name, caller in [("promoted", "_Z999garbled"), ("promoted(long)", "_Z999garbled"),
                         ("shop::apply", "promoted(long)"),
                         ("shop::Shelf<char, 3>::dust",
                          "shop::Shelf<char, 3>::operator()(long) const")]:
        assert list(children(daemon.ask("callers", name, "--pid", job.pid)["callers"])) == [caller]


def test_draws_go_by_weight_and_have_lines(scene):
    answer = scene.ask("stacks", "--random", 2000)
    assert [stack["samples"] for stack in answer["stacks"]] == [1] * 2000
    for function in "to_left", "to_right", "bottom":
        share = sum(row["share"] for row in scene.stacks["stacks"] if function in functions(row))
        assert_share(samples_through(answer, function), 2000, share)
    assert sum(row["seconds"] for row in answer["stacks"]) == \
        pytest.approx(answer["seconds"], rel=1e-4)
    assert place("crossing.c", "to_left") in {
        (row["frames"][0].get("file"), row["frames"][0].get("line")) for row in answer["stacks"]}


def test_a_seed_draws_the_same_again_also_from_the_database(scene, daemon):
    def draw(*options):
        return scene.ask("stacks", "--random", 50, *options)

    first = draw()
    validate(first, "stacks")
    daemon.wait_until_stored(time.time())
    assert draw("--seed", first["seed"])["stacks"] == first["stacks"]
    assert draw("--seed", first["seed"], "--limit", 5)["stacks"] == first["stacks"][:5]
    assert draw("--seed", 0)["stacks"] == draw("--seed", 0)["stacks"] != draw("--seed", 1)["stacks"]
    assert "seed 7" in scene.profctl("stacks", "--random", 1, "--seed", 7).stdout


def test_nothing_is_drawn_from_nothing(scene):
    assert scene.ask("stacks", "--random", 3, "--through", "absent")["stacks"] == []


def test_intervals_hold_their_shares_and_are_as_wide_as_the_samples_say(scene):
    answer = scene.ask("callers", "ping")
    share, (low, high) = answer["callers"]["share"], answer["callers"]["interval"]
    assert low < share < high
    assert high - low >= 0.99 * 2 * 1.96 * (share * (1 - share) / answer["samples"]) ** 0.5
    # No sample weighs more than four periods.
    assert high - low <= 2 * 1.96 * (4 / 999 / answer["seconds"] / 4) ** 0.5


@pytest.mark.parametrize("arguments, words", [
    (["callers"], "needs its function"),
    (["callers", "a", "b"], "unexpected argument 'b'"),
    (["stacks", "--seed", 1], "--seed needs --random"),
    (["stacks", "--random", 0], "from 1 to 10000"),
    (["stacks", "--random", 10001], "from 1 to 10000"),
    (["stacks", "--random", 1, "--seed", -1], "--seed"),
    (["verify", "--kind", "wall"], "leave out --kind"),
    (["burst", "--for", "5"], "a number and a unit"),
    (["burst", "--for", "0s"], "--for"),
    (["burst", "--frequency", 10000], "from 1 to 9999"),
    (["burst", "--event", "branches"], "page-faults"),
    (["burst", "--since", "5m"], "unknown option --since"),
    (["burst", "--watch"], "cannot be watched"),
    (["record"], "needs a command"),
    (["record", "--pid", 1, "--", "true"], "unknown option --pid"),
], ids=str)
def test_a_bad_command_line_says_what_is_wrong(daemon, arguments, words):
    done = daemon.profctl(*arguments, status=2)
    assert words in done.stderr and done.stdout == ""
