"""The packages, and `make install` from a clone. Nothing is installed on this system: what needs
that is in tests/vm. `make check-packages` builds the packages and runs this."""
import os
import shutil
from pathlib import Path

import pexpect
import pytest

from harness.basics import BUILD_DIR, SOURCE_DIR, require, require_root, run

BUILD_SECONDS = 1200
MAN_PAGES = ["man1/profctl.1", "man5/profd.conf.5", "man8/profd.8"]


def package(pattern):
    return max((BUILD_DIR / "packages").glob(pattern), key=os.path.getmtime)


def files_under(folder):
    return {str(path.relative_to(folder)) for path in folder.rglob("*") if not path.is_dir()}


def check_that_it_profiles(prefix, scratch):
    require_root()
    for program in "sbin/profd", "bin/profctl":
        (scratch / Path(program).name).symlink_to(prefix / program)
    run("gcc", "-O2", "-g", "-o", scratch / "demo", SOURCE_DIR / "packaging/demo.c")
    assert "sign_orders" in run(SOURCE_DIR / "packaging/demo.sh", scratch, cwd="/").stdout


@pytest.fixture(scope="module")
def unpacked(tmp_path_factory):
    folder = tmp_path_factory.mktemp("deb")
    run("dpkg-deb", "--extract", package("profd_*.deb"), folder)
    return folder


def test_lintian_finds_nothing():
    done = run("lintian", "--display-info", "--fail-on", "error,warning,info",
               package("profd_*.changes"), timeout=BUILD_SECONDS)
    assert done.stdout == ""


def test_the_deb_profiles(unpacked, tmp_path):
    check_that_it_profiles(unpacked / "usr", tmp_path)


@pytest.mark.parametrize("page", MAN_PAGES)
def test_a_man_page_is_sound(unpacked, page):
    run("mandoc", "-T", "lint", "-W", "warning", unpacked / f"usr/share/man/{page}.gz")


@pytest.mark.parametrize("shell", ["bash", "zsh"])
def test_a_real_shell_completes(unpacked, shell, tmp_path):
    share = unpacked / "usr/share"
    (tmp_path / "incident.html").touch()
    flags, setup = {
        "bash": ("--norc", "source /usr/share/bash-completion/bash_completion"),
        "zsh": ("-f", f"fpath+=({share}/zsh/vendor-completions); autoload compinit; compinit -uD"),
    }[shell]
    path = f"{unpacked}/usr/bin:{unpacked}/usr/sbin:/usr/bin:/bin"
    with pexpect.spawn(shell, [flags], cwd=tmp_path, encoding="utf-8", dimensions=(50, 200),
                       env={"PATH": path, "TERM": "dumb", "HOME": str(tmp_path),
                            "XDG_DATA_DIRS": str(share)}) as terminal:
        terminal.sendline(setup)
        for typed, completed in [
            ("profctl anno", "profctl annotate"),
            ("profctl top --thro", "profctl top --through"),
            ("profctl top --sort t", "profctl top --sort total"),
            ("profctl top --sort=t", "profctl top --sort=total"),
            ("profctl top --kind page", "profctl top --kind page-faults"),
            ("profctl waits --by cause,sys", "profctl waits --by cause,syscall"),
            ("profctl export --output inc", "profctl export --output incident.html"),
            ("profctl record -- sha256s", "profctl record -- sha256sum"),
            ("profd --detail", "profd --detail-retention"),
            ("profd --wait-capture p", "profd --wait-capture proc"),
        ]:
            # Ctrl-A goes to the line's start, so that it is printed and not run.
            terminal.sendline(f"{typed}\t\x01echo LINE''=")
            terminal.expect(r"LINE=([^\r]*)\r")
            assert terminal.match[1].rstrip("=,") == completed


def test_the_rpm_has_everything_and_does_not_own_the_history():
    rpm = package("profd-[0-9]*.x86_64.rpm")
    files = {name.removesuffix(".gz") for name in run("rpm", "-qpl", rpm).stdout.split()}
    assert files >= {"/usr/sbin/profd", "/usr/bin/profctl", "/usr/lib/sysusers.d/profd.conf",
                     "/usr/lib/systemd/system/profd.service",
                     *(f"/usr/share/man/{page}" for page in MAN_PAGES)}
    assert not any(name.startswith("/var") for name in files)
    assert run("rpm", "-qpc", rpm).stdout == "/etc/profd/profd.conf\n"


def test_a_clone_installs_under_its_prefix_and_profiles(tmp_path):
    require((SOURCE_DIR / ".git").exists(), "this is not a git checkout")
    clone, stage = tmp_path / "clone", tmp_path / "stage"
    run("git", "clone", "--quiet", SOURCE_DIR.as_uri(), clone)
    run(clone / "packaging/quickstart.sh", "build", timeout=BUILD_SECONDS)
    run("make", "-C", clone / "build", "install", f"DESTDIR={stage}")
    assert run("git", "-C", clone, "status", "--porcelain").stdout == ""
    shutil.rmtree(clone)
    assert all(name.startswith("usr/local/") for name in files_under(stage))
    check_that_it_profiles(stage / "usr/local", tmp_path)
