"""Waits in runtimes, libraries and servers get their true causes."""
import shutil
import sqlite3
from pathlib import Path

import pytest

from harness.basics import SOURCE_DIR, run, wait_for
from harness.databases import MariaDB, Postgres
from harness.runtimes import PROGRAMS, build_go, build_java, java, node, python, with_conda
from harness.schema import validate
from harness.unwinding import settled
from harness.waits import (Waiters, from_now, main_causes, seconds_by, start_recording,
                           wait_for_seconds)

WORKLOADS = SOURCE_DIR / "tests/workloads"
JAVAS = ["debian", *with_conda("openjdk=8", "openjdk=11", "openjdk=21", "openjdk=25")]
FREE_THREADED = with_conda("python-freethreading=3.13", "python-freethreading=3.14")
PYTHONS = ["debian", *with_conda("python=3.9", "python=3.10", "python=3.12", "python=3.13",
                                 "python=3.14")]
BUSY = {"cpu", "runqueue"}


@pytest.fixture
def daemon(lab):
    return start_recording(lab, "bpf", "--wait-frequency", 20)


@pytest.fixture(scope="module")
def classes(shared_lab):
    return build_java(shared_lab.folder, "Waits.java")


def thread_names(pid):
    return [path.read_text().strip() for path in Path(f"/proc/{pid}/task").glob("*/comm")]


def settle(daemon, job, name, count, seconds=0.5):
    """Returns the selectors for some time after that many threads have `name` in theirs."""
    wait_for(lambda: sum(name in found for found in thread_names(job.pid)) >= count, "the threads")
    window = "--pid", job.pid, *from_now()
    wait_for_seconds(daemon, seconds, *window)
    return window


def assert_as_named(daemon, job, count):
    """Returns the window, and the causes of the threads that are not the workload's own."""
    window = settle(daemon, job, "-", count)

    def split():
        causes = main_causes(daemon, *window)
        own = {name: cause for name, cause in causes.items()
               if name.partition("-")[0] in ("lock", "idle", "pipe", "child", "sleep", "other")}
        return len(own) == count and not BUSY & set(own.values()) and (own, causes)

    own, causes = wait_for(split, "the threads to come to rest")
    assert own == {name: name.partition("-")[0] for name in own}
    return window, {name: cause for name, cause in causes.items() if name not in own}


def blame_rows(daemon, *selectors):
    return [row for row in settled(daemon, "blame", *selectors)["rows"] if row["cause"] == "lock"]


def share_of(rows, test):
    return sum(row["seconds"] for row in rows if row["by"] and test(row)) / \
        sum(row["seconds"] for row in rows)


@pytest.mark.parametrize("which", JAVAS)
def test_java(lab, daemon, classes, which):
    job = lab.start(java(which), "-XX:+UseG1GC", "-cp", classes, "Waits", "causes")
    wait_for(lambda: {"idle-pool", "other-park"} <= set(thread_names(job.pid)), "the threads")
    window, others = assert_as_named(daemon, job, 15)

    assert set(others.values()) - BUSY == {"idle"}, others
    for thread in "lock-monitor", "lock-reentrant", "lock-read":
        row = blame_rows(daemon, *window, "--thread", thread)[0]
        assert (row["evidence"], row["by"]["thread"], row["by"]["function"]) == \
            ("owner", "sleep-holder", "Waits.holdsAsleep(long)"), thread
        assert row["waiter"]["function"].startswith("Waits.wants")


def test_a_jvm_that_was_sampled_as_it_started_has_its_owners(lab, classes):
    """Without its archive of classes, a JVM takes longer to lay them out."""
    daemon = start_recording(lab, "bpf", "--wait-frequency", 20, "--frequency", 1999)

    for _ in range(4):
        job = lab.start(java("debian"), "-Xshare:off", "-cp", classes, "Waits", "causes")
        wait_for(lambda: "idle-pool" in thread_names(job.pid), "the threads")
        window, _ = assert_as_named(daemon, job, 15)

        assert blame_rows(daemon, *window, "--thread", "lock-reentrant")[0]["evidence"] == "owner"


@pytest.mark.parametrize("which", JAVAS)
def test_a_convoy_on_a_monitor(lab, daemon, classes, which):
    job = lab.start(java(which), "-cp", classes, "Waits", "convoy")
    window = settle(daemon, job, "worker", 6, 2)
    row = settled(daemon, "waits", *window)["rows"][0]

    assert (row["cause"], row["mostly"]["function"]) == \
        ("lock", "Waits.wantsMonitor(java.lang.Object, long)")
    assert row["target"].startswith("monitor 0x") and 4 < row["threads"] < 5.5
    assert share_of(blame_rows(daemon, *window),
                    lambda row: row["by"]["function"] == "Waits.holdsAsleep(long)") > 0.8


@pytest.mark.extended_variants
@pytest.mark.parametrize("collector", ["G1", "Parallel", "Serial"])
def test_threads_that_a_collection_stops(lab, daemon, classes, collector):
    job = lab.start(java("debian"), f"-XX:+Use{collector}GC", "-Xmx160m", "-cp", classes, "Waits",
                    "garbage")
    window = settle(daemon, job, "worker", 3, 2)
    blocked = seconds_by(daemon.ask("waits", *window, "--thread", "worker"), "cause")

    assert blocked["gc"] > 0.8 * sum(blocked[cause] for cause in set(blocked) - BUSY), blocked


@pytest.mark.parametrize("which", [*PYTHONS, *FREE_THREADED])
def test_python(lab, daemon, which):
    assert_as_named(daemon, lab.start(python(which), PROGRAMS / "waits.py", "causes"), 13)


@pytest.mark.parametrize("which", PYTHONS)
def test_a_fight_for_the_gil(lab, daemon, which):
    job = lab.start(python(which), PROGRAMS / "waits.py", "gil")
    window = settle(daemon, job, "worker", 4, 10)  # so that one late scan weighs little
    answer = settled(daemon, "waits", *window, "--thread", "worker")

    assert [(row["cause"], row["target"]) for row in answer["rows"]
            if row["cause"] not in BUSY and row["threads"] > 0.1] == [("lock", "GIL")]
    assert share_of(blame_rows(daemon, *window), lambda row: (
        row["evidence"], row["by"]["function"]) == ("owner", "holds_the_gil")) > 0.8


if FREE_THREADED:
    @pytest.mark.parametrize("which", FREE_THREADED)
    def test_a_collection_stops_a_free_thread(lab, daemon, which):
        job = lab.start(python(which), PROGRAMS / "waits.py", "garbage")
        window = settle(daemon, job, "worker", 1, 2)
        blocked = seconds_by(daemon.ask("waits", *window, "--thread", "worker"), "cause")

        assert blocked["gc"] > 0.8 * sum(blocked[cause] for cause in set(blocked) - BUSY)


@pytest.mark.parametrize("which", ["debian", *with_conda("nodejs=18", "nodejs=26")])
def test_an_idle_node_is_idle(lab, daemon, which):
    job = lab.start(node(which), "-e", "require('fs').stat('.', () => process.title = 'rests');"
                                       "setTimeout(() => 0, 1e6)")
    window = settle(daemon, job, "rests", 1)
    assert set(seconds_by(daemon.ask("waits", *window), "cause")) - BUSY == {"idle"}


def test_cxx(lab, daemon):
    run("g++", "-O2", "-pthread", WORKLOADS / "waits.cc", "-o", lab.folder / "waits")
    assert_as_named(daemon, lab.start(lab.folder / "waits"), 5)


@pytest.mark.extended_variants
@pytest.mark.parametrize("rustc", sorted({"/usr/bin/rustc", shutil.which("rustc")} - {None}))
def test_rust(lab, daemon, rustc):
    run(rustc, "-O", "--edition=2021", WORKLOADS / "waits.rs", "-o", lab.folder / "waits")
    assert_as_named(daemon, lab.start(lab.folder / "waits"), 5)


def test_musl(lab, daemon):
    waiters = Waiters(lab, "mutex", "condition", compiler="musl-gcc")
    causes = main_causes(daemon, *settle(daemon, waiters.job, "mutex", 1))
    assert causes == {"mutex": "lock", "condition": "idle", "waiters": "child"}


@pytest.mark.parametrize("flags", [["-ldflags=-s -w"], pytest.param(
    ["-buildmode=pie"], marks=pytest.mark.extended)], ids=["stripped", "pie"])
@pytest.mark.parametrize("which", ["debian", *with_conda("go=1.22", "go=1.25")])
def test_parked_goroutines(lab, daemon, which, flags):
    job = lab.start(build_go(lab, which, "parked.go", *flags))
    wait_for(lambda: len(daemon.ask("waits", "--pid", job.pid)["coroutines"]) >= 3, "a census")
    window = settle(daemon, job, "parked", 1, 3)
    answer = settled(daemon, "waits", *window)
    pile_up, leak = answer["coroutines"][:2]

    validate(answer, "waits")
    assert set(seconds_by(answer, "cause")) - BUSY <= {"idle", "lock", "gc"}
    assert (pile_up["cause"], pile_up["place"]["function"], pile_up["created_by"]["function"]) == \
        ("lock", "main.reserve", "main.startWorkers")
    assert pile_up["reason"] in ("semacquire", "sync.Mutex.Lock")
    assert 27 < pile_up["count"] <= 31
    assert pile_up["frames"][-1]["function"] == "runtime.goexit"
    assert (leak["reason"], leak["place"]["function"]) == ("chan receive", "main.leak")
    assert leak["last_count"] > leak["first_count"]
    source = (PROGRAMS / "parked.go").read_text().splitlines()
    assert source[leak["created_by"]["line"] - 1].strip() == "go leak(make(chan int))"
    assert "main.rest" not in daemon.profctl("waits", *window).stdout
    assert [round(row["count"], -1) for row in daemon.ask("waits", *window, "--idle")["coroutines"]
            if row["place"]["function"] == "main.rest"] == [500]


def test_postgres_behind_a_row_lock_blames_the_session_that_held_it(lab, daemon):
    database = Postgres(lab)
    holder = database.session("BEGIN; UPDATE stock SET n = 1; SELECT pg_backend_pid();")
    holder_pid = int(holder.stdout.readline())
    waiters = [database.session("UPDATE stock SET n = n + 1; SELECT 1;") for _ in range(4)]
    wait_for(lambda: run(*database.client, input="SELECT count(*) FROM pg_stat_activity WHERE "
                         "wait_event_type = 'Lock'").stdout.strip() == "4", "the pile-up")
    since = from_now()
    wait_for_seconds(daemon, 1, *since)
    window = *since, "--until", from_now()[1]
    print("COMMIT;", file=holder.stdin)
    assert [waiter.stdout.readline() for waiter in waiters] == ["1\n"] * 4
    wait_for_seconds(daemon, 0.1, *from_now())

    locks = [row for row in settled(daemon, "waits", *window)["rows"] if row["cause"] == "lock"]
    assert [(row["target"], round(row["threads"])) for row in locks] == [("a row", 4)]
    assert share_of(blame_rows(daemon, *window), lambda row: (
        row["evidence"], row["by"]["pid"], row["by"]["cause"]
    ) == ("waker", holder_pid, "idle")) > 0.9


@pytest.mark.extended
@pytest.mark.parametrize("statement, target", [
    ("BEGIN; UPDATE stock SET n = 1;", "the storage engine"),
    ("LOCK TABLES stock WRITE;", "a table")])
def test_mariadb(lab, daemon, statement, target):
    database = MariaDB(lab)
    assert database.session(f"{statement} SELECT 1;").stdout.readline() == "1\n"
    database.session("UPDATE stock SET n = 2;")
    window = "--comm", "mariadbd", *from_now()
    wait_for_seconds(daemon, 1, *window)
    rows = [row for row in daemon.ask("waits", *window)["rows"]
            if row["cause"] not in ("idle", "sleep") and row["threads"] > 0.5]
    assert [(row["cause"], row["target"]) for row in rows] == [("lock", target)]


def test_sqlite_behind_another_writer(lab, daemon):
    holder = sqlite3.connect(lab.folder / "busy.db", isolation_level=None)
    holder.execute("BEGIN IMMEDIATE")
    job = lab.start("sqlite3", "-cmd", ".timeout 600000", lab.folder / "busy.db", "BEGIN IMMEDIATE")
    assert main_causes(daemon, *settle(daemon, job, "sqlite3", 1)) == {"sqlite3": "lock"}
    holder.close()
