"""`why` finds two classic incidents of a stock redis-server that is under steady load."""
import os
import re
import socket
import subprocess
import time
from operator import itemgetter
from types import SimpleNamespace

import pytest

from harness.basics import run, wait_for
from harness.figures import warning_codes
from harness.lab import FOREVER
from harness.moments import follow, next_edge, window
from harness.schema import validate

# Against a base with about none, even a tenth as many are far beyond chance.
SAMPLES = 200
QUIET_BUCKETS = 3


class Redis:
    def __init__(self, lab):
        with socket.create_server(("127.0.0.1", 0)) as probe:
            self.address = ["-h", "127.0.0.1", "-p", probe.getsockname()[1]]
        self.pid = lab.start("redis-server", "--bind", "127.0.0.1", "--port", self.address[-1],
                             "--dir", lab.make_disk_folder(), "--logfile", lab.folder / "redis.log",
                             "--save", "", "--appendonly", "yes",
                             "--auto-aof-rewrite-percentage", 0,
                             "--enable-debug-command", "local").pid
        wait_for(self._is_up, "redis-server to start")

    def _is_up(self):
        info = subprocess.run(["redis-cli", *map(str, self.address), "info"], capture_output=True,
                              text=True).stdout
        return f"process_id:{self.pid}\n" in info and "loading:0" in info

    def tell(self, *command):
        assert run("redis-cli", *self.address, *command).stdout == "OK\n"


def stay_quiet():
    for _ in range(QUIET_BUCKETS):
        edge = next_edge()
    return edge


@pytest.fixture(scope="module")
def scene(shared_lab):
    lab = shared_lab
    redis = Redis(lab)
    redis.tell("debug", "populate", 100000)
    # One client at a time, so that every write is synced by itself.
    load = lab.start("sh", "-c", 'exec "$@" >/dev/null', "sh", "redis-benchmark", *redis.address,
                     "-c", 1, "-t", "set", "-r", 1000, "-n", 10 ** 9, "-q")
    daemon = lab.start_daemon("--wait-frequency", 20)
    daemon.wait_for_samples(SAMPLES, "--pid", redis.pid)

    def wait_for_time_in(function, since):
        selectors = ["--since", f"@{since}", "--pid", redis.pid, "--through", function]
        # On a slow disk it is the scans that add up, and on a fast one the CPU samples.
        wait_for(lambda: daemon.samples(*selectors) >= SAMPLES
                 or daemon.samples(*selectors, "--kind", "wall") >= SAMPLES / 5, function)

    keys_since = stay_quiet()
    loop = lab.start("sh", "-c", 'exec "$@" >/dev/null', "sh", "redis-cli", *redis.address,
                     "-r", -1, "keys", "*none*")
    wait_for_time_in("keysCommand", keys_since)
    next_edge()
    loop.kill()
    keys = (keys_since, time.time())

    sync_since = stay_quiet()
    redis.tell("config", "set", "appendfsync", "always")
    wait_for_time_in("fdatasync", sync_since)
    next_edge()
    redis.tell("config", "set", "appendfsync", "everysec")
    sync = (sync_since, time.time())

    end = stay_quiet()
    load.kill()
    asked = window(keys_since - 1, end)

    def settled_answer():
        answer = daemon.ask("why", *asked)
        return "symbols_pending" not in warning_codes(answer) and answer

    return SimpleNamespace(daemon=daemon, pid=redis.pid, keys=keys, sync=sync, asked=asked,
                           answer=wait_for(settled_answer, "names"))


def rises_during(scene, incident, function):
    """Those that lie within the incident, give or take the buckets at its ends."""
    since, until = incident
    found = [change for change in scene.answer["changes"]
             if change["function"] == function and change["cores"] > change["base_cores"]
             and since - 1 <= change["since"] and change["until"] <= until + 2]
    assert found, (incident, scene.daemon.profctl("why", *scene.asked, "--limit", 99).stdout)
    assert {(change["comm"], change["pid"]) for change in found} == {("redis-server", scene.pid)}
    return found


def test_a_loop_of_keys(scene):
    change = min(rises_during(scene, scene.keys, "keysCommand"), key=itemgetter("base_cores"))
    # The last KEYS may run on into the next bucket, which counts for the base.
    assert change["kind"] == "cpu" and change["base_cores"] < change["cores"] / 20
    callers = follow(scene.daemon, change)["callers"]
    assert callers["function"] == "keysCommand" and callers["samples"] > 0


def test_a_stretch_of_appendfsync_always(scene):
    for change in rises_during(scene, scene.sync, "fdatasync"):
        assert "fdatasync" in str(follow(scene.daemon, change))


def test_the_answer_in_both_forms(scene):
    validate(scene.answer, "why")
    text = scene.daemon.profctl("why", *scene.asked, "--limit", 99, "--changes").stdout
    assert "CPU in keysCommand rose from 0.00 to" in text
    listed = scene.answer["changes"] + scene.answer["incidents"]
    assert text.count("\n  next: profctl ") == len(listed)
    assert "host, unchanged: " in text


def test_every_next_command_finds_its_process(scene):
    for change in scene.answer["changes"]:
        answer = follow(scene.daemon, change)
        assert answer["samples"] + answer.get("base", answer)["samples"] > 0, change


@pytest.mark.extended
def test_an_event_loop_is_blocked_while_it_waits_for_a_cpu_too(lab):
    redis, cpu = Redis(lab), min(os.sched_getaffinity(0))
    redis.tell("debug", "populate", 100000)
    os.sched_setaffinity(redis.pid, [cpu])
    lab.start("taskset", "--cpu-list", cpu, lab.build("spin"), FOREVER)
    daemon = lab.start_daemon("--wait-frequency", 20)
    for _ in range(2):
        since = stay_quiet()
    for _ in range(3):
        lab.start("sh", "-c", 'exec "$@" >/dev/null', "sh", "redis-cli", *redis.address,
                  "-r", -1, "keys", "*none*")
    for _ in range(3):
        until = stay_quiet()

    answer = daemon.ask("why", *window(since - QUIET_BUCKETS, until), "--pid", redis.pid)
    summary, = (each["summary"] for each in answer["incidents"] if each["verdict"] == "cpu")
    assert int(re.search(r"event loop blocked (\d+)%", summary)[1]) > 70, "it ran for half at most"
