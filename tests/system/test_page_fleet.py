"""The web page's controls for a fleet, against ClickHouse, and for containers and pods."""
import contextlib
from types import SimpleNamespace

import pytest

from harness import engines
from harness.clickhouse import two_shards
from harness.fleet import Host, shipped_window
from harness.moments import next_edge
from harness.waits import Waiters

pytestmark = pytest.mark.extended

ODD_HOST = "it's \\ \"c\" <b>"
POD = {"io.kubernetes.container.name": "postgres", "io.kubernetes.cri-o.ImageName": "postgres:17",
       "io.kubernetes.pod.name": "db-0", "io.kubernetes.pod.namespace": "data"}


@pytest.fixture(scope="module")
def scene(shared_lab, workloads):
    with contextlib.ExitStack() as stack:
        shards = stack.enter_context(two_shards(shared_lab.folder))
        web, db = hosts = [
            Host(stack, workloads, name, shard.url, "--listen", "127.0.0.1:0", "--wait-frequency",
                 20, "--label", f"role={role}", ships=False)
            for name, shard, role in [("web", shards[0], "web"), (ODD_HOST, shards[1], "db")]]
        machine, container = engines.Host(db.lab, db.lab.build("spin", "-static", name="db")), \
            engines.new_id()
        since = next_edge()
        unit = web.lab.make_cgroup().child("web.service")
        web.lab.run(*unit.enter(), web.lab.build("split"), 0.3)
        machine.start("runc", "run", "--bundle",
                      engines.runc_bundle(machine, container, POD, "/db", 1), container).wait()
        Waiters(db.lab, "flock")
        next_edge()
        until = next_edge()
        for host in hosts:
            host.daemon.wait_until_stored(until)
            host.settle()
            host.daemon.stop()
            host.start()
        shipped_window(*hosts)
        asker = shared_lab.start_daemon("--serve-only", "--fleet-url", shards[1].url,
                                        "--listen", "127.0.0.1:0")
        yield SimpleNamespace(web=web, db=db, asker=asker,
                              range=f"&range-since={since}&range-until={until}")


def names(page):
    return {row["Name"] for row in page.rows("#processes")} - {"All"}


def test_a_daemon_with_no_history_opens_on_the_fleet(scene, browser):
    page = browser
    page.visit(scene.asker.ask("ui")["url"])
    assert "in 2 hosts" in page.text(".headline")
    assert page.texts("#tabs :disabled") == ["Memory", "Events", "Changes", "Checks"]
    page.choose("#grouping select", "Hosts")
    assert names(page) == {"web", ODD_HOST}
    page.press(ODD_HOST, "#processes")
    assert "in 1 host" in page.text(".headline") and page.point_at_box(0.5, 1) == ODD_HOST
    page.press("Waits", "#tabs")
    assert any(row["Waiting for"].endswith("/locked") for row in page.rows("#waits"))
    assert "do not ship" in page.text("#blame")


def test_from_one_host_to_the_fleet_and_back(scene, browser):
    page = browser
    page.visit(scene.web.daemon.ask("ui")["url"] + scene.range)
    assert "split" in names(page) and "db" not in names(page)
    page.press("Fleet")
    assert {"split", "db"} <= names(page)

    page.choose("#grouping select", "Processes")
    page.press(next(name for name in names(page) if name.startswith("split[")), "#processes")
    assert page.view()["host"] == "web" and page.text(".headline").startswith("split[")
    page.press("sixty", "#functions")
    assert page.rows("#callers") and not page.texts("dialog .note"), page.texts("dialog[open]")
    page.press("Close")

    page.press("This host")
    assert not {"fleet", "host", "pid"} & set(page.view()) and "db" not in names(page)
    page.follow(f"fleet=1&label=role%3Ddb{scene.range}")
    assert "db" in names(page) and "split" not in names(page)
    page.press("label role=db ×")
    assert "split" in names(page)


@pytest.mark.parametrize("fleet", ["", "&fleet=1"])
def test_choosing_and_grouping_by_container_and_pod(scene, browser, fleet):
    page = browser
    for title, name in [("Containers", "postgres"), ("Pods", "db-0"), ("Namespaces", "data"),
                        ("Workloads", "db"), ("Images", "postgres:17"),
                        *[("Units", "web.service")] * bool(fleet)]:
        page.visit(scene.db.daemon.ask("ui")["url"] + scene.range + fleet)
        page.choose("#grouping select", title)
        page.press(name, "#processes")
        assert page.text("#processes [aria-current] button") == page.point_at_box(0.5, 1) == name
        assert ("sixty" if title == "Units" else "hot") in page.texts("#functions button")
