"""What a sample costs in each language, and for Python, what it costs py-spy."""
import re
import statistics
import time

from harness.basics import run
from harness.lab import FOREVER, FREQUENCY_HZ, Lab
from harness.runtimes import (DEBIAN_PYTHON, PROGRAMS, build_go, conda_program,
                              java_command, node_command, remove_maps_at_end, with_conda)

from figures import spread
from meter import Meter, bpf_timing
from profilers import Profd

ROUNDS = 5
SAMPLES = 2000

COMMANDS = {
    "C": lambda lab: [lab.build("split")],
    "Python": lambda lab: [DEBIAN_PYTHON, PROGRAMS / "split.py"],
    "Go": lambda lab: [build_go(lab, "debian", "split.go", "-ldflags=-s -w")],
    "Node": lambda lab: [*node_command(lab), PROGRAMS / "split.js"],
    "Java": lambda lab: java_command(lab, "-XX:+PreserveFramePointer"),
}


def profd_rounds(lab, language):
    """Microseconds for a sample, after a round of warming up."""
    profd = Profd(lab)
    job = remove_maps_at_end(lab, lab.start(*COMMANDS[language](lab), FOREVER))
    costs, before = [], None

    def read():
        samples = profd.daemon.ask("status")["samples"]
        return profd.cpu_seconds() + profd.bpf_seconds(), samples

    for _ in range(ROUNDS + 1):
        time.sleep(SAMPLES / FREQUENCY_HZ)
        after = read()
        if before:
            costs.append(1e6 * (after[0] - before[0]) / (after[1] - before[1]))
        elif language == "Java":
            run("jcmd", job.pid, "Compiler.perfmap")
        before = read()
    return costs


def py_spy_rounds(lab, *flags):
    spy, raw = conda_program("py-spy", "py-spy"), lab.folder / "raw"
    job, costs = lab.start(*COMMANDS["Python"](lab), FOREVER), []
    time.sleep(1)
    for _ in range(ROUNDS):
        meter = Meter(lab)
        run(*meter.wrapper, spy, "record", "--pid", job.pid, "--rate", 250, "--duration", 3,
            "--format", "raw", "--output", raw, *flags)
        samples = sum(map(int, re.findall(r" (\d+)$", raw.read_text(), re.M)))
        costs.append(1e6 * meter.cpu_seconds() / samples)
    return costs


def compare_runtimes(workloads):
    print(f"\nOne busy thread in each language; us a sample, median (range) of {ROUNDS} rounds,",
          "and its ratio to profd's for Python.")
    results = {}
    for language in COMMANDS:
        with bpf_timing(), Lab(workloads) as lab:
            results[f"profd, {language}"] = profd_rounds(lab, language)
    for flags in with_conda([], ["--nonblocking"], ["--native"]):
        with Lab(workloads) as lab:
            results[" ".join(["py-spy", *flags])] = py_spy_rounds(lab, *flags)
    for name, costs in results.items():
        ratio = statistics.median(costs) / statistics.median(results["profd, Python"])
        print(f"  {name:<22} {spread(costs):<26} {ratio:6.1f}x")
    if not with_conda("py-spy"):
        print("  py-spy is left out: it is installed with micromamba, which is not here")
