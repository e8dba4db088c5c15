"""Interpreters and compilers: Debian's, and conda-forge's too where micromamba is present."""
import shutil
import tempfile
from pathlib import Path

import pytest

from .basics import BUILD_DIR, SOURCE_DIR, run
from .figures import assert_share
from .unwinding import count, describe

PROGRAMS = SOURCE_DIR / "tests/workloads/runtimes"
DEBIAN_PYTHON = "/usr/bin/python3"
INSTALL_SECONDS = 600

# A perf map has one name for all interpreted methods, and none for inlined ones.
JAVA_FLAGS = ["-Xcomp", "-XX:TieredStopAtLevel=1", "-XX:-Inline", "-XX:CompileCommand=quiet",
              "-XX:CompileCommand=compileonly,Split::*"]


def with_conda(*packages):
    """Parameters for extended tests."""
    return [pytest.param(package, marks=pytest.mark.extended)
            for package in packages if shutil.which("micromamba")]


def conda_program(package, name):
    """Installs the package in the build folder, once."""
    prefix = BUILD_DIR / "conda" / package.replace("=", "-")
    if not (prefix / "bin" / name).exists():
        run("micromamba", "create", "--yes", "--quiet", "--prefix", prefix, "--override-channels",
            "--channel", "conda-forge", package, timeout=INSTALL_SECONDS)
    return prefix / "bin" / name


def python(which):
    return DEBIAN_PYTHON if which == "debian" else conda_program(which, "python3")


def build_go(lab, which, source, *flags):
    go = "/usr/bin/go" if which == "debian" else conda_program(which, "go")
    program = Path(tempfile.mkdtemp(dir=lab.folder)) / Path(source).stem
    run(go, "build", *flags, "-o", program, f"./{source}", cwd=PROGRAMS, timeout=INSTALL_SECONDS,
        env={"GO111MODULE": "off", "GOCACHE": str(BUILD_DIR / "go-cache"), "CC": "gcc",
             "CGO_ENABLED": str(int(source == "cgo"))})
    return program


def node_command(lab):
    return ["node", "--perf-basic-prof", "--interpreted-frames-native-stack", "--no-turbo-inlining",
            "--no-logfile-per-isolate", f"--logfile={lab.folder}/v8.log"]


def java_command(lab, *flags):
    run("javac", "-d", lab.folder, PROGRAMS / "Split.java")
    return ["java", *JAVA_FLAGS, *flags, "-cp", lab.folder, "Split"]


def remove_maps_at_end(lab, job):
    for name in f"perf-{job.pid}.map", f"jit-{job.pid}.dump":
        lab.at_end(Path("/tmp", name).unlink, missing_ok=True)
    return job


def names(stack, kind):
    return [frame["function"] for frame in stack["frames"] if frame["kind"] == kind]


def under(answer, kind, function):
    return [stack for stack in answer["stacks"] if function in names(stack, kind)]


def assert_split(answer, kind, spell=str, ten="ten"):
    """All time in `spin` has one of its three chains of callers, whole, and each its share."""
    chains = {("sixty", "main"): 0.6, ("thirty", "outer", "main"): 0.3, (ten, "outer", "main"): 0.1}
    stacks = [stack for stack in under(answer, kind, spell("spin"))
              if stack.get("cut") != "ring_full"]
    found = 0
    for stack in stacks:
        assert stack["complete"], describe(stack)
    for chain, share in chains.items():
        wanted = [spell(name) for name in ("spin", *chain)]
        samples = count(stack for stack in stacks if has_run(names(stack, kind), wanted))
        assert_share(samples, count(stacks), share)
        found += samples
    assert found == count(stacks), {tuple(names(stack, kind)) for stack in stacks}


def has_run(items, wanted):
    return any(items[i:i + len(wanted)] == wanted for i in range(len(items)))
