"""A process that starts commands on request, so that --only-pid can name their ancestor.

The test runner cannot be that ancestor, or profd and profctl would be in scope too. This file is
both the client and, run as a script, the gate itself.
"""
import contextlib
import os
import pickle
import signal
import socket
import subprocess
import sys
import time
from pathlib import Path

MAX_MESSAGE_BYTES = 1 << 20
CPUCLOCK_PROF, CPUCLOCK_VIRT = 0, 1


class Gate:
    def __init__(self):
        self._channel, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
        with theirs:
            self._process = subprocess.Popen([sys.executable, "-I", "-S", __file__], stdin=theirs,
                                             start_new_session=True)
        self.pid = self._ask("pid")

    def _ask(self, *request):
        self._channel.send(pickle.dumps(request))
        reply = pickle.loads(self._channel.recv(MAX_MESSAGE_BYTES))
        if isinstance(reply, OSError):
            raise reply
        return reply

    def start(self, command):
        """Returns the pid of the command, which leads a process group of its own."""
        return self._ask("start", command)

    def reap(self, pid):
        """Returns the exit status, rusage and kernel share of an ended command, or else None."""
        return self._ask("reap", pid)

    def close(self):
        """Also ends the commands that still run, with their process groups."""
        self._channel.close()
        self._process.wait()


def kernel_share(pid):
    """Of the process's own ticks. Its rusage departs from that ratio once anyone has read its stat
    in /proc, because the kernel lets no time that it has told go back."""
    both, user = (time.clock_gettime(~pid << 3 | clock) for clock in (CPUCLOCK_PROF, CPUCLOCK_VIRT))
    return 1 - user / both if both else 0


def serve(channel):
    running = set()

    def start(command):
        pid = os.posix_spawnp(command[0], command, os.environ, setpgroup=0,
                              setsigdef=[signal.SIGPIPE],
                              file_actions=[(os.POSIX_SPAWN_OPEN, 0, os.devnull, os.O_RDONLY, 0)])
        running.add(pid)
        return pid

    def reap(pid):
        if not os.waitid(os.P_PID, pid, os.WEXITED | os.WNOHANG | os.WNOWAIT):
            return None
        share = kernel_share(pid)
        _, status, usage = os.wait4(pid, 0)
        running.remove(pid)
        return os.waitstatus_to_exitcode(status), usage, share

    actions = {"pid": os.getpid, "start": start, "reap": reap}
    Path("/proc/self/comm").write_text("gate")
    while message := channel.recv(MAX_MESSAGE_BYTES):
        action, *arguments = pickle.loads(message)
        try:
            reply = actions[action](*arguments)
        except OSError as error:
            reply = error
        channel.send(pickle.dumps(reply))
    for pid in running:
        with contextlib.suppress(ProcessLookupError):
            os.killpg(pid, signal.SIGKILL)
        os.waitpid(pid, 0)


if __name__ == "__main__":
    serve(socket.socket(fileno=0))
