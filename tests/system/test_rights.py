"""A peer sees only its own processes, unless it is root or in the group profd."""
import shutil
from pathlib import Path
from types import SimpleNamespace

import pytest

from harness.basics import PROFCTL, as_user, parse_json, require_root, run
from harness.figures import functions, rows_by, warning_codes

ALICE, BOB, PROFD_GROUP = 61001, 61002, 61003
EVERYBODY = {"of-root", "of-alice", "of-bob", "setuid", "undumpable"}


def with_group_profd(lab):
    """The words that give the command after them an /etc/group of its own."""
    groups = lab.folder / "group"
    others = [line for line in Path("/etc/group").read_text().splitlines()
              if not line.startswith("profd:")]
    groups.write_text("\n".join([*others, f"profd:x:{PROFD_GROUP}:", ""]))
    return ["unshare", "--mount", "--propagation", "private",
            "sh", "-c", 'mount --bind "$0" /etc/group && exec "$@"', groups]


@pytest.fixture(scope="module")
def scene(shared_lab):
    require_root()
    lab = shared_lab
    daemon = lab.start_daemon(wrapper=with_group_profd(lab))
    pids = {}
    for name, who, flags in [
        ("of-root", [], []),
        ("of-alice", as_user(ALICE), []),
        ("of-bob", as_user(BOB), []),
        # The ids of a setuid program, with no such file left for others to run.
        ("setuid", ["setpriv", f"--ruid={ALICE}", f"--euid={BOB}"], []),
        ("undumpable", as_user(ALICE), ["-DUNDUMPABLE"]),
    ]:
        # It takes the name only once it is closed to its user.
        pids[name] = lab.run(*who, lab.build("spin", *flags), 0.15, name).pid
    # The build folder may be closed to other users.
    return SimpleNamespace(daemon=daemon, pids=pids, folder=lab.folder,
                           profctl=shutil.copy(PROFCTL, lab.folder))


def profctl(scene, who, *arguments, **options):
    return run(*who, scene.profctl, "--socket", scene.daemon.socket, *arguments, **options)


def ask(scene, who, *arguments):
    return parse_json(profctl(scene, who, *arguments, "--json").stdout)


def seen_by(scene, who):
    return EVERYBODY & set(rows_by(ask(scene, who, "top", "--by", "thread"), "thread"))


@pytest.mark.parametrize("who", [[], as_user(BOB, [PROFD_GROUP]), as_user(PROFD_GROUP)],
                         ids=["root", "supplementary group", "primary group"])
def test_root_and_the_group_see_all(scene, who):
    assert seen_by(scene, who) == EVERYBODY
    assert ask(scene, who, "status")["rights"] == "full"
    assert "own_processes_only" not in warning_codes(ask(scene, who, "ps"))


@pytest.mark.parametrize("who, own", [(as_user(ALICE), "of-alice"), (as_user(BOB), "of-bob"),
                                      (as_user(BOB, [PROFD_GROUP + 1]), "of-bob")],
                         ids=["alice", "bob", "another group"])
def test_others_see_only_their_own(scene, who, own):
    assert seen_by(scene, who) == {own}
    # All of its own, but for the end of its exit.
    assert ask(scene, who, "ps", "--thread", own, "--mode", "user")["samples"] == \
        scene.daemon.samples("--thread", own, "--mode", "user") > 0
    seen = ask(scene, who, "ps", "--thread", own)["samples"]
    hidden = scene.daemon.samples("--thread", own) - seen
    assert 0 <= hidden <= scene.daemon.samples("--thread", own, "--through", "do_exit")
    status = ask(scene, who, "status")
    assert status["rights"] == "own" and "scope" not in status


@pytest.mark.parametrize("query", ["ps", "top", "stacks"])
@pytest.mark.parametrize("name", sorted(EVERYBODY - {"of-alice"}))
def test_asking_by_pid_reveals_no_more(scene, query, name):
    question = [query, "--pid", scene.pids[name], "--through", "hot"]
    assert scene.daemon.ask(*question)["samples"] >= 75

    answer = ask(scene, as_user(ALICE), *question)
    assert (answer["samples"], answer["seconds"], answer["subject"]) == (0, 0, {"processes": 0})
    assert answer.get("rows", answer.get("stacks")) == []


def test_a_narrowed_answer_says_so_with_a_next_step(scene):
    notes = profctl(scene, as_user(ALICE), "top", "--user", "root").stderr
    assert "no permission" in notes and "group profd" in notes


def test_a_socket_out_of_reach_is_no_permission_and_not_no_daemon(scene):
    scene.folder.joinpath("closed").mkdir(mode=0o700)
    link = scene.folder / "closed/profd.sock"
    link.symlink_to(scene.daemon.socket)

    assert ask(scene, [], "status", "--socket", link)["pid"] == scene.daemon.process.pid
    done = profctl(scene, as_user(ALICE), "status", "--socket", link, status=1)
    assert "no permission" in done.stderr and "sudo" in done.stderr
    assert "no daemon" not in done.stderr and done.stdout == ""


def test_an_undumpable_process_stays_hidden_while_it_exits(lab):
    """By then it has lost its address space, which is where the kernel keeps that mark."""
    daemon = lab.start_daemon("--frequency", 9999)
    lab.run(*as_user(ALICE), "sh", "-c", 'for i in $(seq 100); do "$0" 0 undumpable; done',
            lab.build("spin", "-DUNDUMPABLE"))
    question = ["stacks", "--comm", "undumpable"]
    assert daemon.ask(*question, "--through", "do_exit")["samples"] > 0

    done = run(*as_user(ALICE), shutil.copy(PROFCTL, lab.folder), *question, "--json",
               "--socket", daemon.socket)
    assert [functions(stack) for stack in parse_json(done.stdout)["stacks"]] == []
