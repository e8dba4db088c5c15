"""Each selector picks what it says from one recording, in every query."""
import pwd
import time
from datetime import datetime, timedelta, timezone
from types import SimpleNamespace

import pytest

from harness.basics import as_user, wait_for
from harness.figures import assert_share, rows_by, warning_codes

CONTAINER = "0123456789abcdef" * 4
NOBODY = pwd.getpwnam("nobody").pw_uid
QUERIES = ["ps", "top", "stacks"]

# A POSIX zone needs no tzdata. Its sign is the opposite of the offset's.
ZONE, OFFSET = {"TZ": "IST-5:30"}, timezone(timedelta(hours=5, minutes=30))


@pytest.fixture(scope="module")
def scene(shared_lab):
    """`early` runs before the bucket edge `edge`, and all the others after it."""
    lab = shared_lab
    top = lab.make_cgroup()
    unit = top.child("apps.slice/web.service")
    container = top.child(f"docker-{CONTAINER}.scope")
    daemon = lab.start_daemon("--host-name", "alpha")

    def spin(name):
        return [lab.build("spin", name=name), 0.15]

    early = lab.run(*spin("early"))
    edge = int(time.time()) + 2
    wait_for(lambda: time.time() > edge + 0.1, "the bucket's edge")
    jobs = {
        "web": lab.run(*unit.enter(), *spin("web")),
        "boxed": lab.run(*container.enter(), *spin("boxed")),
        "guest": lab.run(*as_user(NOBODY), *spin("guest")),
        "long": lab.run(*spin("a-name-of-over-15-bytes")),
        "shell": lab.run("sh", "-c", '"$@"; true', "sh", *spin("child")),
        "threads": lab.run(lab.build("threads"), 0.2),
        "reader": lab.run(lab.build("reader"), 0.6),
    }
    return SimpleNamespace(daemon=daemon, top=top, unit=unit, edge=edge, early=early.pid,
                           **{name: job.pid for name, job in jobs.items()})


def picked(scene, *selectors, **options):
    """The pids that the selectors pick. Every query must count the same samples."""
    answers = [scene.daemon.ask(query, *selectors, **options) for query in QUERIES]
    assert len({(answer["samples"], answer["seconds"]) for answer in answers}) == 1
    return {row["pid"] for row in answers[0]["rows"]}


def test_labels(scene):
    rows = rows_by(scene.daemon.ask("ps"), "comm")
    web, boxed = rows["web"], rows["boxed"]
    assert (web["pid"], web["uid"]) == (scene.web, 0)
    assert (web["cgroup"], web["unit"]) == (scene.unit.path, "web.service")
    assert boxed["container"] == CONTAINER
    assert rows["guest"]["uid"] == NOBODY
    by_cgroup = rows_by(scene.daemon.ask("top", "--by", "cgroup", "--comm", "web"), "cgroup")
    # A sample late in execve has the new name, but belongs to the row of the program before.
    assert by_cgroup[scene.unit.path]["self_samples"] == scene.daemon.samples("--comm", "web")


def test_pid(scene):
    assert picked(scene, "--pid", scene.web) == {scene.web}
    for both in [["--pid", scene.guest], [scene.guest]]:
        assert picked(scene, "--pid", scene.web, *both) == {scene.web, scene.guest}


def test_children(scene):
    child, = picked(scene, "--comm", "child")
    assert child not in picked(scene, "--pid", scene.shell)
    assert picked(scene, "--pid", scene.shell, "--children") - {scene.shell} == {child}


@pytest.mark.parametrize("selectors, names", [
    (["--comm", "web"], ["web"]),
    (["--comm", "we"], []),
    (["--comm", "web", "--comm", "guest"], ["web", "guest"]),
    (["--comm", "a-name-of-over-15-bytes"], ["long"]),
    (["--thread", "major"], ["threads"]),
    (["--comm", "major"], []),
    (["--user", "nobody"], ["guest"]),
    (["--user", NOBODY], ["guest"]),
    (["--user", "nobody", "--comm", "web"], []),
    (["--unit", "web"], ["web"]),
    (["--unit", "web.service"], ["web"]),
    (["--unit", "apps.slice"], ["web"]),
    (["--unit", "eb.service"], []),
    (["--container", CONTAINER], ["boxed"]),
    (["--container", CONTAINER[:12]], ["boxed"]),
    (["--container", CONTAINER[1:13]], []),
    (["--through", "read_zeros"], ["reader"]),
    (["--through", "read_ze"], []),
    (["--host", "alpha", "--comm", "web"], ["web"]),
    (["--host", "beta"], []),
    (["--kind", "cpu", "--comm", "web"], ["web"]),
], ids=lambda words: " ".join(map(str, words))[:40] or "nothing")
def test_by_name(scene, selectors, names):
    assert picked(scene, *selectors) == {getattr(scene, name) for name in names}


def test_cgroup(scene):
    assert picked(scene, "--cgroup", scene.unit.path) == {scene.web}
    assert picked(scene, "--cgroup", scene.unit.folder) == {scene.web}
    assert picked(scene, "--cgroup", scene.top.path) == {scene.web, scene.boxed}
    assert picked(scene, "--cgroup", scene.top.path[:-1]) == set()


@pytest.mark.parametrize("selector", [("--mode", "user"), ("--mode", "kernel"),
                                      ("--through", "compute")], ids=" ".join)
def test_stack_filters_say_how_much_they_show(scene, selector):
    whole = scene.daemon.ask("top", "--pid", scene.reader)
    part = scene.daemon.ask("top", "--pid", scene.reader, *selector)
    assert_share(part["samples"], whole["samples"], 0.5)
    assert whole["quality"]["shown"] == 1
    assert part["quality"]["shown"] == pytest.approx(part["seconds"] / whole["seconds"], abs=1e-4)


@pytest.mark.parametrize("mode", ["user", "kernel"])
def test_mode_goes_by_the_leaf(scene, mode):
    answer = scene.daemon.ask("stacks", "--mode", mode)
    assert {stack["frames"][0]["kind"] == "kernel" for stack in answer["stacks"]} == {
        mode == "kernel"}
    assert answer["seconds"] == scene.daemon.ask("ps")["quality"][f"{mode}_seconds"]


@pytest.mark.parametrize("query, key", zip(QUERIES, ["rows", "rows", "stacks"]))
def test_limit_cuts_the_list_and_not_the_totals(scene, query, key):
    whole, cut = scene.daemon.ask(query), scene.daemon.ask(query, "--limit", 2)
    assert cut[key] == whole[key][:2] != whole[key]
    assert (cut["samples"], cut["total_rows"]) == (whole["samples"], len(whole[key]))


@pytest.mark.parametrize("layout", ["@{epoch}", "{local:%F %T}", "{local:%FT%T}+05:30",
                                    "{utc:%FT%T}Z", "{day} {local:%T}"])
def test_absolute_times(scene, layout):
    local = datetime.fromtimestamp(scene.edge, OFFSET)
    day = "today" if local.date() == datetime.now(OFFSET).date() else "yesterday"
    edge = layout.format(epoch=scene.edge, local=local, utc=local.astimezone(timezone.utc), day=day)

    assert scene.daemon.ask("ps", "--since", edge, env=ZONE)["window"]["since"] == scene.edge
    before, after = (picked(scene, end, edge, env=ZONE) for end in ["--until", "--since"])
    assert scene.early in before - after and scene.web in after - before


def test_a_clock_time_is_in_the_zone_of_the_client(scene):
    for hours in -3, 4:
        # Whatever the hour is in UTC, it is about noon in this zone, so the date is no matter.
        east = 12 + hours - datetime.now(timezone.utc).hour
        clock = datetime.fromtimestamp(scene.edge, timezone(timedelta(hours=east)))
        answer = scene.daemon.ask("ps", "--since", f"{clock:%T}", env={"TZ": f"XXX{-east}"})
        assert answer["window"]["since"] == scene.edge


@pytest.mark.parametrize("words, seconds", [
    ([], 300), (["--since", "5m"], 300), (["--since", "-5m"], 300),
    (["--since", "1h30m ago"], 5400), (["--since", "90", "min", "ago"], 5400),
    (["--since=2h", "--until", "now"], 7200),
])
def test_relative_times(scene, words, seconds):
    before = time.time()
    answer = scene.daemon.ask("ps", *words)
    assert int(before) - seconds <= answer["window"]["since"] <= time.time() - seconds
    assert int(before) <= answer["window"]["until"] <= time.time() + 1
    assert scene.early in rows_by(answer, "pid")


def test_windows_that_meet_share_no_sample(scene):
    parts = [scene.daemon.samples(end, f"@{scene.edge}") for end in ["--until", "--since"]]
    assert all(parts) and sum(parts) == scene.daemon.samples()


def test_a_window_before_the_history_is_one_gap(scene):
    answer = scene.daemon.ask("top", "--since", "2h", "--until", "1h")
    assert (answer["samples"], answer["rows"], warning_codes(answer)) == (0, [], {"no_samples"})
    gap, = answer["quality"]["gaps"]
    assert gap["cause"] == "no_record"
    assert gap["until"] - gap["since"] == pytest.approx(3600, abs=0.01)
