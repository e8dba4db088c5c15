"""Runs profctl as a person does, on a terminal."""
import contextlib
import fcntl
import os
import pty
import struct
import subprocess
import termios

from .basics import PATIENCE_SECONDS, PROFCTL, check_no_sanitizer_report, words


def on_terminal(daemon, *arguments, columns=80, locale="C.UTF-8", status=0):
    """Returns the lines of stdout."""
    ours, theirs = pty.openpty()
    fcntl.ioctl(theirs, termios.TIOCSWINSZ, struct.pack("4H", 50, columns, 0, 0))
    environment = {**os.environ, "LC_ALL": locale, "COLUMNS": str(columns)}
    shown = b""
    with subprocess.Popen(words([PROFCTL, *arguments, "--socket", daemon.socket]), env=environment,
                          stdout=theirs, stderr=subprocess.PIPE, encoding="utf-8") as process:
        os.close(theirs)
        # A terminal's end of file is an error.
        with open(ours, "rb", buffering=0) as screen, contextlib.suppress(OSError):
            while piece := screen.read(4096):
                shown += piece
        notes = process.communicate(timeout=PATIENCE_SECONDS)[1]
    check_no_sanitizer_report(notes)
    assert process.returncode == status, notes
    return shown.decode().removesuffix("\r\n").split("\r\n")
