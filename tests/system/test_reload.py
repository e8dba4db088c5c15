"""SIGHUP reads the settings again, and keeps the old ones if the new ones are bad."""
import socket
import time

from harness.basics import wait_for
from harness.daemon import select
from harness.lab import FOREVER
from harness.prometheus import Scrape


class Reloadable:
    def __init__(self, lab, text, *flags, scope=None):
        self.config = lab.folder / "profd.conf"
        self.config.write_text(text)
        self.daemon = lab.start_daemon("--config", self.config, *flags, scope=scope)

    def reload(self, text):
        """Returns what it has logged."""
        self.config.write_text(text)
        return self.daemon.reload()


def assert_samples(lab, daemon):
    assert daemon.samples("--pid", lab.run(lab.build("spin"), 0.1).pid) >= 50


def test_recording_starts_afresh_and_keeps_history_clients_and_links(lab):
    subject = Reloadable(lab, "host-name = old\n", "--listen", "127.0.0.1:0")
    daemon = subject.daemon
    earlier = lab.run(lab.build("spin"), 0.1)
    token = daemon.ask("ui")["token"]

    with daemon.connect() as client:
        log = subject.reload("host-name = new\nwait-frequency = 7\nfrequency = 1\n")
        client.sendall(b'{"method": "status"}\n')
        assert b'"new"' in client.makefile("rb").readline()

    assert "changed: wait-frequency, host-name" in log
    status = daemon.ask("status")
    assert (status["waits"]["frequency"], status["frequency"]) == (7, 999), "flags still win"
    assert daemon.samples("--pid", earlier.pid, "--host", "old") >= 50
    assert daemon.get("/api/v1/ps", token=token).status == 200
    assert_samples(lab, daemon)


def test_a_new_scope(lab):
    first, second = (lab.start_outside(lab.build("spin"), FOREVER) for _ in range(2))
    subject = Reloadable(lab, f"only-pid = {first.pid}\n", scope=[])
    subject.daemon.wait_for_samples(50, "--pid", first.pid)
    assert second.pid not in subject.daemon.pids()

    subject.reload(f"only-pid = {second.pid}\n")
    seen = subject.daemon.samples("--pid", first.pid)
    subject.daemon.wait_for_samples(100, "--pid", second.pid)
    assert subject.daemon.samples("--pid", first.pid) == seen

    assert "no process" in subject.reload(f"only-pid = {2**22 + 1}\n")
    assert subject.daemon.ask("status")["scope"]["pids"] == [second.pid]


def test_a_token_changes_without_a_pause_in_recording(lab):
    secret = lab.folder / "token"
    secret.write_text("a" * 32)
    secret.chmod(0o600)
    subject = Reloadable(lab, f"token-file = {secret}\n", "--listen", "127.0.0.1:0")
    secret.write_text("b" * 32)

    assert "sampling" not in subject.reload(f"token-file = {secret}\nmetrics-token = yes\n")
    assert [subject.daemon.get("/metrics", token=token).status
            for token in (None, "a" * 32, "b" * 32)] == [401, 401, 200]


def test_bad_settings_change_nothing(lab):
    subject = Reloadable(lab, "host-name = old\n")
    for text, complaint in [("host-name = new\nretention = soon\n", "profd.conf:2"),
                            ("host-name = new\ntoken-file = /no/such/file\n", "/no/such/file")]:
        log = subject.reload(text)
        assert "keeping the old settings" in log and complaint in log
        assert subject.daemon.ask("status")["host"] == "old"
    assert_samples(lab, subject.daemon)


def test_settings_that_fail_only_when_tried_are_taken_back(lab):
    subject = Reloadable(lab, "wait-frequency = 0\n", "--capture", "perf", "--wait-capture", "bpf")

    assert "keeping the old settings" in subject.reload("wait-frequency = 3\n")
    assert subject.daemon.ask("status")["waits"]["capture"] == "none"
    assert_samples(lab, subject.daemon)


def test_what_takes_a_restart_is_named(lab):
    subject = Reloadable(lab, "")

    assert "restart profd to change capture" in subject.reload("capture = perf")
    assert subject.daemon.ask("status")["capture"] == "bpf"


def test_how_things_are_kept_and_served_changes_without_a_gap_or_a_reset(lab):
    subject = Reloadable(lab, "", "--listen", "127.0.0.1:0")
    daemon = subject.daemon
    lab.run(lab.build("spin", name="light"), 0.1)
    lab.run(lab.build("spin", name="heavy"), 0.5)
    since, before = time.time(), Scrape(daemon)

    with socket.socket() as refusing:
        refusing.bind(("127.0.0.1", 0))
        log = subject.reload(f"metrics-commands = 1\nretention = 6 months\nmax-size = 2G\n"
                             f"debug-dir = {lab.folder}\nquery-memory = 64M\nlabel = a=b\n"
                             f"fleet-url = http://127.0.0.1:{refusing.getsockname()[1]}\n")
        assert "reloaded" in log and "sampling" not in log
        assert daemon.ask("status")["database"]["max_size_bytes"] == 2 << 30
        after = Scrape(daemon)
        assert after.label_values("profd_cpu_seconds_total", "comm") == {"heavy", "other"}
        for name, labels in ("profd_samples_total", {}), \
                ("profd_cpu_seconds_total", {"comm": "heavy"}):
            assert after.total(name, **labels) >= before.total(name, **labels) > 0
        wait_for(lambda: "shipping" in daemon.problems(), "it to try the new fleet")

    subject.reload("")
    assert "shipping" not in daemon.problems()
    daemon.wait_until_stored(time.time())
    assert daemon.ask("ps", "--since", f"@{since:.3f}")["quality"]["gaps"] == []
    assert select(lab.database, "SELECT count(*) FROM runs") == [(1,)]


def test_a_shorter_retention_counts_at_once(lab):
    subject = Reloadable(lab, "")
    job = lab.run(lab.build("spin"), 0.1)

    assert "minutes or months" in subject.reload("retention = 6M\n")
    assert subject.daemon.samples("--pid", job.pid) > 0
    subject.reload("retention = 2s\n")
    wait_for(lambda: subject.daemon.samples("--pid", job.pid) == 0, "it to expire")
