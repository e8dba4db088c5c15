"""`profctl record` runs a command as a shell would, and says where its time went."""
import re
import signal
import subprocess

import pytest

from harness.basics import PATIENCE_SECONDS, PROFCTL, as_user, parse_json, run, wait_for
from harness.bursts import Stage, fewest_burst_samples
from harness.figures import assert_seconds, rows_by, stolen_seconds
from harness.lab import FOREVER
from harness.schema import validate

ALICE, BOB = 61001, 61002


@pytest.fixture(scope="module")
def stage(shared_lab):
    return Stage(shared_lab)


def record(stage, *arguments, who=(), **options):
    return run(*stage.profctl_command("record", *arguments, who=who), **options)


def start_recording(stage, who=()):
    """Returns once the command runs. It ends with status 9 when its input does."""
    command = ["sh", "-c", "echo; read line; exit 9"]
    client = stage.lab.start_outside(
        *stage.profctl_command("record", "--json", "--", *command, who=who),
        stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.PIPE)
    assert client.stdout.readline() == b"\n", client.stderr.read()
    return client


def test_it_covers_the_command_and_its_children_and_nothing_else(stage):
    program = stage.lab.build("spin")
    bystander = stage.lab.start(program, FOREVER, "bystander")
    stolen = stolen_seconds()
    done = record(stage, "--json", "--by", "comm", "--", "sh", "-c",
                  '"$0" 0.3 first; "$0" 0.15 second; exit 7', program, status=7)
    stolen = stolen_seconds() - stolen
    bystander.kill()

    answer = parse_json(done.stdout)
    validate(answer, "top")
    validate(answer, "record")
    rows = rows_by(answer, "comm")
    assert answer["exit_status"] == 7 and "bystander" not in rows
    assert rows["first"]["self_samples"] >= fewest_burst_samples(0.3)
    assert_seconds(rows["first"]["self_seconds"], 0.3, stolen)
    assert_seconds(rows["second"]["self_seconds"], 0.15, stolen)
    assert stage.daemon.ask("top", "--by", "comm", *answer["selector"].split())["rows"] == \
        answer["rows"]
    assert stage.bursts() == []


@pytest.mark.parametrize("options", [[], ["--event", "page-faults"]], ids=str)
def test_the_printed_selector_finds_it_again(stage, options):
    done = record(stage, *options, "--sort", "total", "--", stage.lab.build("counted"), 10000, 0)
    question = done.stderr.split("To ask again: profctl ")[1].split()

    samples = int(re.search(r"([\d,]+) samples", done.stdout)[1].replace(",", ""))
    assert stage.daemon.ask(*question)["samples"] == samples > 0
    assert " fault " in done.stdout


def test_input_output_and_options_are_the_commands_own(stage):
    done = record(stage, "--", "sh", "-c", 'cat; echo "$@" >&2', "sh", "--json", "--help",
                  input="through\n")
    assert done.stdout.startswith("through\n") and done.stderr.startswith("--json --help\n")


def test_the_command_inherits_no_signal_mask_and_no_descriptor(stage):
    for command in ["grep", "-E", "Sig(Blk|Ign)", "/proc/self/status"], ["ls", "/proc/self/fd"]:
        assert record(stage, "--json", "--", *command).stdout.split("{")[0] == run(*command).stdout


def test_a_command_that_is_killed_gives_the_status_that_a_shell_would(stage):
    done = record(stage, "--json", "--", "sh", "-c", "kill -KILL $$", status=137)
    assert parse_json(done.stdout)["exit_status"] == 137


@pytest.mark.parametrize("command, status", [("no-such-command", 127), ("/etc/passwd", 126)])
def test_a_command_that_cannot_run(stage, command, status):
    done = record(stage, "--", command, status=status)
    assert f"cannot run {command}" in done.stderr and done.stdout == ""
    assert stage.bursts() == []


def test_a_signal_is_passed_on_and_the_profile_is_still_shown(stage):
    client = start_recording(stage)
    client.terminate()
    assert client.wait(PATIENCE_SECONDS) == 128 + signal.SIGTERM
    assert parse_json(client.stdout.read())["exit_status"] == 128 + signal.SIGTERM
    assert stage.bursts() == []


def test_the_burst_ends_with_the_command_though_the_client_was_killed(stage):
    client = start_recording(stage, as_user(BOB))
    client.kill()
    client.wait()
    assert len(stage.bursts()) == 1

    client.stdin.close()

    wait_for(lambda: stage.bursts() == [], "the burst to end")
    # It had booked the whole allowance.
    record(stage, "--for", "1m", "--", "true", who=as_user(BOB))


def test_an_ordinary_user_can_record_two_commands_at_once(stage):
    first = start_recording(stage, as_user(ALICE))
    done = record(stage, "--json", "--", stage.lab.build("spin"), 0.2, who=as_user(ALICE))
    assert parse_json(done.stdout)["samples"] >= fewest_burst_samples(0.2)
    first.communicate()
    assert first.returncode == 9


def test_a_command_that_outlasts_its_burst_is_shown_whole(stage):
    done = record(stage, "--for", "1ms", "--json", "--", "sh", "-c", 'sleep 1; exec "$0" 0.4',
                  stage.lab.build("spin"))
    assert "the burst ended" in done.stderr
    assert "hot" in rows_by(parse_json(done.stdout), "function")


def test_without_a_burst_the_command_is_not_run(stage):
    refused = record(stage, "--for", "2h", "--", "echo", "ran", status=1)
    assert "an hour at most" in refused.stderr and refused.stdout == ""

    alone = run(PROFCTL, "record", "--socket", stage.lab.folder / "absent", "--", "echo", "ran",
                status=3)
    assert "no daemon" in alone.stderr and alone.stdout == ""


def test_the_commands_status_outlives_the_daemon(lab):
    stage = Stage(lab)
    client = start_recording(stage)
    stage.daemon.stop()
    _, errors = client.communicate()
    assert client.returncode == 9 and b"no daemon" in errors
