"""profd.conf is read as meant, and a mistake in it is named with its place and remedy."""
import os
import re

import pytest

from harness.basics import PROFD, SOURCE_DIR, run

SHIPPED = SOURCE_DIR / "conf/profd.conf"


def settings_in_force(path, *flags):
    lines = run(PROFD, "--config", path, "--check-config", *flags).stdout.splitlines()
    return [tuple(line.split(" = ", 1)) for line in lines]


def shipped_settings():
    return dict(re.findall(r"^#([a-z-]+) = ?(.*)$", SHIPPED.read_text(), re.MULTILINE))


@pytest.fixture
def config(tmp_path):
    return tmp_path / "profd.conf"


def test_the_shipped_file_lists_every_setting():
    listed = run(PROFD, "--help").stdout.partition("\nSettings")[2]
    assert set(shipped_settings()) == set(re.findall(r"^  --([a-z-]+)", listed, re.MULTILINE))
    assert "frequency" in shipped_settings()


def test_the_shipped_file_shows_the_true_defaults():
    defaults = dict(settings_in_force(os.devnull))
    shown = {name: value for name, value in shipped_settings().items() if value}
    assert defaults.pop("host-name") == os.uname().nodename
    if os.geteuid() != 0:
        for name in "state-dir", "socket":
            assert shown.pop(name) != defaults.pop(name)
    assert shown == defaults


def test_the_shipped_file_changes_nothing():
    assert settings_in_force(SHIPPED) == settings_in_force(os.devnull)


@pytest.mark.parametrize("text", [
    b"max-size = 64M\nfrequency = 49\n",
    b"max-size=64M\nfrequency=49",
    b"\xef\xbb\xbfmax-size = 64M\nfrequency = 49\n",
    b"max-size = 64M\r\nfrequency = 49\r\n",
    b"MAX-SIZE = 64m\nFrequency = 49\n",
    b"max-size = \"64M\"\nfrequency = '49'\n",
    b"max_size = 64M\nfrequency = 49\n",
    b"# Why.\n\n\tmax-size = 64M  # enough\nfrequency = \"49\" # odd\n",
], ids=["plain", "tight", "bom", "crlf", "case", "quotes", "underscore", "comments"])
def test_it_is_read_as_meant(config, text):
    config.write_bytes(text)
    changed = set(settings_in_force(config)) - set(settings_in_force(os.devnull))
    assert changed == {("max-size", "64M"), ("frequency", "49")}


def test_flags_win_and_replace_lists(config):
    config.write_text("frequency = 49\nbucket = 10s\nonly-pid = 11\nonly-pid = 12\n")
    assert {("only-pid", "11"), ("only-pid", "12")} <= set(settings_in_force(config))

    changed = set(settings_in_force(config, "--frequency=97", "--only-pid", 13))
    changed -= set(settings_in_force(os.devnull))
    assert changed == {("frequency", "97"), ("bucket", "10s"), ("only-pid", "13")}


def test_check_config_prints_a_config_that_means_the_same(config):
    flags = ["--state-dir", "/srv/a b #1", "--retention", "36h", "--only-cgroup", "/a;b"]
    config.write_text(run(PROFD, "--config", os.devnull, "--check-config", *flags).stdout)
    assert settings_in_force(config) == settings_in_force(os.devnull, *flags)
    assert dict(settings_in_force(config))["state-dir"] == '"/srv/a b #1"'


@pytest.mark.parametrize("mistake, remedy", [
    ("frequncy = 49", "did you mean frequency?"),
    ("colour = red", "profd --help"),
    ("frequency = 0", "1 to 9999"),
    ("frequency = 10000", "1 to 9999"),
    ("frequency = fast", "digits"),
    ("frequency =", "give HZ"),
    ("bucket = 6m", "1s to 5m"),
    ("listen = 9919", "127.0.0.1:9919"),
    ("capture = magic", "auto|"),
    ("only-pid = nginx", "give a number"),
    ('state-dir = "/srv', "closing"),
    ("retention = 2d", "line 2"),
])
def test_a_mistake_is_named_with_file_line_and_remedy(config, mistake, remedy):
    config.write_text(f"# A comment.\r\nretention = 1d\r\n{mistake}\r\n")
    done = run(PROFD, "--config", config, "--check-config", status=2)
    assert f"{config}:3: " in done.stderr and remedy in done.stderr and done.stdout == ""


def test_a_file_that_was_asked_for_must_exist(config):
    assert str(config) in run(PROFD, "--config", config, "--check-config", status=2).stderr


@pytest.mark.parametrize("line, hint", [
    ("--frequncy 49", "unknown option --frequncy (did you mean --frequency?)"),
    ("--colour red", "unknown option --colour (see profd --help)"),
    ("--check-config=yes", "takes no value"),
    ("--frequency 0", "--frequency"),
    ("--bucket", "needs a value"),
    ("start", "unexpected argument"),
    ("--database other.db", "serve-only"),
    ("--socket /" + "x" * 200, "socket"),
], ids=lambda text: text[:24])
def test_a_bad_flag_is_a_usage_error(line, hint):
    done = run(PROFD, "--config", os.devnull, "--check-config", *line.split(), status=2)
    assert hint in done.stderr
