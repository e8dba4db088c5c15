"""Real programs give the same answers from a roll-up as from the fine buckets."""
import time
from collections import Counter

import pytest

from harness.basics import wait_for
from harness.binaries import WORKLOADS
from harness.daemon import select
from harness.figures import rows_by, warning_codes
from harness.lab import FOREVER
from harness.names import settled


def expire_detail(lab, daemon):
    """A restart ends a roll-up, and the next one looks at its age. Returns the new daemon."""
    daemon.stop()
    (last,), = select(lab.database, "SELECT max(id) FROM buckets")
    daemon = lab.start_daemon()
    daemon.wait_until_stored(time.time() + 1)
    daemon.stop()
    daemon = lab.start_daemon("--detail-retention", "1s")
    wait_for(lambda: not select(lab.database, "SELECT 1 FROM buckets WHERE id BETWEEN 1 AND ?",
                                last), "the fine buckets to expire")
    return daemon


def window_since(start):
    return ["--since", f"@{int(start) - 1}", "--until", f"@{int(time.time()) + 1}"]


def test_a_caller_keeps_its_time_and_unchanged_work_is_no_change(lab):
    start, daemon = time.time(), lab.start_daemon("--frequency", 2999)
    job = lab.run(lab.build("paths"), 2)
    old = [*window_since(start), "--pid", job.pid]
    before = daemon.ask("top", *old)
    daemon = expire_detail(lab, daemon)

    after = daemon.ask("top", *old)
    assert after["quality"]["thinned"] > 0.5 and "folded_stacks" not in warning_codes(after)
    assert (after["samples"], after["seconds"]) == (before["samples"], before["seconds"])
    for function in "main", "left", "odd":
        assert rows_by(after, "function")[function]["total_share"] == pytest.approx(
            rows_by(before, "function")[function]["total_share"], abs=0.01)
    assert daemon.ask("top", "--through", "main", *old)["seconds"] == pytest.approx(
        rows_by(before, "function")["main"]["total_seconds"], rel=0.01)

    daemon.profctl("export", "-o", lab.folder / "copy.db", *old)
    daemon.stop()
    copy = lab.start_daemon("--serve-only", "--database", lab.folder / "copy.db").ask("top", *old)
    assert copy["quality"]["thinned"] == after["quality"]["thinned"]
    assert rows_by(copy, "function") == rows_by(after, "function")


@pytest.mark.extended
def test_a_question_about_the_past_does_not_wake_the_recorder(lab):
    daemon = lab.start_daemon("--frequency", 19, "--wait-frequency", 0)
    past = window_since(time.time())
    daemon.wait_until_stored(time.time() + 2)
    status, = (thread / "status" for thread in daemon.threads()
               if (thread / "comm").read_text() == "profd-record\n")

    def wakeups_for(*window):
        def count():
            return int(status.read_text().split("voluntary_ctxt_switches:")[1].split()[0])

        before = count()
        for _ in range(100):
            daemon.ask("ps", *window)
        return count() - before

    assert 2 * wakeups_for(*past) < wakeups_for()


def shares_of(daemon, selectors):
    """Gives each share that the reports state, with its interval if it has one."""
    shares, seen = {}, Counter()

    def add(key, share, interval):
        """Rows that read alike, such as two calls on one line, are told apart by their order."""
        seen[key] += 1
        shares[(*key, seen[key])] = share, interval

    for row in settled(daemon, "top", *selectors, "--limit", 10**6)["rows"]:
        for measure in "self", "total":
            add((measure, row["function"], row["object"]), row[f"{measure}_share"],
                row[f"{measure}_interval"])
    for row in daemon.ask("origins", *selectors, "--limit", 10**6)["rows"]:
        add(("origin", row["entry"], str([frame["function"] for frame in row["frames"]])),
            row["share"], row["interval"])

    nodes = Counter()
    for stack in daemon.ask("stacks", *selectors, "--limit", 10**6)["stacks"]:
        frames = tuple((one["function"], one["object"], one.get("file")) for one in
                       reversed(stack["frames"]))
        weight = stack["seconds"]
        nodes.update({frames[:depth]: weight for depth in range(min(len(frames), 40) + 1)})
        nodes.update({("call", *pair): weight for pair in zip(frames, frames[1:])})
    return {**shares, **{node: (weight / nodes[()], None) for node, weight in nodes.items()}}


@pytest.mark.extended
def test_every_share_of_stock_programs_stays_within_a_point(lab):
    start, daemon = time.time(), lab.start_daemon("--wait-frequency", 99)
    jobs = [lab.start("sh", "-c", f'while :; do sh "$0"; done; sleep {FOREVER}', script)
            for script in (WORKLOADS / "stock-mix.sh", WORKLOADS.parent / "bench/compilers.sh")]
    for _ in range(6):
        daemon.wait_for_samples(daemon.samples() + 10000)
    for job in jobs:
        job.kill()
    window = window_since(start)
    daemon.wait_until_stored(time.time() + 1)
    services = [["--comm", row["comm"], "--kind", kind, *window] for kind in ("cpu", "wall")
                for row in daemon.ask("top", "--by", "comm", *window)["rows"]
                if row["self_share"] >= 0.01]
    before = [shares_of(daemon, selectors) for selectors in services]
    processes = daemon.ask("ps", "--limit", 10**6, *window)
    daemon = expire_detail(lab, daemon)

    errors, inside = Counter(), []
    for selectors, truths in zip(services, before):
        shares = shares_of(daemon, selectors)
        for key, (truth, has_interval) in truths.items():
            share, interval = shares.get(key, (0, [0, 0]))
            errors[selectors[1], selectors[3], key[-3:]] = abs(share - truth)
            if has_interval and truth >= 0.005:
                inside.append(interval[0] <= truth <= interval[1])
    print(errors.most_common(3), sum(inside) / len(inside))
    assert 0 < max(errors.values()) < 0.01, errors.most_common(3)
    assert sum(inside) >= 0.95 * len(inside)

    after = daemon.ask("ps", "--limit", 10**6, *window)
    assert after["subject"] == processes["subject"] == daemon.ask("top", *window)["subject"]
    assert sorted((row["pid"], row["comm"], row["seconds"]) for row in after["rows"]) == \
        sorted((row["pid"], row["comm"], row["seconds"]) for row in processes["rows"])
