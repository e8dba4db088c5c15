"""The web page and the html export, in Chromium."""
from datetime import datetime, timedelta, timezone

import pytest
from selenium.webdriver import Keys

from harness.basics import wait_for
from harness.browser import Browser
from harness.figures import rows_by
from harness.moments import next_edge, window
from harness.names import place
from harness.pictures import ODD_FILE, ODD_FUNCTION, record
from harness.workloads import ODD_NAMES, in_json, in_table


@pytest.fixture(scope="module")
def scene(shared_lab):
    scene = record(shared_lab)
    scene.url = scene.daemon.ask("ui")["url"] + \
        f"&range-since={scene.first}&range-until={scene.end}"
    with Browser(shared_lab.folder) as scene.browser:
        yield scene


@pytest.fixture
def page(scene):
    scene.browser.open(scene.url)
    yield scene.browser
    assert scene.browser.errors() == []


def drag(page, scene, since, until):
    page.drag_across_timeline(*((time - scene.first) / (scene.end - scene.first)
                                for time in (since + 0.3, until - 0.3)))


def assert_shows(page, top):
    assert f"{top['samples']:,} samples" in page.texts(".headline")[0]
    assert [(float(row[0][:-1]), row[3]) for row in page.rows("#functions")[:3]] == [
        (pytest.approx(100 * row["self_share"], abs=0.051), in_table(row["function"]))
        for row in top["rows"][:3]]


def test_choosing_a_window_and_going_back(scene, page):
    assert "token" not in page.view()
    assert_shows(page, scene.daemon.ask("top", *scene.whole))
    drag(page, scene, scene.second, scene.third)
    assert (page.view()["since"], page.view()["until"]) == (str(scene.second), str(scene.third))

    chosen = scene.daemon.ask("top", *window(scene.second, scene.third))
    assert_shows(page, chosen)
    link = page.driver.current_url
    page.back()
    assert_shows(page, scene.daemon.ask("top", *scene.whole))
    page.open(link)
    assert_shows(page, chosen)


def test_the_range_is_typed_or_runs_up_to_the_present(scene, page):
    def field(label, what):
        return page.find(f"[aria-label={label}]").get_property(what)

    page.paste("[aria-label=From]", "1")
    page.type(Keys.ENTER)
    assert "Write it as" in field("From", "validationMessage")
    page.paste("[aria-label=From]",
               datetime.fromtimestamp(scene.second, timezone(timedelta(hours=5))).isoformat())
    page.paste("[aria-label=To]", str(datetime.fromtimestamp(scene.third)))
    page.type(Keys.ENTER)
    assert_shows(page, scene.daemon.ask("top", *window(scene.second, scene.third)))
    assert page.driver.switch_to.active_element == page.find("[aria-label=To]")

    later = next_edge()
    page.press("5m")
    assert datetime.fromisoformat(field("To", "value")).timestamp() > later


def test_an_old_link_has_its_window_on_the_timeline(scene):
    page, since = scene.browser, scene.first - 86400
    page.open(f"{scene.url.split('&')[0]}&since={since}&until={since + 60}")
    assert int(page.view()["range-since"]) < since < since + 60 < int(page.view()["range-until"])


def test_a_gap_inside_a_step_is_hatched(page):
    before, gap, after = page.driver.execute_async_script("""
        import("./timeline.js").then(({Timeline}) => {
          const timeline = new Timeline(document.body), range = {since: 100, until: 130};
          timeline.show({range, reply: {points: [{...range, cores: 1}], marks: [], restarts: [],
                                        quality: {gaps: [{since: 110, until: 120}]}}});
          const {canvas} = timeline.surface, pen = canvas.getContext("2d");
          requestAnimationFrame(() => arguments[0]([1, 3, 5].map((sixth) =>
            [...pen.getImageData(sixth * canvas.width / 6, 50, 16, 1).data]
              .filter((_, index) => index % 4 === 3))));
        })""")
    assert set(before + after) == {255} and 0 == min(gap) < max(gap) < 255


def test_callees_too_narrow_to_draw_do_not_pass_for_own_time(page):
    page.driver.execute_async_script("""
        import("./flame-panel.js").then(({FlamePanel}) => {
          const parent = document.getElementById("flame"), many = Array(5000);
          parent.replaceChildren();
          arguments[0](new FlamePanel(parent).show({
            quality: {}, frames: [{function: "f", object: "", kind: "user"}],
            nodes: {caller: [0, ...many.fill(0)], frame: [0, ...many],
                    weight: [10000, ...many.fill(1)]},
          }, new URLSearchParams()));
        })""")
    page.settle()
    assert [page.color_of_box(part, 1, pixels_down=1)[3] for part in (0.25, 0.75)] == [255, 0]


def test_a_narrow_window_neither_overflows_nor_jumps(scene, page):
    page.press("Compare")
    with page.resized(480):
        assert page.driver.execute_script(
            "const page = document.documentElement; return page.scrollWidth <= page.clientWidth")
        place = page.find("#timeline canvas").location
        page.point_at_timeline(0.5)
        assert "cores" in page.text(".readout") and page.find("#timeline canvas").location == place


def test_choosing_a_process(scene, page):
    page.press("Processes")
    page.press("spin", "#processes")
    assert page.text(".headline").startswith(f"spin[{scene.pids['spin']}]")
    assert_shows(page, scene.daemon.ask("top", *scene.whole, "--pid", scene.pids["spin"]))


def test_zoom_search_and_invert(scene, page):
    table = page.find("#functions table")
    name = page.point_at_box(0.02, 1)
    outline = page.find(".outline").rect
    assert page.point_at_box(0.97, 1) != name
    assert page.find(".outline").rect["x"] >= outline["x"] + outline["width"]
    page.point_at_box(0.02, 1)
    page.click()
    assert page.point_at_box(0.97, 1) == name
    page.back()
    assert page.point_at_box(0.97, 1) != name

    top = scene.daemon.ask("top", *scene.whole)
    assert page.color_of_box(0.5, 0)[3] == 255
    page.type("/", "</SCRIPT><b>")
    share = rows_by(top, "function")[ODD_FUNCTION]["total_share"]
    assert float(page.text(".matched").split("%")[0]) == pytest.approx(100 * share, abs=0.06)
    assert page.color_of_box(0.5, 0)[3] < 128

    assert page.driver.execute_script("return arguments[0].isConnected", table)

    page.press("Invert")
    assert page.point_at_box(0.02, 1) == top["rows"][0]["function"]
    assert float(page.text(".status .part")[:-1]) == pytest.approx(
        100 * top["rows"][0]["self_share"], abs=0.06)


def test_user_and_kernel_frames_differ_in_both_themes(scene, page):
    colors = {}
    for theme in "light", "dark":
        for mode in "user", "kernel":
            page.open(f"{scene.url}&mode={mode}&invert=1")
            if theme == "dark":
                page.press("Dark")
            colors[theme, mode] = page.color_of_box(0.01, 1)
    for (theme, mode), (red, green, blue, _) in colors.items():
        assert (red > blue) == (mode == "user") and (green > 150) == (theme == "light"), colors


def test_comparing_two_windows(scene, page):
    page.open(f"{scene.url}&comm=named&comm=spin")
    drag(page, scene, scene.second, scene.third)
    page.press("Compare")
    page.press("Drag: base")
    drag(page, scene, scene.first, scene.second)
    assert page.view()["base-since"] == str(scene.first)
    assert page.texts(".headline")[1].startswith("against")
    assert page.texts(".menu :disabled") == ["pprof", "speedscope"]
    page.press("Zoom to window")
    assert int(page.view()["range-since"]) < scene.first and "since" in page.view()

    changes = {(row[4], row[5]): row[1] for row in page.rows("#functions")}
    assert changes["inner", "named"].startswith("−") and changes["inner", "named"].endswith("*")
    for part, name in (0.02, "named"), (0.98, "spin"):
        assert page.point_at_box(part, 1) == name
        red, _, blue, _ = page.color_of_box(part, 1)
        assert (red > blue) == (name == "spin") and red != blue


def test_annotating_a_function(scene, page):
    page.press("inner", "#functions")
    line = f"named.c:{place('named.c', 'inner')[1]}"
    assert any(line in row[2] and "in inner" in row[2] for row in page.rows("dialog"))
    page.press("Assembly")
    listed = scene.daemon.ask("annotate", "inner", *scene.whole)["instructions"]
    assert [row[2].split()[0] for row in page.rows("dialog") if row[2].startswith("    0x")] == \
        [instruction["address"] for instruction in listed]
    assert page.text(".hottest .code").split()[0] == \
        max(listed, key=lambda instruction: instruction["seconds"])["address"]
    page.type(Keys.ESCAPE)
    assert "function" not in page.view() and not page.find("dialog").is_displayed()


def test_by_keyboard_alone(scene, page):
    page.focus("#timeline canvas")
    page.type(Keys.LEFT * (scene.end - scene.first), Keys.ENTER)
    assert (page.view()["since"], page.view()["until"]) == (str(scene.first), str(scene.first + 1))

    page.focus("#flame canvas")
    page.type(Keys.DOWN)
    assert page.text(".status .name") == "named"
    page.type(Keys.DOWN, Keys.ENTER)
    assert page.view()["zoom"].count(".") == 1
    page.type(Keys.ESCAPE)
    assert "zoom" not in page.view()


def test_warnings_are_those_of_the_terminal(scene, page):
    page.open(f"{scene.url}&comm=nobody")
    warnings = scene.daemon.ask("top", *scene.whole, "--comm", "nobody")["warnings"]
    assert warnings and page.texts("#summary .note") == [f"warning: {warning['message']}"
                                                         for warning in warnings]


def test_odd_names_stay_text(scene, page):
    names = {row[0] for row in page.rows("#processes")}
    assert names >= {in_table(in_json(name)) for name in ODD_NAMES}
    page.press("<script>", "#processes")
    assert page.rows("#functions")[0][3:] == [ODD_FUNCTION, in_table(ODD_FILE)]
    page.press(ODD_FUNCTION, "#functions")
    assert page.text("dialog h2") == ODD_FUNCTION and page.rows("dialog")
    assert page.texts("body script, td b, td i, h2 b") == []


def test_an_export_is_downloaded(scene, page):
    for clicked, is_open in ("summary", True), ("#host", False):
        page.find(clicked).click()
        assert page.find(".menu").get_property("open") == is_open

    page.focus("summary")
    page.type(Keys.ENTER, Keys.TAB * 3, Keys.ENTER)
    path = scene.lab.folder / "profile.folded"
    wanted = scene.daemon.profctl("export", *scene.whole).stdout
    wait_for(lambda: path.exists() and path.read_text() == wanted, "the download")


def test_without_a_token_the_page_is_empty(scene):
    page = scene.browser
    page.open(scene.url.replace("token=", "token=x"))
    assert "profctl ui" in page.text("#problem") and page.texts("td, .headline") == []
    assert all("401" in error for error in page.errors())


def test_the_html_export_stands_alone(scene, page):
    path = scene.lab.folder / "flame.html"
    scene.daemon.profctl("export", *scene.whole, "--comm", "<script>", "--output", path)
    page.open(path.as_uri())
    assert page.text(".headline").startswith("<script>[")
    assert page.driver.execute_script("return performance.getEntriesByType('resource')") == []

    page.press("Invert")
    assert page.point_at_box(0.1, 1) == ODD_FUNCTION
    page.click()
    page.type("/", "nothing has this name")
    assert page.text(".matched") == "0.0% matched" and "zoom" in page.view()
