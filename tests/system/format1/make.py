"""Makes the files beside it, as root, with the release that wrote format 1 (commit a455f1b):

    cd tests/system && PROFD_BUILD_DIR=ITS_BUILD_FOLDER python3 -m format1.make
"""
import time

from harness.basics import wait_for
from harness.clickhouse import two_shards
from harness.daemon import select
from harness.lab import Lab, scratch_folder
from harness.names import settled
from harness.released import FORMAT_1
from harness.waits import Waiters
from harness.workloads import Workloads

# So small a cap makes a roll-up fold the stacks of a few seconds.
FLAGS = ["--host-name", "old", "--wait-frequency", 50, "--max-size", "8M",
         "--frequency", 2999]


def record(lab, url):
    """Returns a window that is only in a roll-up, one that is pinned, and a short process's pid."""
    start = int(time.time())
    daemon = lab.start_daemon(*FLAGS)
    Waiters(lab, "flock", "mutex")
    lab.run(lab.build("paths"), 3)
    short, *_ = [lab.run(lab.build("spin"), 0.002) for _ in range(80)]
    settled(daemon, "stacks")
    daemon.stop()
    time.sleep(2)

    middle = int(time.time())
    daemon = lab.start_daemon(*FLAGS)
    lab.run(lab.build("split"), 0.5)
    daemon.profctl("mark", "deployed")
    settled(daemon, "stacks")
    daemon.profctl("annotate", "sixty")
    end = int(time.time()) + 2
    daemon.wait_until_stored(end)
    daemon.profctl("pin", f"@{middle}", f"@{end}", "incident")
    daemon.stop()

    daemon = lab.start_daemon(*FLAGS, "--detail-retention", "1s")
    wait_for(lambda: not select(lab.database, "SELECT 1 FROM buckets WHERE id = 1"), "expiry")
    daemon.stop()
    daemon = lab.start_daemon(*FLAGS, "--fleet-url", url, "--fleet-database", "old")
    wait_for(lambda: daemon.ask("status")["fleet"]["shipped_buckets"], "shipping")
    daemon.stop()
    return ([f"--since=@{start}", f"--until=@{middle - 1}"],
            [f"--since=@{middle}", f"--until=@{end}"], short.pid)


def main(lab, server):
    folded, pinned, pid = record(lab, server.url)
    both = [folded[0], pinned[1]]
    common = [["top", *both], ["top", "--by", "line", *both], ["ps", "--limit", "200", *both],
              ["top", "--by", "comm", *both], ["waits", *both], ["callers", "left", *both],
              ["top", "--through", "main", *folded], ["stacks", "--pid", str(pid), *both],
              ["origins", *both], ["stacks", *pinned], ["annotate", "sixty", *pinned],
              ["mark"]]
    FORMAT_1.save(lab, server, both, common,
                  [[method, "--fleet", *pinned] for method in ("top", "ps", "stacks", "waits")])


if __name__ == "__main__":
    with scratch_folder() as folder, two_shards(folder) as shards, Lab(Workloads(folder)) as one:
        main(one, shards[0])
