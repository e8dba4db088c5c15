"""Makes the files beside it, as root, with the release that wrote format 2 (version 0.2.0):

    cd tests/system && PROFD_BUILD_DIR=ITS_BUILD_FOLDER python3 -m format2.make

clickhouse.sql has that release's tables.
"""
import signal

from harness.basics import wait_for
from harness.clickhouse import two_shards
from harness.engines import CRI_O, Host, start_runc
from harness.lab import FOREVER, Lab, scratch_folder
from harness.moments import next_edge, window
from harness.names import settled
from harness.released import FORMAT_2
from harness.runtimes import DEBIAN_PYTHON, PROGRAMS, build_go, build_java
from harness.waits import Waiters
from harness.workloads import Workloads

FLAGS = ["--host-name", "old", "--wait-frequency", 10]


def every_runtime(lab):
    return [[lab.build("split")], [DEBIAN_PYTHON, PROGRAMS / "split.py"],
            ["php", PROGRAMS / "split.php"], ["ruby", PROGRAMS / "split.rb"],
            ["node", PROGRAMS / "split.js"],
            ["java", "-cp", build_java(lab.folder, "Split.java"), "Split"],
            [build_go(lab, "debian", "parked.go")]]


def stage_every_kind(lab, daemon):
    limited = lab.make_cgroup_with("memory")
    limited.limit_memory(2**30)
    commands = [*([*command, FOREVER] for command in every_runtime(lab)),
                ["env", "--chdir", lab.folder, lab.build("blockers"), "mutex"],
                [*limited.enter(), lab.build("grower"), "leak", 320, 8]]
    jobs = [Waiters(lab, "flock", "mutex").job, *(lab.start(*command) for command in commands)]
    container = start_runc(Host(lab, lab.build("spin", "-static", name="app")), CRI_O, "/app", 0.5)
    daemon.profctl("burst", "--event", "page-faults", "--comm", "grower", "--for", "8s")
    container.wait()
    for job in jobs:
        job.kill()
    settled(daemon, "stacks")


def record(lab, url):
    """Returns a window at full detail, one that is only in a roll-up, and a short process's pid."""
    start = next_edge()
    daemon = lab.start_daemon(*FLAGS, "--frequency", 99, "--fleet-url", url,
                              "--fleet-database", "old")
    stage_every_kind(lab, daemon)
    lab.start(lab.build("mortal"), "segfault", 0.5).wait(-signal.SIGSEGV)
    daemon.profctl("mark", "deployed")
    daemon.profctl("annotate", "sixty", "--object", "split")
    middle = next_edge() + 1
    wait_for(lambda: daemon.ask("ps", "--fleet")["window"]["until"] > middle + 1, "shipping")
    daemon.profctl("pin", f"@{start}", f"@{middle}", "incident")
    daemon.stop()
    pinned = window(start, middle)

    start = next_edge()
    daemon = lab.start_daemon(*FLAGS)
    lab.run(lab.build("paths"), 3)
    short, *_ = [lab.run(lab.build("spin"), 0.002) for _ in range(20)]
    stage_every_kind(lab, daemon)
    daemon.stop()
    thinned = window(start, next_edge())

    # Age is recorded time, so it takes another run to make that one old.
    daemon = lab.start_daemon(*FLAGS)
    daemon.wait_until_stored(next_edge() + 1)
    daemon.stop()
    daemon = lab.start_daemon(*FLAGS, "--detail-retention", "1s")
    wait_for(lambda: daemon.ask("top", *thinned)["quality"]["thinned"], "expiry")
    daemon.stop()
    return pinned, thinned, short.pid


def main(lab, server):
    pinned, thinned, pid = record(lab, server.url)
    both = [*pinned[:2], *thinned[2:]]
    anywhere = [["top", "--limit", "200"], ["ps"], ["waits"], ["top", "--by", "pod"],
                ["stacks", "--comm", "java"], ["stacks", "--kind", "wall", "--comm", "waiters"]]
    on_host = [["blame"], ["memory"], ["events"], ["origins"], ["top", "--by", "line"],
               ["stacks", "--kind", "memory"], ["top", "--kind", "page-faults"],
               ["annotate", "sixty", "--object", "split"]]
    questions = [["top", *both], ["callers", "left", *thinned], ["mark"],
                 ["stacks", "--pid", str(pid), *thinned],
                 *([*question, *when] for question in anywhere + on_host
                   for when in (pinned, thinned))]
    FORMAT_2.save(lab, server, both, questions,
                  [[*question, "--fleet", *pinned] for question in anywhere])


if __name__ == "__main__":
    with scratch_folder() as folder, two_shards(folder) as shards, Lab(Workloads(folder)) as one:
        main(one, shards[0])
