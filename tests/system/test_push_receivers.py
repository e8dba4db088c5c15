"""The OpenTelemetry Collector, and Pyroscope's published API, read what profctl shows."""
import contextlib
import os
import signal
import sqlite3
import time
from types import SimpleNamespace

import pytest

from harness.basics import as_user, wait_for
from harness.engines import Host, new_id, runc_bundle
from harness.lab import FOREVER
from harness.names import WORKLOADS, settled
from harness.profiles import stacks_in, stacks_told
from harness.receivers import PATHS, Real, wait_until_sent
from harness.released import FORMAT_1
from harness.runtimes import DEBIAN_PYTHON, PROGRAMS
from harness.workloads import ODD_NAMES, in_json

ALICE = 61001
LABELS = ["region=west", "role=web", "role=db", "app.kubernetes.io/part-of=shop", "__name__=x",
          "service_name=x", "service.name=x", "9lives=" + "é" * 1500]

pytestmark = pytest.mark.extended
both = pytest.mark.parametrize("name", PATHS)


@pytest.fixture(scope="module")
def scene(shared_lab):
    """The receivers start only when every line is known, so both sides have the same names."""
    lab = shared_lab
    with contextlib.ExitStack() as stack:
        receivers = {name: Real(stack, lab, name) for name in PATHS}
        flags = ["--host-name", "web-1", "--push-kinds", "cpu, Wall", "--wait-frequency", 50,
                 *[f"--label={label}" for label in LABELS],
                 *[f"--{name}-url={receiver.url}" for name, receiver in receivers.items()]]
        daemon = lab.start_daemon(*flags)
        since = int(time.time()) - 1
        jobs = {"named": lab.run(*as_user(ALICE), lab.build("named"), 0.3),
                "python": lab.run(DEBIAN_PYTHON, PROGRAMS / "split.py", 0.5),
                "sleep": lab.run("sleep", 0.5)}
        for odd in ODD_NAMES:
            lab.run(lab.build("spin"), 0.04, odd)
        until = int(time.time()) + 1
        daemon.wait_until_stored(until)
        window = ["--since", f"@{since}", "--until", f"@{until}"]
        told = {kind: settled(daemon, "stacks", "--kind", kind, *window)
                for kind in ("cpu", "wall")}
        daemon.stop()

        for receiver in receivers.values():
            receiver.start()
        daemon = lab.start_daemon(*flags)
        status = {name: wait_until_sent(daemon, name, until) for name in receivers}
        got = {name: [profile for profile in receiver.profiles() if profile.since_ns < until * 1e9]
               for name, receiver in receivers.items()}
        yield SimpleNamespace(daemon=daemon, jobs=jobs, told=told, got=got, status=status,
                              window=window, receivers=receivers)


def of_kind(profiles, kind):
    return [profile for profile in profiles if profile.type == f"{kind}/nanoseconds"]


def of_command(scene, name, command, kind="cpu"):
    key = "comm" if name == "pyroscope" else "process.executable.name"
    return [profile for profile in of_kind(scene.got[name], kind) if profile.labels[key] == command]


def sample_in(profiles, function):
    return next(sample for profile in profiles for sample in profile.samples
                if function in sample.first_lines)


@both
@pytest.mark.parametrize("kind", ["cpu", "wall"])
def test_totals_and_stacks_are_those_of_profctl(scene, name, kind):
    got = stacks_in(of_kind(scene.got[name], kind))
    assert got == stacks_told(scene.told[kind]) and len(got) > 10
    assert sum(got.values()) == round(scene.told[kind]["seconds"] * 1e9)
    assert scene.status[name]["refused_buckets"] == 0


@both
def test_each_second_and_command_has_its_own_time(scene, name):
    profile = max(of_command(scene, name, "named"), key=lambda each: each.duration_ns)
    second = profile.since_ns // 10**9
    told = scene.daemon.ask("ps", "--comm", "named", "--since", f"@{second}",
                            "--until", f"@{second + 1}")
    assert sum(stacks_in([profile]).values()) == round(told["seconds"] * 1e9)
    assert profile.since_ns + profile.duration_ns == (second + 1) * 10**9
    assert all(of_command(scene, name, in_json(odd)) for odd in ODD_NAMES)


@both
def test_functions_have_their_first_lines(scene, name):
    for command, source, function, text in [
            ("named", WORKLOADS / "named.c", "middle", "INLINE void middle(void)"),
            ("python3", PROGRAMS / "split.py", "sixty", "def sixty(")]:
        line = sample_in(of_command(scene, name, command), function).first_lines[function]
        assert source.read_text().splitlines()[line - 1].startswith(text)


def test_opentelemetry_gets_its_own_names(scene):
    labels = of_command(scene, "otlp", "named")[0].labels
    assert labels.items() >= {
        "host.name": "web-1", "process.pid": scene.jobs["named"].pid, "process.user.id": ALICE,
        "region": "west", "role": "web,db", "app.kubernetes.io/part-of": "shop"}.items()
    assert labels["service.name"] != "x"

    sample = sample_in(of_command(scene, "otlp", "python3"), "sixty")
    assert (sample.frame_types["sixty"], sample.frame_types["Py_RunMain"]) == ("cpython", "native")
    assert sample.labels["thread.name"] == "python3"

    asleep = sample_in(of_command(scene, "otlp", "sleep", "wall"), "do_nanosleep")
    assert asleep.frame_types["do_nanosleep"] == "kernel"
    assert asleep.labels.items() >= {"thread.id": scene.jobs["sleep"].pid,
                                     "profd.cause": "sleep"}.items()


def test_pyroscope_gets_its_own_names_and_few_series(scene):
    assert of_command(scene, "pyroscope", "named")[0].labels.items() >= {
        "__name__": "process_cpu", "host": "web-1", "role": "web,db", "label___name__": "x",
        "app_kubernetes_io_part_of": "shop", "label_9lives": "é" * 1024}.items()
    assert {(profile.labels["__name__"], profile.labels["cause"])
            for profile in of_command(scene, "pyroscope", "sleep", "wall")} >= {("wall", "sleep")}
    assert not any(sample.labels for profile in scene.got["pyroscope"]
                   for sample in profile.samples)


def test_a_pod_and_a_service_go_by_their_names(lab):
    host = Host(lab, lab.build("spin", "-static", name="app"))
    container, unit = new_id(), lab.make_cgroup().child("mail@7.service")
    bundle = runc_bundle(host, container, {
        "io.kubernetes.container.name": "api", "io.kubernetes.pod.namespace": "shop",
        "io.kubernetes.pod.name": "web-6d4b75cb6d-4mtdm",
        "io.kubernetes.cri-o.ImageName": "localhost:5000/shop:1.2"}, "/app", FOREVER)

    def labels_in(receiver, key, value):
        return wait_for(lambda: next((profile.labels for profile in receiver.profiles()
                                      if profile.labels.get(key) == value), None), value).items()

    with contextlib.ExitStack() as stack:
        otlp, pyroscope = receivers = [Real(stack, lab, name) for name in PATHS]
        for receiver in receivers:
            receiver.start()
        daemon = lab.start_daemon(*[f"--{each.name}-url={each.url}" for each in receivers])
        lab.run(*unit.enter(), lab.build("spin"), 0.1)
        job = host.start("runc", "run", "--bundle", bundle, container)
        assert labels_in(otlp, "process.executable.name", "app") >= {
            "service.name": "web", "container.id": container, "container.name": "api",
            "container.image.name": "localhost:5000/shop", "container.image.tags": ["1.2"],
            "k8s.namespace.name": "shop", "k8s.pod.name": "web-6d4b75cb6d-4mtdm",
            "k8s.container.name": "api"}.items()
        assert labels_in(pyroscope, "comm", "app") >= {
            "service_name": "web", "namespace": "shop", "pod": "web-6d4b75cb6d-4mtdm",
            "container": "api", "image": "localhost:5000/shop:1.2"}.items()
        assert ("service.name", "mail") in labels_in(otlp, "process.executable.name", "spin")
        assert ("service_name", "mail") in labels_in(pyroscope, "comm", "spin")
        os.kill(*daemon.pids("--comm", "app"), signal.SIGKILL)
        job.wait(128 + signal.SIGKILL)


def test_the_port_for_grpc_is_told_from_that_for_http(scene, lab):
    daemon = lab.start_daemon(f"--otlp-url=http://127.0.0.1:{scene.receivers['otlp'].grpc_port}")
    lab.start(lab.build("spin"), FOREVER)
    wait_for(lambda: "not for gRPC" in daemon.problems().get("otlp", ""), "the hint")


def test_old_history_goes_only_where_it_is_owed_and_wanted(lab):
    """Pyroscope has been down for long, and the Collector is new."""
    FORMAT_1.install(lab)
    with contextlib.closing(sqlite3.connect(lab.database)) as database, database:
        [(first, last)] = database.execute("SELECT min(id), max(id) FROM buckets WHERE id > 0")
        database.execute("INSERT INTO shipping VALUES ('pyroscope', ?, 1)", [first - 1])
    with contextlib.ExitStack() as stack:
        receivers = [Real(stack, lab, name) for name in PATHS]
        for receiver in receivers:
            receiver.start()
        began_ns = time.time_ns() - 10**9
        daemon = lab.start_daemon("--retention", "10y", "--detail-retention", "10y",
                                  *[f"--{each.name}-url={each.url}" for each in receivers])
        job = lab.run(lab.build("spin"), 0.1)
        otlp, pyroscope = (wait_until_sent(daemon, name) for name in PATHS)
        assert (otlp["expired_buckets"], pyroscope["refused_buckets"]) == (0, 0)
        assert 0 < pyroscope["expired_buckets"] <= last - first + 1
        for receiver in receivers:
            assert min(profile.since_ns for profile in receiver.profiles()) >= began_ns
            assert sum(stacks_in(receiver.profiles()).values()) >= \
                round(daemon.ask("ps", "--pid", job.pid)["seconds"] * 1e9) > 0
