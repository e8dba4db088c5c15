"""The web page's links, tokens and times, and what it shows when the daemon has no answer."""
import os
import re
import shutil
import signal
from datetime import datetime, timedelta, timezone
from types import SimpleNamespace

import pytest

from harness.basics import PROFCTL, as_user, parse_json, run, wait_for
from harness.browser import ENTER
from harness.daemon import select
from harness.lab import FOREVER
from harness.moments import next_edge, window

pytestmark = pytest.mark.extended_variants

ALICE = 61001
DAY = 86400
TOKENS_OF_A_USER = 32


@pytest.fixture(scope="module")
def scene(shared_lab):
    """A history of days, whose first runs have been rolled up. The first has no thread scans."""
    lab = shared_lab
    clock, spin = lab.build("moved_clock", "-shared", "-fPIC"), lab.build("spin")
    past = {}
    for days, flags in (3, ["--wait-frequency", 0]), (2, []):
        daemon = lab.start_daemon(*flags, wrapper=["env", f"LD_PRELOAD={clock}",
                                                   f"SECONDS_AGO={days * DAY}"])
        since = next_edge()
        lab.run(spin, 0.4, f"{days}-days-ago")
        past[days] = since - days * DAY, next_edge() - days * DAY
        daemon.stop()
    daemon = lab.start_daemon("--listen", "127.0.0.1:0", "--detail-retention", "1s")
    first = next_edge()
    lab.run(*as_user(ALICE), spin, 0.2, "of-alice")
    lab.run(spin, 0.2, "of-root")
    last = next_edge()
    wait_for(lambda: not select(lab.database, "SELECT 1 FROM buckets WHERE id = 1"),
             "the first detail to expire")
    link = daemon.ask("ui")["url"]
    return SimpleNamespace(lab=lab, daemon=daemon, past=past, first=first, last=last, link=link,
                           url=f"{link}&range-since={first}&range-until={last}")


def commands(page):
    return {row["Name"] for row in page.rows("#processes") if page.texts("#processes")}


def link_of_alice(scene):
    client = shutil.copy(PROFCTL, scene.lab.folder)
    return parse_json(run(*as_user(ALICE), client, "ui", "--json", "--socket",
                          scene.daemon.socket).stdout)["url"]


def test_a_history_of_days(scene, browser):
    page = browser
    page.visit(scene.link)
    assert "of-root" in commands(page) and "2-days-ago" not in commands(page)
    page.press("7d")
    assert commands(page) >= {"3-days-ago", "2-days-ago", "of-root"}
    assert page.hatched_lanes(0.5) == [True, True] and "not recorded" in page.point_at_timeline(0.5)
    assert "profd was not running" in page.text("#summary")

    since, until = scene.past[2]
    page.follow(f"since={since}&until={until}")
    assert int(page.view()["range-since"]) < since < until < int(page.view()["range-until"])
    assert "2-days-ago" in commands(page) and "3-days-ago" not in commands(page)
    assert f"{datetime.fromtimestamp(since):%Y-%m-%d}" in page.text(".headline")
    assert page.rows("#functions")[0]["Function"] == "hot"


def test_a_gap_has_no_figure(scene, browser):
    since = scene.past[2][1] + 3600
    browser.visit(f"{scene.link}&since={since}&until={since + 60}")
    assert browser.text(".headline").startswith("Not recorded")
    assert "0.00" not in browser.text("main") and "gap: " in browser.text("#summary")


def test_a_choice_that_matches_nothing_gets_no_all_clear(scene, browser):
    since, until = scene.past[2]
    browser.visit(f"{scene.url}&comm=nobody&since={scene.first}&until={scene.last}"
                  f"&base-since={since}&base-until={until}")
    assert "Nothing that matches was seen then." in browser.text("#findings")
    assert "There is nothing to compare." in browser.text("#differences")


@pytest.mark.parametrize("kind", ["cpu", "wall"])
def test_without_thread_scans_only_the_threads_are_hatched(scene, browser, kind):
    since, until = scene.past[3]
    browser.visit(f"{scene.link}&range-since={since}&range-until={until}&kind={kind}")
    assert browser.hatched_lanes(0.5) == [False, True]
    assert "waits not recorded" in browser.point_at_timeline(0.5)


def test_a_commands_link_keeps_the_service_that_it_names(scene, browser):
    browser.visit(scene.url)
    assert browser.script("""async () => {
        const { processFilters } = await import("./tables.js");
        return processFilters({ comm: "nginx", container_name: "web" });
    }""") == {"comm": "nginx", "container": "web"}


def test_times_are_read_or_refused_with_a_reason(scene, browser):
    page = browser
    page.visit(f"{scene.link}&since=10m")
    assert int(page.view()["until"]) - int(page.view()["since"]) == 600
    assert "of-root" in commands(page)
    for text in "teatime", "1430":
        page.follow(f"since={text}")
        assert f"“{text}” is not a time" in page.text("#problem") and not page.texts("main")
    page.press("Start over")
    assert "of-root" in commands(page)

    page.visit(scene.url)
    page.paste("[aria-label=From]", "2026-02-31 10:00")
    page.type(ENTER)
    assert "no such date" in page.get("[aria-label=From]", "validationMessage")
    since, until = scene.past[2]
    page.paste("[aria-label=From]",
               datetime.fromtimestamp(since, timezone(timedelta(hours=5))).isoformat())
    page.paste("[aria-label=To]", str(datetime.fromtimestamp(until)))
    page.type(ENTER)
    assert page.view() == {"range-since": str(since), "range-until": str(until)}

    noon = datetime(2026, 3, 1, 12, tzinfo=timezone.utc).timestamp()
    cases = {"1h 30min ago": -5400, "yesterday 14:00 UTC": 7200 - DAY, "2pm +01:00": 3600,
             "2026-03-01 UTC": -12 * 3600, f"@{noon + 5:.0f}": 5, "6M": None, "25:00": None,
             "2026-02-29": None, "13pm": None, "14": None, "14:00 +99:00": None}
    assert page.script("""async (texts, now) => {
        const { readTime } = await import("./times.js");
        return texts.map((text) => { try { return readTime(text, now) - now; } catch {} });
    }""", list(cases), noon) == list(cases.values())


def test_a_time_that_is_pasted_into_an_open_page_counts_from_the_present(scene, browser):
    browser.visit(f"{scene.link}&since=10m")
    later = next_edge()
    browser.follow("since=10m")
    assert int(browser.view()["until"]) >= later

    later = next_edge()
    next_edge()
    browser.follow(f"since={later}")
    assert not browser.texts("#problem") and int(browser.view()["until"]) > later


def test_the_live_view_its_export_and_a_link_to_a_later_window(scene, browser):
    page = browser
    busy = scene.lab.start(scene.lab.build("spin"), FOREVER, "live")
    wait_for(lambda: scene.daemon.samples("--comm", "live", "--since", "1s"), "its samples")
    page.visit(scene.link)
    headline, since = page.text(".headline"), next_edge()
    page.press("Export")
    page.press("html")
    path = page.take_download("profile.html", "</html>\n")

    page.follow(f"since={since}&until={since + 1}")
    wait_for(lambda: "live" in commands(page), "the window to be recorded")
    busy.kill()
    assert datetime.fromisoformat(page.get("[aria-label=To]", "value")).timestamp() > since
    page.open(path.as_uri())
    assert page.text(".headline") == headline


def test_another_link_in_another_tab_leaves_the_first_alone(scene, browser):
    page, view = browser, scene.url.partition("&")[2]
    page.visit(scene.url)
    with page.other_tab():
        page.open(scene.link.partition("token")[0] + view)
        assert "of-root" in commands(page), "a link that is passed on needs no token"
        page.follow(f"token=wrong&{view}")
        assert "profctl ui" in page.text("#problem") and not page.texts("td, .headline, canvas")
        assert "of-root" not in page.get("main", "textContent")
        page.visit(link_of_alice(scene))
        assert "of-alice" in commands(page) and "of-root" not in commands(page)
    page.press("Refresh")
    assert "of-root" in commands(page)
    page.reload()
    assert "of-root" in commands(page)


def test_a_new_link_continues_where_a_token_expired(scene, browser):
    page = browser
    page.visit(f"{link_of_alice(scene)}&{scene.url.partition('&')[2]}&comm=of-alice")
    links = [link_of_alice(scene) for _ in range(TOKENS_OF_A_USER)]
    page.press("Kernel", "#tabs")
    view = page.view()
    assert "has expired" in page.text("#problem") and view["tab"] == "kernel"
    with page.other_tab():
        page.open(links[-1])
        assert page.view() == view and page.text(".headline").startswith("of-alice[")
    page.paste("#problem input", links[-1])
    assert page.view() == view and page.text(".headline").startswith("of-alice[")


def test_an_error_is_in_sight_however_far_the_page_is_scrolled(scene, browser):
    page = browser
    page.visit(scene.url)
    with page.resized(900, 400):
        page.script("() => scrollTo(0, document.body.scrollHeight)")
        page.follow(f"{scene.url.partition('&')[2]}&rows=none")
        assert page.script("() => scrollY") > 400 and page.is_in_sight("#problem")
        assert "'none' is not a whole number" in page.text("#problem")


@pytest.mark.extended_variants
def test_a_daemon_that_hangs_is_named_and_its_waits_are_then_hatched(scene, browser):
    page, pid = browser, scene.daemon.process.pid
    page.visit(scene.url)
    since = next_edge()
    os.kill(pid, signal.SIGSTOP)
    try:
        page.follow(f"{scene.url.partition('&')[2]}&comm=of-root", settles=False)
        wait_for(lambda: re.search(r"has not answered .* for ([4-9]|\d\d) seconds",
                                   page.text("#delay")), "the page to say so")
        assert page.is_in_sight("#delay")
    finally:
        os.kill(pid, signal.SIGCONT)
    page.settle()
    wait_for(lambda: not page.texts("#delay"), "the notice to go")
    assert page.text(".headline").startswith("of-root[")

    gap = wait_for(lambda: [gap for gap in scene.daemon.ask(
        "timeline", *window(since, next_edge()))["gaps"]["wall"] if gap["cause"] == "not_scanned"],
        "the gap")[0]
    middle = int((gap["since"] + gap["until"]) / 2)
    page.follow(f"range-since={middle - 1}&range-until={middle + 1}")
    assert page.hatched_lanes(0.5)[1] and "waits not recorded" in page.point_at_timeline(0.5)
