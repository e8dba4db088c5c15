"""profctl's help, its usage errors, and what it says when it has no answer."""
import re
import shlex
import subprocess

import pytest

from harness.basics import PROFCTL, PROFD, run


@pytest.fixture
def nowhere(tmp_path_factory):
    """An environment that points profctl at a socket that does not exist."""
    return {"PROFD_SOCKET": str(tmp_path_factory.getbasetemp() / "none")}


def commands():
    return re.findall(r"^  (\w+)  +[A-Z]", run(PROFCTL, "--help").stdout, re.MULTILINE)


def example_in(help_text):
    return shlex.split(help_text.partition("\nExample:\n")[2].splitlines()[0])


def test_every_command_has_help_with_an_example_that_parses(nowhere):
    for command in commands():
        done = run(PROFCTL, command, "--help")
        assert done.stdout.startswith(f"Usage: profctl {command}") and done.stderr == ""
        example = example_in(done.stdout)
        assert example[:2] == ["profctl", command]
        assert "no daemon" in run(PROFCTL, *example[1:], env=nowhere, status=3).stderr


@pytest.mark.parametrize("option", ["--limit=3", "--kind=page-faults", "--fleet"])
def test_a_query_offers_a_shared_option_unless_it_refuses_it(daemon, option):
    needs = {"callers": ["main"], "annotate": ["main"], "timeline": ["--by", "comm"]}
    name = option.partition("=")[0]
    for command in commands():
        usage = run(PROFCTL, command, "--help").stdout
        # why takes two of the kinds, and no event.
        if "  --through " not in usage or (command, name) == ("why", "--kind"):
            continue
        done = subprocess.run([PROFCTL, command, *needs.get(command, []), option, "--socket",
                               daemon.socket], capture_output=True, text=True)
        refuses = f"leave out {name}" in done.stderr and "not part of a fleet" not in done.stderr
        assert (f"  {name} " in usage) != refuses, command


def test_the_example_of_profd_parses():
    example = example_in(run(PROFD, "--help").stdout)
    flags = example[example.index("profd") + 1:]
    assert flags and run(PROFD, "--config", "/dev/null", "--check-config", *flags).stderr == ""


def test_both_programs_have_one_version():
    version = re.fullmatch(r"profd (\d\S*)\n", run(PROFD, "--version").stdout)[1]
    assert run(PROFCTL, "--version").stdout == f"profctl {version}\n"


@pytest.mark.parametrize("line, hint", [
    ("", "--help"),
    ("stakcs", "did you mean stacks?"),
    ("top --sinse 5m", "did you mean --since?"),
    ("top --sokcet x", "did you mean --socket?"),
    ("top --since", "needs a value"),
    ("top --since teatime", "teatime"),
    ("top --since 1m --until 2m", "earlier"),
    ("top --since 2200-01-01", "--since"),
    ("top --pid me", "not a process id"),
    ("top --children", "needs --pid"),
    ("top --user no-such-user", "no-such-user"),
    ("top --mode both", "user|kernel"),
    ("top --by colour", "function|"),
    ("top --limit 0", "--limit"),
    ("top --json=yes", "takes no value"),
    ("top extra", "unexpected argument 'extra'"),
    ("burst --stop 1 --for 5s", "leave out --for"),
    ("burst --comm nginx --stop 1", "leave out --comm"),
    ("top --through malloc --through free", "--through takes one value"),
    ("top --by comm --by thread", "--by takes one value"),
    ("timeline --limit 10", "--limit needs --by"),
    ("status --pid 1", "unknown option --pid"),
])
def test_a_usage_error_is_found_without_a_daemon(nowhere, line, hint):
    done = run(PROFCTL, *line.split(), env=nowhere, status=2)
    assert hint in done.stderr and done.stdout == ""


@pytest.mark.parametrize("line", ["status", "top", "ps --json", "top --watch"])
def test_no_daemon(nowhere, line):
    done = run(PROFCTL, *line.split(), env=nowhere, status=3)
    assert f"no daemon is running at {nowhere['PROFD_SOCKET']}" in done.stderr
    assert "start one" in done.stderr and done.stdout == ""


def test_the_flag_wins_over_the_environment(daemon, nowhere):
    assert "profd" in run(PROFCTL, "status", env={"PROFD_SOCKET": str(daemon.socket)}).stdout
    assert daemon.ask("status", env=nowhere)["pid"] == daemon.process.pid


def test_no_samples_is_an_answer_with_the_reason_and_a_next_step(lab, daemon):
    lab.run(lab.build("spin"), 0.2)
    assert "no samples" not in daemon.profctl("top").stderr

    for selectors, next_step in [(["--comm", "absent"], "profctl ps"),
                                 (["--pid", 1], "the scope"),
                                 (["--until", "1h"], "profctl status"),
                                 (["--through", "absent"], "try without")]:
        done = daemon.profctl("top", *selectors)
        assert "no samples in that window" in done.stderr and next_step in done.stderr
        headline, = done.stdout.splitlines()
        assert "0 samples" in headline


def test_no_row_ends_in_padding(lab, daemon):
    lab.run(lab.build("spin"), 0.1)
    for command in "stacks", "tree", "verify":
        assert " \n" not in daemon.profctl(command).stdout


def test_a_time_without_a_headline_names_its_zone(daemon):
    done = daemon.profctl("mark", "deployed", "--at", "@1700000000", env={"TZ": "CET-1"})
    assert "2023-11-14 23:13:20 CET  deployed" in done.stdout


def test_an_answer_that_cannot_be_written_is_a_failure(daemon):
    done = run("sh", "-c", '"$@" > /dev/full', "sh", PROFCTL, "status", "--socket", daemon.socket,
               status=1)
    assert "cannot write" in done.stderr
