"""Asks about names and lines, and knows the right answers for the workload `named`."""
from collections import Counter

from .basics import wait_for
from .binaries import WORKLOADS, address_of
from .figures import MIN_SAMPLES, rows_by, warning_codes

# Gives 250 samples, which is more than five standard deviations above MIN_SAMPLES.
BRIEFLY = 0.25


def settled(daemon, *query):
    """The answer, once no look-up is pending."""
    def probe():
        answer = daemon.ask(*query)
        return "symbols_pending" not in warning_codes(answer) and answer

    return wait_for(probe, "the look-ups to end")


def symbols_row(daemon, job, program):
    return rows_by(settled(daemon, "symbols", "--pid", job.pid), "object")[program.name]


def place(source, marker):
    """The file and number of the line that has this marker."""
    lines = (WORKLOADS / source).read_text().splitlines()
    [number] = [i for i, line in enumerate(lines, 1) if f"/* line: {marker} */" in line]
    return str(WORKLOADS / source), number


def chains(daemon, job, program):
    """Counts the samples that hit the program's own code, by its frames from the leaf on.

    A frame is (function, file, line, inlined).
    """
    counts = Counter()
    for stack in settled(daemon, "stacks", "--pid", job.pid)["stacks"]:
        if stack["frames"][0]["object"] == program.name:
            counts[tuple((frame["function"], frame.get("file"), frame.get("line"),
                          frame.get("inlined", False))
                         for frame in stack["frames"])] += stack["samples"]
    return counts


def usual_chain(daemon, job, program):
    """The frames that most of the samples have."""
    counts = chains(daemon, job, program)
    assert counts.total() >= MIN_SAMPLES, counts
    [(chain, count)] = counts.most_common(1)
    assert count > counts.total() / 2, counts
    return list(chain)


def names_in(daemon, job, program):
    """Every name that any frame in the program has."""
    return {frame["function"] for stack in settled(daemon, "stacks", "--pid", job.pid)["stacks"]
            for frame in stack["frames"] if frame["object"] == program.name}


def named_chain(hot="hot"):
    return [("inner", *place("named.c", "inner"), True),
            ("middle", *place("named.c", "middle"), True),
            (hot, *place("named.c", "hot"), False),
            ("main", *place("named.c", "main"), False)]


def assert_lines(daemon, job, program, hot="hot"):
    chain = usual_chain(daemon, job, program)
    assert chain[:4] == named_chain(hot)


def assert_names_only(daemon, job, program, hot="hot"):
    chain = usual_chain(daemon, job, program)
    assert chain[:2] == [(hot, None, None, False), ("main", None, None, False)]


def assert_unnamed(daemon, job, program, unstripped, hot="hot"):
    chain = usual_chain(daemon, job, program)
    assert chain[0] == (f"{program.name}+{address_of(unstripped, hot):#x}", None, None, False)
