"""What goes wrong around the daemon costs as little as it can, and is said."""
import contextlib
import os
import signal
import socket
import sqlite3
import subprocess
import sys
import threading
import time

from harness.basics import SOURCE_DIR, require, require_root, run, wait_for
from harness.daemon import http_get
from harness.figures import warning_codes
from harness.lab import FOREVER


def serve_by_fuse(lab, contents, *options):
    """Returns the server, the words that run a command where it is mounted, and its file."""
    require_root()
    require(os.path.exists("/dev/fuse"), "there is no FUSE")
    mount = lab.folder / "mount"
    mount.mkdir()
    server = lab.start_outside(
        "unshare", "--mount", sys.executable, SOURCE_DIR / "tests/system/harness/one_file_fuse.py",
        contents, mount, *options, stdout=subprocess.PIPE)
    assert server.stdout.readline() == b"mounted\n"
    return server, ["nsenter", "--mount", "--target", server.pid], mount / "program"


def test_a_process_that_hangs_in_execve_does_not_hold_up_the_start(lab):
    server, enter, file = serve_by_fuse(lab, lab.build("spin"), "stall")
    script = "import os, sys; file = open(sys.argv[1]); os.execlp('true', 'true')"
    victim = lab.start_outside(*enter, sys.executable, "-c", script, file)
    try:
        # Only execve closes the file. On some kernels, most of /proc/PID hangs with it.
        wait_for(lambda: os.waitid(os.P_PID, server.pid, os.WSTOPPED | os.WNOHANG), "its exec")
        daemon = lab.start_daemon()
        assert daemon.samples("--pid", lab.run(lab.build("spin"), 0.1).pid) > 0
        assert victim.poll() is None
    finally:
        server.send_signal(signal.SIGCONT)
        victim.wait()


def test_a_stalled_mount_costs_other_files_nothing(lab, daemon):
    server, enter, program = serve_by_fuse(lab, lab.build("spin", "-static"))
    stalled = lab.start(*enter, program, FOREVER)
    daemon.wait_for_samples(100, "--comm", "program")
    assert "main" in {row["function"] for row in daemon.ask("top", "--comm", "program")["rows"]}

    server.send_signal(signal.SIGSTOP)
    try:
        healthy = lab.run(lab.build("spin", name="healthy"), 0.2)

        def has_lines():
            rows = daemon.ask("top", "--by", "line", "--pid", healthy.pid)["rows"]
            return rows[0].get("file", "").endswith("spin.c")

        wait_for(has_lines, "the healthy program's lines")
    finally:
        server.send_signal(signal.SIGCONT)
        stalled.kill()


def test_a_damaged_bucket_is_a_gap(lab, daemon):
    lab.run(lab.build("spin"), 2.5)
    daemon.stop()
    with contextlib.closing(sqlite3.connect(lab.database)) as link, link:
        rows = link.execute("SELECT bucket, samples FROM profiles WHERE kind = 'cpu'"
                            " ORDER BY bucket").fetchall()
        damaged, its_samples = rows[1]
        link.execute("UPDATE profiles SET stacks = x'00112233' WHERE bucket = ?", (damaged,))

    answer = lab.start_daemon("--serve-only").ask("ps")
    assert answer["samples"] == sum(samples for _, samples in rows) - its_samples
    assert "damaged_history" in warning_codes(answer)
    assert "damaged" in {gap["cause"] for gap in answer["quality"]["gaps"]}


def test_a_cgroup_that_is_gone_at_once_keeps_its_name(lab, daemon):
    top = lab.make_cgroup()
    daemon.process.send_signal(signal.SIGSTOP)
    unit = top.child("brief.service")
    job = lab.run(*unit.enter(), lab.build("spin"), 0.1)
    wait_for(lambda: not (unit.folder / "cgroup.procs").read_text(), "the cgroup to empty")
    unit.folder.rmdir()
    daemon.process.send_signal(signal.SIGCONT)
    assert daemon.pids("--unit", "brief") == {job.pid}


def count_accepted(port):
    """A connection that still waits in the listener's queue has no inode."""
    established = "01"
    with open("/proc/net/tcp") as table:
        rows = [line.split() for line in table]
    return len({row[9] for row in rows
                if row[1].endswith(f":{port:04X}") and row[3] == established} - {"0"})


def test_idle_http_clients_cannot_take_all_descriptors(lab):
    daemon = lab.start_daemon("--listen", "127.0.0.1:0")
    address = daemon.ask("status")["listen"]
    host, port = address.split(":")

    started = time.monotonic()
    with contextlib.ExitStack() as crowd:
        for _ in range(250):
            crowd.enter_context(socket.create_connection((host, int(port))))
        wait_for(lambda: count_accepted(int(port)) >= 128, "the daemon to accept them")
        taken = count_accepted(int(port))
        # Past 128, one is let in every tenth of a second, by a coarse clock.
        assert taken <= 128 + 10 * (time.monotonic() - started) + 1
    assert http_get(address, "/healthz").status == 200


def test_a_thread_is_no_scope(lab):
    done = threading.Event()
    thread = threading.Thread(target=done.wait)
    thread.start()
    try:
        refusal = run(*lab.profd_command(scope=["--only-pid", thread.native_id]), status=1)
    finally:
        done.set()
        thread.join()
    assert f"is a thread (give its process, {os.getpid()})" in refusal.stderr


def test_an_ended_http_connection_leaves_its_descriptor_usable(lab):
    daemon = lab.start_daemon("--listen", "127.0.0.1:0")
    host, port = daemon.ask("status")["listen"].split(":")
    for request in [b"GET /metrics HTTP/1.0\r\n\r\n", b"nonsense\r\n\r\n", b"GET /met"] * 10:
        with socket.create_connection((host, int(port))) as client:
            client.sendall(request)
            client.shutdown(socket.SHUT_WR)
            while client.recv(1 << 16):
                pass
        assert daemon.ask("status")["pid"] == daemon.process.pid
