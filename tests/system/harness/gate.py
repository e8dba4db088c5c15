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
from pathlib import Path

MAX_MESSAGE_BYTES = 1 << 20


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
        """Returns the exit status and rusage of a command that has ended, or else None."""
        return self._ask("reap", pid)

    def close(self):
        """Also ends the commands that still run, with their process groups."""
        self._channel.close()
        self._process.wait()


def serve(channel):
    running = set()

    def start(command):
        pid = os.posix_spawnp(command[0], command, os.environ, setpgroup=0,
                              setsigdef=[signal.SIGPIPE],
                              file_actions=[(os.POSIX_SPAWN_OPEN, 0, os.devnull, os.O_RDONLY, 0)])
        running.add(pid)
        return pid

    def reap(pid):
        ended, status, usage = os.wait4(pid, os.WNOHANG)
        if not ended:
            return None
        running.remove(pid)
        return os.waitstatus_to_exitcode(status), usage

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
