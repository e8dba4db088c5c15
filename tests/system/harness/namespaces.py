"""Mount and network namespaces that last as long as a test."""
import subprocess

from .basics import require_root, run
from .lab import FOREVER


class Namespace:
    """`kind` is "mount" or "net". `enter` is the words that run the command after them in it."""

    def __init__(self, lab, kind):
        require_root()
        holder = lab.start_outside("unshare", f"--{kind}", "sh", "-c",
                                   f"echo ready && exec sleep {FOREVER}", stdout=subprocess.PIPE)
        assert holder.stdout.readline() == b"ready\n"
        self.enter = ["nsenter", f"--{kind}", "--target", str(holder.pid)]

    def run(self, *command, **options):
        return run(*self.enter, *command, **options)
