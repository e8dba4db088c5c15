"""Reads answers, and bounds sampled figures by the number of samples behind them."""
import math
import os
from pathlib import Path

import pytest

from .basics import wait_for
from .lab import FREQUENCY_HZ

SIGMAS = 5
MIN_SAMPLES = 100


def functions(stack, kind=None):
    """A stack's function names, leaf first."""
    return [frame["function"] for frame in stack["frames"] if kind in (None, frame["kind"])]


def passes(stack, *chain):
    """Whether the stack has these functions in a row, callee first."""
    names = functions(stack)
    return any(tuple(names[i:i + len(chain)]) == chain for i in range(len(names)))


def samples_through(answer, *chain):
    return sum(stack["samples"] for stack in answer["stacks"] if passes(stack, *chain))


def rows_by(answer, key):
    """Of rows that share a value, the first: one sample inside execve can make a second."""
    rows = {}
    for row in answer["rows"]:
        rows.setdefault(row[key], row)
    return rows


def as_rolled_up(rows):
    """Equal to the same rows from a roll-up, which keeps each row's variance to an eighth."""
    return [{key: pytest.approx(value, abs=0.04 * (value[1] - value[0]))
             if key.endswith("interval") else value for key, value in row.items()} for row in rows]


def warning_codes(answer):
    return {warning["code"] for warning in answer["warnings"]}


def warning(answer, code):
    return {warning["code"]: warning["message"] for warning in answer["warnings"]}[code]


def is_near_share(part, whole, expected):
    """Whether `part` of `whole` samples is within the binomial bound of that share."""
    assert whole >= MIN_SAMPLES, "too few samples to judge by"
    return abs(part / whole - expected) <= SIGMAS * math.sqrt(expected * (1 - expected) / whole)


def assert_share(part, whole, expected):
    assert is_near_share(part, whole, expected), f"{part} of {whole} is not {expected:.0%}"


def stolen_seconds():
    """The time that a hypervisor has taken so far. Samples may count it; rusage does not."""
    return int(Path("/proc/stat").read_text().split()[8]) / os.sysconf("SC_CLK_TCK")


def assert_seconds(sampled, used, stolen):
    """Checks sampled time against rusage, taking the number of samples as Poisson."""
    assert used * FREQUENCY_HZ >= MIN_SAMPLES, "too few samples to judge by"
    margin = SIGMAS * math.sqrt(used / FREQUENCY_HZ)
    assert used - margin <= sampled <= used + stolen + margin


def assert_no_warning(daemon, *selectors):
    def answer_with_names():
        answer = daemon.ask("top", *selectors)
        return "symbols_pending" not in warning_codes(answer) and answer

    assert wait_for(answer_with_names, "names")["warnings"] == []
