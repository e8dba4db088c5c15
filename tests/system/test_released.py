"""What each release stored gives the answers that it gave."""
import json
import subprocess

import pytest

from harness.basics import require_root, run, wait_for, words
from harness.clickhouse import post, proxy, two_shards
from harness.daemon import select
from harness.figures import as_rolled_up, warning, warning_codes
from harness.namespaces import SmallDisk
from harness.released import FLEET_TABLES, FORMAT_1, FORMAT_2

FOLDED = next(question[3:] for question, _ in FORMAT_1.answers["history"]
              if "--through" in question)

each_format = pytest.mark.parametrize("released", [FORMAT_1, FORMAT_2], ids=["1", "2"])


def in_order(rows):
    """Rows of the same weight may come in any order."""
    return sorted(rows, key=lambda row: json.dumps(
        {key: value for key, value in row.items() if not key.endswith("interval")}, sort_keys=True))


def assert_same_answers(daemon, released, source="history"):
    for question, old in released.answers[source]:
        by_default = ["--by", "cause"] * (old.get("by") == ["cause"])  # the changelog's step
        new = daemon.ask(*question, *by_default)
        for key, value in old.items():
            if key == "warnings":
                assert warning_codes(old) <= warning_codes(new), question
            elif key == "quality":
                # It now counts the folded stacks that --through cannot see.
                same = value.keys() - {"gaps", *["folded"] * ("--through" in question)}
                assert {name: new[key][name] for name in same} == \
                    {name: value[name] for name in same}, question
            elif key in ("rows", "stacks"):
                assert in_order(new[key]) == as_rolled_up(in_order(value)), question
            elif key == "pins":
                assert [{**pin, "size_bytes": 0} for pin in new[key]] == \
                    [{**pin, "size_bytes": 0} for pin in value]
            elif key != "sources":  # profctl reads those from the disk
                assert new[key] == value, (question, key)


def view_of(database, released):
    return select(database, "SELECT pid, comm, sum(samples) FROM cpu_by_process WHERE since_ms < ?"
                  " GROUP BY 1, 2", 1000 * released.answers["history"][0][1]["window"]["until"])


@each_format
@pytest.mark.parametrize("source", ["history", "export"])
def test_it_is_served_and_left_as_it_is(lab, released, source):
    released.install(lab, f"{source}.db")
    assert_same_answers(lab.start_daemon("--serve-only"), released, source)
    assert lab.database.read_bytes() == released.load(f"{source}.db")


@each_format
def test_it_is_migrated_and_goes_on(lab, released):
    released.install(lab)
    before = view_of(lab.database, released)
    for _ in range(2):
        daemon = lab.start_daemon()
        job = lab.run(lab.build("spin"), 0.1)
        assert_same_answers(daemon, released)
        assert daemon.samples("--pid", job.pid) > 50 and not daemon.problems()
        daemon.stop()
    assert select(lab.database, "PRAGMA user_version") == [(2,)]
    assert view_of(lab.database, released) == before != []


@each_format
def test_its_export_in_the_new_format_answers_the_same(lab, released):
    released.install(lab)
    daemon = lab.start_daemon("--serve-only")
    daemon.profctl("export", "-o", lab.folder / "new.db", *released.answers["history"][0][0][1:])
    daemon.stop()
    assert_same_answers(lab.start_daemon("--serve-only", "--database", lab.folder / "new.db"),
                        released, "export")


def test_what_was_folded_stays_marked(lab):
    FORMAT_1.install(lab)
    daemon = lab.start_daemon("--serve-only")

    for function in "main", "cycle":
        answer = daemon.ask("top", "--through", function, *FOLDED)
        assert "the filter misses" in warning(answer, "folded_stacks")
        assert answer["quality"]["folded"] > 0.5
    checks = {check["name"]: check for check in daemon.ask("verify", *FOLDED)["checks"]}
    assert checks["whole"]["value"] < 0.5


@pytest.mark.extended
def test_a_kill_at_any_moment_of_the_migration_loses_nothing(lab):
    require_root()
    versions = set()
    for write in (1, 2, 3, 5, 8, 13, 21, 34, 55, 89, 144):
        FORMAT_1.install(lab)
        subprocess.run(words(["strace", "-f", "-o", "/dev/null", "-e", "trace=pwrite64", "-e",
                              f"inject=pwrite64:signal=KILL:when={write}", "timeout", 3,
                              *lab.profd_command()]), stderr=subprocess.DEVNULL)
        versions.add(select(lab.database, "PRAGMA user_version")[0][0])
        daemon = lab.start_daemon()
        assert_same_answers(daemon, FORMAT_1)
        daemon.stop()
    assert versions == {1, 2}


@pytest.mark.extended
def test_on_a_full_disk_it_samples_and_answers_and_migrates_later(lab):
    disk = SmallDisk(lab)
    install_path = lab.folder / "history.db"
    install_path.write_bytes(FORMAT_1.load("history.db"))
    run(*disk.enter, "cp", install_path, lab.database)
    disk.fill()

    daemon = lab.start_daemon(wrapper=disk.enter)
    job = lab.run(lab.build("spin"), 0.1)
    assert "full" in wait_for(lambda: daemon.problems().get("storage"), "the complaint")
    assert_same_answers(daemon, FORMAT_1)
    assert daemon.samples("--pid", job.pid) > 50

    disk.free()
    wait_for(lambda: not daemon.problems(), "the migration")
    assert_same_answers(daemon, FORMAT_1)
    assert daemon.samples("--pid", job.pid) > 50


@pytest.mark.extended_variants
@pytest.mark.parametrize("table", ["mentions", "crowds", "dictionaries"])
def test_it_is_repaired(lab, table):
    FORMAT_1.install(lab)
    (page,), = select(lab.database, "SELECT rootpage FROM sqlite_schema WHERE name = ?", table)
    with open(lab.database, "r+b") as file:
        file.seek((page - 1) * 4096)
        file.write(bytes(4096))

    daemon = lab.start_daemon()
    daemon.ask("top", *FOLDED)
    wait_for(lambda: daemon.ask("status")["database"].get("set_aside"), "the repair")
    assert_same_answers(daemon, FORMAT_1)


@each_format
def test_its_fleet_is_asked_and_shipped_to(lab, released):
    def keep_old_hours(request):
        return (200, b"") if request.body.startswith(b"ALTER") else request.forward()

    with two_shards(lab.folder, released.tables) as (server, _), \
            proxy(server, keep_old_hours) as url:
        for table in FLEET_TABLES:
            assert post(server.http, "/?insert_distributed_sync=1&query=INSERT+INTO+profd."
                        f"{table}+FORMAT+Native", released.load(f"{table}.native"))[0] == 200
        daemon = lab.start_daemon("--fleet-url", url)
        job = lab.run(lab.build("spin"), 0.1)
        wait_for(lambda: daemon.samples("--fleet", "--pid", job.pid) > 50, "shipping")

        assert_same_answers(daemon, released, "fleet")
        assert daemon.ask("ps", "--fleet", "--since", "@1")["subject"]["hosts"] == 2
