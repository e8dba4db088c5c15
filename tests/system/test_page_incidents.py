"""The web page takes its user from an incident to the evidence, and has every other answer too."""
import os
import re
import signal
from types import SimpleNamespace

import pytest

from harness.basics import as_user, require_root
from harness.moments import next_edge, window
from harness.names import settled
from harness.schema import validate
from harness.waits import Waiters

pytestmark = pytest.mark.extended_variants

ALICE = 61001
QUIET_BUCKETS, TROUBLED_BUCKETS = 5, 6
TABS = "CPU", "Waits", "Kernel", "Memory", "Events", "Changes", "Checks"


def pass_buckets(count):
    return [next_edge() for _ in range(count)][-1]


@pytest.fixture(scope="module")
def scene(shared_lab):
    """One service meets a lock, one stalls, one crashes, and one is killed for its memory."""
    require_root()
    lab = shared_lab
    limited, units = lab.make_cgroup_with("memory"), lab.make_cgroup()
    limited.limit_memory(128 << 20)
    programs = {name: lab.build("troubled", name=name) for name in ("lock", "stall")}
    grower, mortal, reader = map(lab.build, ("grower", "mortal", "reader"))
    lab.build("waiters")
    daemon = lab.start_daemon("--listen", "127.0.0.1:0", "--wait-frequency", 10)
    first = next_edge()
    pids = {name: lab.start(*units.child(f"{name}.service").enter(), program, name).pid
            for name, program in programs.items()}
    waiters = Waiters(lab, "socket", "flock", wrapper=as_user(ALICE))
    lab.run(reader, 0.3)

    since = pass_buckets(QUIET_BUCKETS)
    for pid in pids.values():
        os.kill(pid, signal.SIGUSR1)
    leaker = lab.start(*limited.enter(), grower, "leak", 160, 6)
    loop = lab.start("sh", "-c", 'for i in 1 2 3; do "$0" segfault 1.2; done 2>/dev/null; :',
                     mortal)
    daemon.ask("mark", "deployed <b>2.4</b>")
    until = pass_buckets(TROUBLED_BUCKETS)
    for pid in pids.values():
        os.kill(pid, signal.SIGUSR2)
    leaker.wait(-signal.SIGKILL)
    loop.wait()
    last = pass_buckets(2)
    settled(daemon, "why")
    return SimpleNamespace(
        daemon=daemon, pids=pids, waiters=waiters, first=first, since=since, until=until, last=last,
        url=f"{daemon.ask('ui')['url']}&range-since={first}&range-until={last}&incidents=all")


@pytest.fixture
def page(scene, browser):
    browser.visit(scene.url)
    return browser


def test_it_opens_on_the_incidents_and_each_leads_to_its_evidence(scene, page):
    found = scene.daemon.ask("why", *window(scene.first, scene.last), "--limit", 20)["incidents"]
    assert page.texts(".incident .sentence") == [incident["summary"] for incident in found]
    number, lock = next((index + 1, one) for index, one in enumerate(found)
                        if one["verdict"] == "lock" and one["comm"] == "lock")

    page.press(str(number), ".badges")
    asked = lock["question"]["params"]
    assert [page.view()[key] for key in ("since", "until", "comm")] == \
        [f"{asked['since']:.0f}", f"{asked['until']:.0f}", "lock"]
    assert page.texts("[aria-current] .sentence") == [lock["summary"]]
    wait, blame = page.rows("#waits")[0], page.rows("#blame")[0]
    assert (wait["Cause"], wait["In"]) == ("lock", "reserve") and float(wait["threads"]) > 1
    assert re.fullmatch("futex 0x[0-9a-f]+", wait["Waiting for"])
    assert re.fullmatch(r"[\d.]+ s", wait["Longest"])
    assert blame["Blocked by"].startswith(f"lock[{scene.pids['lock']}]")
    assert blame["Doing"].startswith("sleep reserve")
    assert page.text("#causes .causes").startswith("lock ")

    page.press("crashed with SIGSEGV", "#incidents")
    assert [row["Event"] for row in page.rows("#events")].count("signal") == 3
    assert page.texts("#events li")[0].startswith("read_field mortal.c:")

    page.press("OOM-killed", "#incidents")
    grown = page.rows("#memory")[0]
    assert grown["Process"].endswith(", ended") and grown["Limit"] == "128 MiB"
    assert "MiB first touched" in page.text(".status")


def test_a_filter_gets_a_closer_look(scene, browser):
    """Among all that happens at once, the stall may well count as another incident's victim."""
    browser.visit(f"{scene.url}&unit=stall")
    browser.press("stall stopped working", "#incidents")
    assert browser.rows("#waits")[0]["In"].startswith("await_licence")
    assert browser.text(".matched").startswith("await_licence ")


def test_the_timeline_has_memory_events_and_marks(scene, page):
    def said_at(time):
        return page.point_at_timeline((int(time) + 0.5 - scene.first) / (scene.last - scene.first))

    page.follow(f"{page.url().partition('#')[2]}&comm=grower")
    kill, = [row for row in scene.daemon.ask("events", "--comm", "grower")["rows"]
             if row["kind"] == "oom_kill"]
    assert f"OOM kill of grower[{kill['pid']}]" in said_at(kill["time"])
    # On a busy machine, one bucket may have no reading.
    before = said_at(kill["time"] - 2) + said_at(kill["time"] - 1)
    assert max(map(float, re.findall(r"([\d.]+) MiB", before))) > 32
    assert "deployed <b>2.4</b>" in said_at(scene.daemon.ask("mark")["marks"][0]["at"])


def test_dragging_across_waits_lists_who_waited_and_for_what(scene, page):
    page.drag_across_timeline(scene.since + 1, scene.until)
    waiting = {row["Name"]: float(row["waiting"].lstrip("<"))
               for row in page.rows("#processes")}
    assert waiting["lock"] > 3 and waiting["waiters"] > 2.9 and "stall" in waiting
    page.press("waiting", "#processes thead")
    listed = [float(row["waiting"].lstrip("<")) for row in page.rows("#processes")]
    assert listed == sorted(listed, reverse=True) and page.view()["list-sort"] == "threads"

    page.press("waiters", "#processes")
    page.press("Waits", "#tabs")
    targets = {row["In"]: row["Waiting for"] for row in page.rows("#waits")}
    assert targets["in_flock"] == scene.waiters.target("flock", "bpf")
    assert re.match(r"tcp -> 127.0.0.1:\d+|127.0.0.1:\d+", targets["in_socket"])


def test_choosing_and_grouping_by_unit_and_by_user(scene, page):
    page.choose("#grouping select", "Units")
    page.press("lock.service", "#processes")
    assert page.text(".headline").startswith(f"lock[{scene.pids['lock']}]")
    assert "stall.service" in page.texts("#processes button")
    page.press("Waits", "#tabs")
    assert [page.point_at_box(0.5, depth) for depth in (1, 2)] == ["lock.service", "lock"]

    page.press("unit lock.service ×")
    page.choose("#grouping select", "Users")
    assert {row["Name"] for row in page.rows("#processes")} == {"All", "root", str(ALICE)}
    page.press(str(ALICE), "#processes")
    assert page.text(".headline").startswith(f"waiters[{scene.waiters.pid}]")


@pytest.mark.parametrize("by", ["comm", "pid", "thread", "user", "unit", "container"])
def test_each_group_is_what_its_selector_chooses(scene, by):
    asked = window(scene.first, scene.last)
    answer = scene.daemon.ask("who", *asked, "--by", by, "--limit", 100)
    validate(answer, "who")
    for key in "cores", "waiting", "runqueue":
        assert sum(row[key] for row in answer["rows"]) == pytest.approx(answer["all"][key])
    assert (by == "container") == (not any(row["selector"] for row in answer["rows"]))
    for row in answer["rows"]:
        if row["selector"] and (by != "pid" or row["name"].startswith("reader")):
            alone = scene.daemon.ask("who", *asked, f"--{by}", row["selector"][by], "--by", by)
            assert row in alone["rows"] and (by in ("pid", "unit") or len(alone["rows"]) == 1)
    assert answer["rows"][0]["name"] in scene.daemon.profctl("who", *asked, "--by", by).stdout


def test_origins_checks_and_changes_are_those_of_the_terminal(scene, browser):
    page, asked = browser, [*window(scene.first, scene.last), "--comm", "reader"]
    page.visit(f"{scene.url}&comm=reader&tab=kernel")
    origin = page.rows("#origins")[0]
    assert origin["Entry"] == "read" and origin["From"].startswith("read_zeros reader.c:")

    page.press("Checks", "#tabs")
    assert [(row["Result"], row["Finding"]) for row in page.rows("#checks") if "Result" in row] == [
        (check["verdict"], check.get("fact", check["message"]))
        for check in scene.daemon.ask("verify", *asked)["checks"]]
    assert any(row["File"].endswith("/reader") for row in page.rows("#files"))

    page.visit(f"{scene.url}&comm=lock&tab=changes")
    page.press("lock waits", "#changes")
    assert page.rows("#waits")[0]["Cause"] == "lock"


def test_a_phone_shows_every_name_and_nothing_jumps(scene, browser):
    page = browser
    page.visit(f"{scene.url}&since={scene.since}&until={scene.until}")
    with page.resized(390):
        for tab in TABS:
            page.press(tab, "#tabs")
            assert page.script("""() => [document.documentElement,
                ...document.querySelectorAll("section, td, .readout, .status .name")]
                .filter((one) => one.scrollWidth > one.clientWidth + 1)
                .map((one) => one.id || one.textContent)""") == [], tab
        place = page.box("#incidents")["y"] - page.box("#timeline")["y"]
        assert "cores" in page.point_at_timeline(0.5)
        assert page.box("#incidents")["y"] - page.box("#timeline")["y"] == place
