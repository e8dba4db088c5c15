"""The man pages and bash's completion are made from --help, and must keep understanding it."""
import re

import pytest

from harness.basics import BUILD_DIR, PROFCTL, PROFD, SOURCE_DIR, run

COMPLETE = """
source "$0"
compopt() { :; }
COMP_WORDS=("$@") COMP_CWORD=$(($# - 1))
_profd "$1" "${COMP_WORDS[-1]}" "${COMP_WORDS[-2]}"
printf '%s\n' "${COMPREPLY[@]}"
"""


def complete(*words):
    script = SOURCE_DIR / "packaging/completion/profctl"
    return set(run("bash", "-c", COMPLETE, script, *words).stdout.split())


def page(name):
    return re.sub(r"\\f[BIR]|\\:", "", (BUILD_DIR / "generated" / name).read_text()).replace(
        "\\-", "-")


def options(*command):
    return set(re.findall(r"^  (--[\w-]+)", run(*command, "--help").stdout, re.MULTILINE))


def commands():
    return re.findall(r"^  (\S+) +[A-Z]", run(PROFCTL, "--help").stdout, re.MULTILINE)


def test_every_command_and_option_is_in_the_page_and_completes():
    sections = {text.split()[0]: text for text in page("profctl.1").split("\n.SS profctl ")[1:]}
    assert list(sections) == commands()
    assert complete(PROFCTL, "") == {*sections, "--help", "--version"}
    for command, text in sections.items():
        listed = options(PROFCTL, command)
        assert set(re.findall(r"^--[\w-]+", text.partition(".SH")[0], re.MULTILINE)) == listed
        assert complete(PROFCTL, command, "--") == listed | {"--help"}


def test_every_setting_is_in_both_pages_and_completes():
    listed = options(PROFD)
    assert complete(PROFD, "--") == listed | {"--version"}
    assert set(re.findall(r"^\.TP\n(--[\w-]+)", page("profd.8"), re.MULTILINE)) == listed - {
        "--help"}
    keys = re.findall(r"^\.T[PQ]\n([\w-]+) = \S", page("profd.conf.5"), re.MULTILINE)
    assert {f"--{key}" for key in keys} == listed - {"--help", "--config", "--check-config"}


@pytest.mark.parametrize("words, offered", [
    ([PROFCTL, "top", "--sort", ""], {"self", "total"}),
    ([PROFCTL, "top", "--sort", "=", "t"], {"total"}),
    ([PROFCTL, "waits", "--by", "cause,sys"], {"cause,syscall"}),
    ([PROFCTL, "top", "--children", "--js"], {"--json"}),
    ([PROFCTL, "top", "--user", "roo"], {"root"}),
    ([PROFCTL, "top", "--limit", ""], set()),
    ([PROFCTL, "nonsense", "--"], set()),
    ([PROFD, "--wait-capture", "p"], {"proc"}),
])
def test_values_complete(words, offered):
    assert complete(*words) == offered
