"""Measures what a CPU sample of real programs adds to a database that is warm."""
import time

from harness.daemon import select

WARMING_SECONDS = 180
# One whole period, so that the cost of a new dictionary and of a roll-up are both in it.
PERIOD_SECONDS = 600

PARTS = {
    "names and stacks": "SELECT total(length(words)) FROM buckets WHERE id > 0",
    "CPU rows": "SELECT total(length(stacks)) FROM profiles WHERE bucket > 0 AND kind = 'cpu'",
    "wall rows": "SELECT total(length(stacks)) FROM profiles WHERE bucket > 0 AND kind = 'wall'",
    "usage": "SELECT total(length(usage)) FROM buckets WHERE id > 0",
    "totals": "SELECT 32 * count(*) FROM totals WHERE bucket > 0",
    "roll-ups": "SELECT total(bytes) FROM dictionaries WHERE id < 0",
    "lines and kept code": "SELECT total(pgsize) FROM dbstat "
                           "WHERE name LIKE '%code%' OR name LIKE '%objects%'",
    "all": "SELECT total(pgsize) FROM dbstat",
}


def measure_growth(lab, work):
    """Returns the samples, and the bytes that each part gained."""
    daemon = lab.start_daemon("--frequency", 19, "--bucket", "5s")

    def sizes_after(seconds):
        deadline = time.monotonic() + seconds
        while time.monotonic() < deadline:
            lab.run(work)
        sizes = {name: select(daemon.database, query)[0][0] for name, query in PARTS.items()}
        return daemon.ask("status")["samples"], sizes

    samples_before, before = sizes_after(WARMING_SECONDS)
    samples, after = sizes_after(PERIOD_SECONDS)
    return samples - samples_before, {name: after[name] - before[name] for name in PARTS}
