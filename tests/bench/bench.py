"""What profd costs, and how many of its stacks are whole, beside perf on the same work."""
import os
import platform
import statistics
import sys
from pathlib import Path

from harness.basics import SOURCE_DIR
from harness.lab import Lab, scratch_folder
from harness.workloads import Workloads

from fleet import HOSTS, show_fleet
from growth import measure_growth
from history import measure_top, simulate_week
from languages import compare_runtimes
from memory import measure_memory
from page import show_page
from passes import measure_passes
from profilers import measure_perf, measure_profd

ROUNDS = 5
STOCK_MIX = SOURCE_DIR / "tests/workloads/stock-mix.sh"
COMPILERS = SOURCE_DIR / "tests/bench/compilers.sh"


def describe_machine():
    model = next(line.partition(":")[2].strip()
                 for line in Path("/proc/cpuinfo").read_text().splitlines() if "model name" in line)
    return f"{os.cpu_count()} x {model}, Linux {platform.release()}"


def print_rounds(name, rounds, ours):
    costs = [one.microseconds_a_sample for one in rounds]
    median = statistics.median(costs)
    ratio = median / statistics.median(one.microseconds_a_sample for one in ours)
    whole = sum(one.whole for one in rounds) / sum(one.with_user_side for one in rounds)
    spread = f"({min(costs):.1f}-{max(costs):.1f})"
    print(f"  {name:<38} {median:7.1f} us {spread:<16} {ratio:6.1f}x {whole:9.2%}")


def compare_with_perf(workloads):
    print(f"\nStock programs at 999 Hz, warm; median (range) of {ROUNDS} rounds.",
          "Aims: 10 us, 99.5%.")
    print(f"  {'':<38} {'CPU a sample':<27} {'ratio':>7} {'whole':>9}")
    with Lab(workloads) as lab:
        ours = measure_profd(lab, STOCK_MIX, ROUNDS)
    print_rounds("profd, with its helpers", ours, ours)
    with Lab(workloads) as lab:
        print_rounds("profd --capture perf",
                     measure_profd(lab, STOCK_MIX, ROUNDS, "--capture", "perf"), ours)
    for graph in ("dwarf,65528", "fp"):
        with Lab(workloads) as lab:
            theirs = [measure_perf(lab, STOCK_MIX, graph) for _ in range(ROUNDS)]
        print_rounds(f"perf record ({graph}) and script", theirs, ours)

    print(f"  Of profd's {ours[0].with_user_side} samples with a user side, cut:",
          ", ".join(f"{count} {cause}" for cause, count in ours[0].causes.most_common()) or "none")


def show_footprint(workloads):
    print("\nDefault settings (19 Hz), with BPF maps and rings. Aim: 40 MiB.")
    for name, work in (("stock programs", STOCK_MIX), ("clang and rustc", COMPILERS)):
        with Lab(workloads) as lab:
            print(f"  {name:<16} {measure_memory(lab, work)}")


def compare_wait_captures(workloads):
    print("\nOne pass over sleeping threads. Aim: 2 ms for each 1,000, with BPF.")
    for threads in (1000, 3000, 10000):
        costs = {}
        for capture in ("bpf", "proc"):
            with Lab(workloads) as lab:
                costs[capture] = measure_passes(lab, capture, threads)
        print(f"  {threads:>6} threads", *(
            f"  {capture} {cost.milliseconds:5.1f} ms at {cost.frequency:.2f} Hz"
            for capture, cost in costs.items()),
            f"  {costs['proc'].milliseconds / costs['bpf'].milliseconds:.1f}x")


def time_queries(lab, database, host):
    print(f"  {'':<14} {'aim':>7} {'clock':>8} {'CPU':>8} {'peak':>8} {'samples':>12}  folded")
    for name, seconds, aim in ("5 min", 300, 25), ("day", 86400, 250), ("week", 604800, 1000):
        for selectors in [], ["--pid", host["pid"]]:
            cost = measure_top(lab, database, host["until"], seconds, selectors)
            print(f"  {name:<6} {' '.join(selectors[:1]):<7} {aim:4} ms",
                  f"{cost.milliseconds:5.0f} ms {cost.cpu_milliseconds:5.0f} ms",
                  f"{cost.peak_mebibytes:4.0f} MiB {cost.samples:12,} {cost.folded:7.1%}")


def show_history(workloads):
    print("\n`top` over a simulated week of 16 CPUs, which takes minutes to make. Aim: 128 MiB.")
    with Lab(workloads) as lab:
        database = Path(lab.make_disk_folder()) / "week.db"
        host = simulate_week(database)
        print("  {samples:,} samples, {depth} frames deep, with {new_nodes} new nodes each; "
              "{functions:,} functions,\n  {addresses:,} addresses, {short_processes:,} short "
              "processes;".format(**host), f"{database.stat().st_size / 2**20:.0f} MiB on disk")
        time_queries(lab, database, host)


def show_growth(workloads):
    print("\nBytes that a CPU sample of stock programs adds, at 19 Hz and warm. Aim: 40.")
    with Lab(workloads) as lab:
        samples, growth = measure_growth(lab, STOCK_MIX)
    for part, size in growth.items():
        print(f"  {part:<36} {size / samples:6.1f}")
    print(f"  over {samples:,} samples; each CPU that it has to itself gives 11,400")


def time_web_page(workloads):
    print("\nThe web page in headless Chromium, until the frame is painted.")
    with Lab(workloads) as lab:
        show_page(lab)


def time_fleet(workloads):
    print(f"\nAn hour of {HOSTS} simulated hosts of 16 CPUs, on two shards. Aim for `top`: 2 s.")
    with Lab(workloads) as lab:
        show_fleet(lab)


PARTS = {"samples": compare_with_perf, "memory": show_footprint, "waits": compare_wait_captures,
         "history": show_history, "growth": show_growth, "languages": compare_runtimes,
         "page": time_web_page, "fleet": time_fleet}


def main():
    if os.geteuid() != 0:
        sys.exit("the benchmark needs root")
    sys.stdout.reconfigure(line_buffering=True)
    print(describe_machine())
    with scratch_folder() as folder:
        for part in sys.argv[1:] or PARTS:
            PARTS[part](Workloads(folder))


if __name__ == "__main__":
    main()
