"""Containers by their names, from real engines whose files are not in the usual places."""
import gzip
import json
import os
import shlex
import signal
from types import SimpleNamespace

import pytest

from harness.basics import SOURCE_DIR, as_user, wait_for
from harness.clickhouse import two_shards
from harness.engines import (CRI_O, IMAGE, SECRET, Containerd, Docker, Host, Podman, new_id,
                             start_runc)
from harness.figures import rows_by, warning
from harness.lab import FOREVER
from harness.moments import next_edge
from harness.prometheus import Scrape
from harness.released import FORMAT_1
from harness.schema import validate

POD = "web-6d4b75cb6d-4mtdm"
KEYS = "container_name", "image", "pod", "namespace", "workload"
USER = 54321


def static(lab, source, name):
    return lab.build(source, "-static", name=name)


def names_of(row):
    return tuple(row.get(key) for key in KEYS)


def names_by_command(daemon, *selectors):
    answer = daemon.ask("ps", "--limit", 1000, *selectors)
    validate(answer, "ps")
    return {row["comm"]: names_of(row) for row in answer["rows"]}


def until_sampled(daemon, command):
    """A container's files go with it, and a busy machine may delay its first sample."""
    wait_for(lambda: daemon.samples("--comm", command) >= 20, f"samples of {command}")


def run_in(daemon, job, command):
    """Ends the container once it has been sampled."""
    until_sampled(daemon, command)
    for pid in daemon.pids("--comm", command):
        os.kill(pid, signal.SIGKILL)
    job.wait(128 + signal.SIGKILL)


@pytest.fixture(scope="module")
def scene(shared_lab):
    """All its containers have been removed."""
    lab = shared_lab
    host = Host(lab, *(static(lab, "spin", name) for name in ("pause", "app", "db", "cache")),
                static(lab, "mortal", "mortal"))
    daemon = lab.start_daemon("--listen", "127.0.0.1:0", "--wait-frequency", 10)
    containerd, podman, sandbox, app = Containerd(host), Podman(host), new_id(), new_id()

    pause = containerd.start(sandbox, "shop", POD, None, "/pause", FOREVER)
    until_sampled(daemon, "pause")
    run_in(daemon, containerd.start(app, "shop", POD, "app", "/app", FOREVER, sandbox=sandbox),
           "app")
    run_in(daemon, pause, "pause")
    crash = podman.start("worker", "/mortal", "segfault", 1.2, keep=True)
    run_in(daemon, podman.start("db", "/cache", FOREVER), "cache")
    run_in(daemon, start_runc(host, CRI_O, "/db", FOREVER), "db")
    crash.wait(128 + signal.SIGSEGV)
    wait_for(lambda: any(row["kind"] == "signal" for row in
                         daemon.ask("events", "--comm", "mortal")["rows"]), "the crash")
    host.run(*podman.command, "rm", "worker")
    daemon.wait_until_stored(next_edge())
    return SimpleNamespace(daemon=daemon, app=app, lab=lab)


def test_each_engines_names_outlast_its_container(scene):
    names = names_by_command(scene.daemon)
    assert names["app"] == ("app", IMAGE, POD, "shop", "web")
    assert names["pause"] == ("POD", None, POD, "shop", "web")
    assert names["db"] == ("postgres", "postgres:17", "db-0", "data", "db")
    assert names["cache"] == ("db", IMAGE, None, None, None)
    assert names["podman"] == (None,) * 5


@pytest.mark.parametrize("selectors, commands", [
    ("--container db", "cache"),
    ("--container app --container postgres", "app db"),
    ("--image shop", "app cache mortal"),
    ("--image postgres:16", ""),
    (f"--pod pod/{POD}", "app pause"),
    (f"--pod {POD} --container app", "app"),
    ("--namespace data", "db"),
    ("--workload deploy/web", "app pause"),
    ("--workload web --namespace data", ""),
])
def test_selectors(scene, selectors, commands):
    """By wall time, because `mortal` may sleep through every CPU sample."""
    chosen = names_by_command(scene.daemon, "--kind", "wall", *selectors.split()).keys()
    assert chosen & {"pause", "app", "db", "cache", "mortal", "podman"} == set(commands.split())


def test_a_name_and_an_id_may_be_given_together(scene):
    chosen = names_by_command(scene.daemon, "--container", scene.app[:12], "--container", "db")
    assert chosen.keys() & {"pause", "app", "db", "cache"} == {"app", "cache"}


def test_a_slip_gets_a_suggestion(scene):
    for selector, advice in [("--pod web", f"--pod {POD}"), ("--container postgre", "postgres")]:
        answer = scene.daemon.ask("top", *selector.split())
        assert advice in warning(answer, "no_samples")


@pytest.mark.parametrize("by, key, name", [
    ("container", "container_name", "postgres"), ("image", "image", "postgres:17"),
    ("pod", "pod", "db-0"), ("namespace", "namespace", "data"), ("workload", "workload", "db")])
def test_by(scene, by, key, name):
    row = rows_by(scene.daemon.ask("top", "--by", by), key)[name]
    assert row["self_samples"] == scene.daemon.samples("--namespace", "data")
    for question in "top", "waits", "timeline":
        assert name in scene.daemon.profctl(question, "--by", by, "--namespace", "data").stdout


def test_the_text_says_where(scene):
    assert f"pod shop/{POD} (app)" in scene.daemon.profctl("ps", "--comm", "app").stdout
    assert "mortal in worker" in scene.daemon.profctl("events", "--comm", "mortal").stdout
    assert "in container worker" in scene.daemon.profctl("memory", "--comm", "mortal").stdout

    answer = scene.daemon.ask("why", "--container", "worker")
    validate(answer, "why")
    crash = rows_by({"rows": answer["incidents"]}, "verdict")["crash"]
    assert names_of(crash)[:2] == ("worker", IMAGE) and "in container worker" in crash["details"]


def test_metrics_need_the_token(scene):
    metric = "profd_container_cpu_seconds_total"
    seconds = Scrape(scene.daemon).total(metric, container="app", image=IMAGE, pod=POD,
                                         namespace="shop", workload="web")
    assert seconds == pytest.approx(scene.daemon.ask("ps", "--container", "app")["seconds"])
    assert POD not in scene.daemon.get("/metrics").text


def test_exports_have_the_names_and_nothing_else_of_those_files(scene, lab):
    scene.daemon.profctl("export", "--output", lab.folder / "cpu.pb.gz")
    scene.daemon.profctl("export", "--output", lab.folder / "all.db")
    pprof = gzip.decompress((lab.folder / "cpu.pb.gz").read_bytes())
    assert all(word.encode() in pprof for word in (*KEYS, POD, IMAGE))
    assert SECRET.encode() not in pprof and SECRET not in scene.daemon.log()

    reader = lab.start_daemon("--serve-only", "--database", lab.folder / "all.db")
    assert names_by_command(reader, "--since", "1h", "--workload", "web")["app"][2] == POD


@pytest.mark.extended
@pytest.mark.parametrize("capture", ["bpf", "perf"])
def test_a_container_that_is_older_than_profd(lab, capture):
    host = Host(lab, static(lab, "spin", "old"))
    Podman(host).start("old", "/old", FOREVER)
    wait_for(lambda: any(path.read_text() for path in
                         host.cgroup.folder.glob("libpod-*/cgroup.procs")), "the container")
    daemon = lab.start_daemon("--capture", capture, scope=["--only-cgroup", host.cgroup.path])
    until_sampled(daemon, "old")
    assert names_by_command(daemon)["old"][:2] == ("old", IMAGE)


@pytest.mark.extended
def test_docker(lab):
    host = Host(lab, static(lab, "spin", "web"))
    daemon = lab.start_daemon()
    job = Docker(host).start("shop-web-1", "/web", FOREVER,
                             labels=["com.docker.compose.service=web",
                                     "com.docker.compose.project=shop",
                                     "io.kubernetes.pod.name=from-the-image"])
    run_in(daemon, job, "web")
    assert names_by_command(daemon)["web"] == ("shop-web-1", IMAGE, None, "shop", "web")


def test_without_a_monitor_the_kubelets_link_serves_and_else_the_id(lab):
    host, linked, unknown = Host(lab), new_id(), new_id()
    host.run("sh", "-c", 'mkdir /var/log/containers && ln -s gone "/var/log/containers/$0"',
             f"kube-proxy-h7xql_kube-system_the-proxy-{linked}.log")
    daemon = lab.start_daemon(wrapper=host.enter)
    for name, container in ("linked", f"{linked}/init.scope"), ("unknown", unknown):
        lab.run(*host.cgroup.child(container).enter(), lab.build("spin", name=name), 0.05)
        until_sampled(daemon, name)
    names = names_by_command(daemon)
    assert names["linked"] == ("the-proxy", None, "kube-proxy-h7xql", "kube-system", "kube-proxy")
    assert names["unknown"] == (unknown[:12], None, None, None, None)


@pytest.mark.parametrize("owner, text, name", [
    (USER, json.dumps({"annotations": {"nerdctl/name": "\x1b[2J mine"}}), "\x1b[2J mine"),
    (0, json.dumps({"annotations": {"nerdctl/name": "root's"}}), None),
    (USER, '{"annotations": {"nerdctl/name": "huge"}, "x": [' + "{}," * 10**6 + "{}]}", None),
    (USER, None, None),
], ids=["own", "another's", "huge", "fifo"])
def test_a_user_who_makes_cgroups_gets_only_their_own_files_read(lab, daemon, owner, text, name):
    container, delegated = new_id(), lab.make_cgroup()
    os.chown(delegated.folder, USER, USER)
    config = lab.folder / "config.json"
    config.write_text(text) if text else os.mkfifo(config)
    os.chown(config, owner, owner)
    command = shlex.join([str(lab.build("spin")), str(FOREVER)])
    lab.start(*delegated.child(f"libpod-{container}.scope").enter(), *as_user(USER), "sh", "-c",
              f"{command}; :", "-b", lab.folder, container)
    wait_for(lambda: daemon.samples("--comm", "spin", "--container", name or container[:12]) > 50,
             "samples under that name")
    if not name:
        assert names_by_command(daemon)["spin"][0] == container[:12]
    assert "\x1b" not in daemon.profctl("ps").stdout


@pytest.mark.extended
def test_why_tells_two_containers_of_one_command_apart(lab):
    host = Host(lab, static(lab, "troubled", "java"))
    daemon = lab.start_daemon("--wait-frequency", 10)
    for pod, mode in ("cart-0", "sound"), ("db-0", "lock"):
        start_runc(host, {**CRI_O, "io.kubernetes.pod.name": pod}, "/java", mode)
        pid, = wait_for(lambda: daemon.pids("--comm", "java", "--pod", pod), "the service")
    for _ in range(5):
        next_edge()
    os.kill(pid, signal.SIGUSR1)

    def locks():
        return [each for each in daemon.ask("why", "--comm", "java")["incidents"]
                if each["verdict"] == "lock"]

    incident, = wait_for(locks, "the incident")
    assert incident["details"][0] == "in pod data/db-0 (postgres)"
    assert "--pod db-0" in incident["next"]
    assert daemon.ask(*shlex.split(incident["next"])[1:])["rows"][0]["by"]["pod"] == "db-0"


@pytest.mark.extended
def test_a_new_pod_of_a_workload_is_a_restart_and_another_workloads_is_not(lab):
    host = Host(lab, static(lab, "mortal", "api"))
    daemon = lab.start_daemon("--wait-frequency", 10)
    for pod in "web-6d4b75cb6d-4mtdm", "cart-6d4b75cb6d-4mtdm", "web-957c9d6ff-pkzgw":
        start_runc(host, {**CRI_O, "io.kubernetes.pod.name": pod}, "/api", 1, 2).wait(1)

    def starts():
        rows = [(row["kind"], row["workload"]) for row in
                daemon.ask("events", "--comm", "api")["rows"] if row["kind"] != "exit"]
        return len(rows) == 3 and rows

    assert wait_for(starts, "the events") == [("start", "web"), ("start", "cart"),
                                              ("restart", "web")]


@pytest.mark.extended
def test_why_keeps_the_crashes_of_two_workloads_apart(lab):
    host = Host(lab, static(lab, "mortal", "api"))
    daemon = lab.start_daemon("--wait-frequency", 10)
    for pod in "web-0", "cart-0", "web-0":
        start_runc(host, {**CRI_O, "io.kubernetes.pod.name": pod}, "/api", "segfault",
                   2).wait(128 + signal.SIGSEGV)
    wait_for(lambda: [row["kind"] for row in daemon.ask("events", "--comm", "api")["rows"]]
             .count("signal") == 3, "the crashes")

    crashes = daemon.ask("why", "--comm", "api")["incidents"]
    assert {each["details"][0]: "2 times" in each["summary"] for each in crashes} == {
        "in pod data/web-0 (postgres)": True, "in pod data/cart-0 (postgres)": False}


@pytest.mark.extended
@pytest.mark.parametrize("end, status, words", [("segfault", 128 + signal.SIGSEGV, "SIGSEGV"),
                                                (3, 3, "code 3")])
def test_a_loop_of_containers_with_new_names_is_one_incident(lab, end, status, words):
    """Podman and its monitor exit with each container's status."""
    podman = Podman(Host(lab, static(lab, "mortal", "api")))
    daemon = lab.start_daemon("--wait-frequency", 10)
    for run in range(7):
        podman.start(f"run-{run}", "/api", end, 2).wait(status)
    wait_for(lambda: sum(row["kind"] == "exit" for row in
                         daemon.ask("events", "--comm", "podman")["rows"]) >= 7, "the exits")

    crash, = (each for each in daemon.ask("why")["incidents"] if each["verdict"] == "crash")
    assert crash["comm"] == "api" and words in crash["summary"] and "7 times" in crash["summary"]


def upgrade_statements():
    text = (SOURCE_DIR / "docs/fleet.md").read_text()
    return text.split("## Upgrading")[1].split("```sql")[1].split("```")[0].split(";")[:-1]


@pytest.mark.extended
@pytest.mark.parametrize("database", ["profd_shard", "profd"], ids=["one server", "cluster"])
def test_a_fleet_with_the_released_tables(lab, database):
    host = Host(lab, static(lab, "spin", "before"), static(lab, "spin", "after"))
    with two_shards(lab.folder, FORMAT_1.tables) as shards:
        daemon = lab.start_daemon("--fleet-url", shards[0].url, "--fleet-database", database)

        def ship(command):
            run_in(daemon, start_runc(host, CRI_O, f"/{command}", FOREVER), command)
            wait_for(lambda: daemon.ask("status")["fleet"]["shipped_buckets"], "the tables")
            wait_for(lambda: daemon.samples("--fleet", "--comm", command) >= 20, "shipping")
            return names_by_command(daemon, "--fleet")[command]

        if database == "profd":
            assert ship("before") == (None,) * 5 and "without their names" in daemon.log()
            assert "Upgrading" in daemon.profctl("ps", "--fleet", "--pod", "db-0", status=1).stderr
            for statement in upgrade_statements():
                for server in shards:
                    server.sql(statement)
        assert ship("after") == ("postgres", "postgres:17", "db-0", "data", "db")
        for selector in "--container postgres", "--image postgres --workload db":
            assert "after" in names_by_command(daemon, "--fleet", *selector.split())
        assert not names_by_command(daemon, "--fleet", "--container", "db-0")
        assert "db" in rows_by(daemon.ask("top", "--fleet", "--by", "workload"), "workload")


@pytest.mark.extended
def test_a_new_fleet_gets_the_names_in_earlier_history(lab):
    host = Host(lab, static(lab, "spin", "db"))
    daemon = lab.start_daemon("--host-name", "node-1")
    run_in(daemon, start_runc(host, CRI_O, "/db", FOREVER), "db")
    recorded = daemon.samples("--pod", "db-0", "--through", "main")
    daemon.stop()
    with two_shards(lab.folder) as shards:
        daemon = lab.start_daemon("--host-name", "node-1", "--label", "cluster=west",
                                  "--fleet-url", shards[0].url)
        wait_for(lambda: daemon.ask("status")["fleet"]["shipped_buckets"], "the tables")
        wait_for(lambda: daemon.samples("--fleet", "--host", "node-1", "--label", "cluster=west",
                                        "--pod", "db-0", "--through", "main") >= recorded > 0,
                 "the earlier history")
