"""Windows whose edges are those of the daemon's one-second buckets, so that none is widened."""
import math
import shlex
import time

from .basics import wait_for


def next_edge():
    """Waits for the next bucket to begin, and returns its time."""
    edge = math.ceil(time.time())
    wait_for(lambda: time.time() >= edge, "the next second")
    return edge


def window(since, until, prefix=""):
    return [f"--{prefix}since", f"@{since}", f"--{prefix}until", f"@{until}"]


def follow(daemon, change):
    """Runs the command that `why` suggests, in both forms, and returns its JSON."""
    program, *arguments = shlex.split(change["next"])
    assert program == "profctl"
    assert daemon.profctl(*arguments).stdout
    return daemon.ask(*arguments)
