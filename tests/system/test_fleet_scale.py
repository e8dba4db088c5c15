"""A fleet's answers stay true where they are thinned, where hosts are absent, and past 64 bits.

One host's real rows are copied to make the others."""
import contextlib
import itertools
from types import SimpleNamespace

import pytest

from harness.clickhouse import proxy, two_shards
from harness.figures import rows_by, warning, warning_codes
from harness.fleet import Host, shipped_window, totals
from harness.waits import Waiters

pytestmark = pytest.mark.extended

COLUMNS = ["hour", "sender", "kind", "since_ms", "bucket", "part", "until_ms", "host", "tags",
           "frequency_hz", "counters", "processes", "label_ids", "stack_ids", "classes", "counts",
           "weights", "spreads"]


@pytest.fixture(scope="module")
def scene(shared_lab, workloads):
    with contextlib.ExitStack() as stack:
        server, _ = stack.enter_context(two_shards(shared_lab.folder))
        host = Host(stack, workloads, "real", server.url, "--wait-frequency", 20)
        Waiters(host.lab, "flock")
        host.run("paths", 1.5)
        host.run("split", 1.5)
        host.settle()
        shipped_window(host)
        host.daemon.stop()
        since_ms, until_ms = map(int, server.sql(
            "SELECT min(since_ms), max(until_ms) FROM samples", "profd").split())
        asker = shared_lab.start_daemon("--serve-only", "--fleet-url", server.url)

        def ask(*question, until_ms=until_ms, asker=asker):
            return asker.ask(*question, "--fleet", "--since", f"@{since_ms // 1000}",
                             "--until", f"@{until_ms // 1000 + 1}")

        def copy(name, count, **changes):
            """Makes a host whose buckets are each there `count` times. `number` counts those."""
            changes = {"host": f"'{name}'", "bucket": f"cityHash64(bucket, number, '{name}')",
                       "sender": f"toUInt32(cityHash64('{name}') % 1000)", **changes}
            server.sql(f"INSERT INTO samples ({', '.join(COLUMNS)})"
                       f" SELECT {', '.join(changes.get(column, column) for column in COLUMNS)}"
                       f" FROM samples ARRAY JOIN range({count}) AS number WHERE host = 'real'",
                       "profd")

        yield SimpleNamespace(server=server, ask=ask, copy=copy, since_ms=since_ms,
                              until_ms=until_ms)


def test_very_many_stacks_are_thinned_without_bias(scene):
    """Each copy has stacks of its own."""
    copies = 60
    scene.server.sql(f"""INSERT INTO stacks SELECT hour, sender,
        bitOr(bitAnd(cityHash64(id, number), bitNot(toUInt64(3))), 1), frame_ids
        FROM stacks ARRAY JOIN range({copies}) AS number""", "profd")
    scene.copy("wide", copies, stack_ids="arrayMap(id -> bitOr(bitAnd(cityHash64(id, number),"
               " bitNot(toUInt64(3))), 1), stack_ids)")
    real, wide, whole = (scene.ask("top", "--host", *more)
                         for more in (["real"], ["wide"], ["wide", "--whole"]))

    assert wide["quality"]["thinned"] > 0.1 and whole["quality"]["thinned"] == 0
    assert wide["samples"] == whole["samples"] == copies * real["samples"]
    assert wide["seconds"] == whole["seconds"] and wide["quality"]["complete"] > 0.99
    for function in "main", "left", "odd", "sixty":
        assert rows_by(wide, "function")[function]["total_share"] == pytest.approx(
            rows_by(real, "function")[function]["total_share"], abs=0.01)
    assert scene.ask("stacks", "--host", "wide")["subject"] == whole["subject"]


def test_a_long_window_reads_thinned_rows_with_exact_totals(scene):
    copies = 3000
    scene.copy("long", copies)
    for question in ["top", "--by", "comm"], ["top", "--by", "comm", "--user", 0]:
        real, long = (scene.ask(*question, "--host", host) for host in ("real", "long"))

        assert long["subject"] == real["subject"]
        assert totals(long, "comm", value="self_samples") == {
            key: copies * count
            for key, count in totals(real, "comm", value="self_samples").items()}
    assert scene.ask("top", "--host", "long")["quality"]["thinned"] > 0.3


def test_a_long_wait_keeps_its_length_among_millions_of_rows(scene):
    """Each copy of a wait adds to its length."""
    rows = int(scene.server.sql("SELECT sum(length(classes)) FROM samples"
                                " WHERE host = 'real' AND kind = 'wall'", "profd"))
    copies = 5_000_000 // rows // 100
    scene.copy("busy", copies, **{column: f"arrayConcat({', '.join(100 * [column])})"
                                  for column in COLUMNS[-6:]})
    real, busy = (rows_by(scene.ask("waits", "--host", host), "cause")["lock"]
                  for host in ("real", "busy"))

    assert busy["longest_seconds"] == pytest.approx(100 * copies * real["longest_seconds"],
                                                    rel=1e-3) != 0


def repeat_in_time(scene, name, count, first=0):
    shift = f"({first} + number) * {scene.until_ms - scene.since_ms}"
    scene.copy(name, count, since_ms=f"since_ms + {shift}", until_ms=f"until_ms + {shift}")
    return scene.since_ms + (first + count) * (scene.until_ms - scene.since_ms)


def test_an_absent_host_does_not_count_as_idle(scene):
    until_ms = repeat_in_time(scene, "steady", 40)
    repeat_in_time(scene, "late", 10)
    both = ["--host", "steady", "--host", "late"]

    answer = scene.ask("top", "--by", "comm", *both, until_ms=until_ms)
    alone = scene.ask("top", "--by", "comm", "--host", "steady", until_ms=until_ms)
    assert answer["seconds"] == pytest.approx(2 * alone["seconds"], rel=0.01)
    assert answer["samples"] == alone["samples"] * 5 // 4
    assert answer["quality"]["estimated"] == pytest.approx(3 / 8, rel=0.02)
    assert "late" in warning(answer, "partial_hosts")

    points = scene.ask("timeline", "--step", "1m", *both, until_ms=until_ms)["points"]
    cores = [point["cores"] for point in points if point["recorded_seconds"] > 50]
    assert len(cores) > 1 and min(cores) > 0.8 * max(cores)
    assert scene.ask("ps", *both, until_ms=until_ms)["quality"]["estimated"] == 0


@contextlib.contextmanager
def asker_while_shipping(scene, lab, name, shipped):
    """Before each statement of its queries, that host ships some more."""
    repeats = itertools.count(shipped)

    def ship_first(request):
        repeat_in_time(scene, name, 1, next(repeats))
        return request.forward()

    repeat_in_time(scene, name, shipped)
    with proxy(scene.server, ship_first) as url:
        yield lab.start_daemon("--serve-only", "--fleet-url", url)


def test_what_is_shipped_during_a_query_is_not_estimated_too(scene, lab):
    """The totals are of wall time, because every bucket has some."""
    until_ms = repeat_in_time(scene, "ahead", 60)
    both = ["--host", "ahead", "--host", "catching-up"]
    alone = scene.ask("top", "--kind", "wall", "--host", "ahead", until_ms=until_ms)

    with asker_while_shipping(scene, lab, "catching-up", 5) as asker:
        top, timeline = (scene.ask(*question, *both, until_ms=until_ms, asker=asker)
                         for question in (["top", "--kind", "wall"], ["timeline", "--step", "1m"]))
    assert min(top["quality"]["estimated"], timeline["quality"]["estimated"]) > 0.2
    assert top["seconds"] == pytest.approx(2 * alone["seconds"], rel=0.01)
    assert sum(point["seconds"] for point in timeline["points"]) == pytest.approx(
        timeline["seconds"], rel=1e-6)


def test_a_lone_host_is_never_absent(scene, lab):
    with asker_while_shipping(scene, lab, "lone", 1) as asker:
        answer = scene.ask("top", "--host", "lone", "--comm", "paths", asker=asker,
                           until_ms=scene.until_ms + 600_000)
    assert answer["samples"] and answer["quality"]["estimated"] == 0


def test_a_host_that_replaces_another_was_not_absent(scene):
    repeat_in_time(scene, "first", 20)
    until_ms = repeat_in_time(scene, "second", 20, first=20)

    answer = scene.ask("top", "--host", "first", "--host", "second", until_ms=until_ms)
    assert answer["quality"]["estimated"] < 0.01
    assert "partial_hosts" in warning_codes(answer)


def test_sums_do_not_wrap(scene):
    factor, copies = 10**9, 100
    scene.copy("vast", copies, weights=f"arrayMap(weight -> {factor} * weight, weights)")

    for question in ["top", "--kind", "wall"], ["waits"]:
        real, vast = (scene.ask(*question, "--host", host) for host in ("real", "vast"))
        assert vast["seconds"] == pytest.approx(factor * copies * real["seconds"], rel=1e-6)
        assert vast["seconds"] > 2**64 / 1e9
    assert vast["rows"][0]["threads"] * vast["quality"]["recorded_seconds"] == pytest.approx(
        vast["rows"][0]["seconds"])
