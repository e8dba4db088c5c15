"""The installed service, and work for it to see. Only for the virtual machine that run.sh boots."""
import contextlib
import subprocess
from pathlib import Path

from basics import parse_json, run, wait_for

HERE = Path(__file__).parent
WORKLOADS = HERE / "workloads"
CONFIG = Path("/etc/profd/profd.conf")
FOREVER = 3600
CPUS = 4


def ask(command, *arguments, user=None):
    become = ["runuser", "-u", user, "--"] if user else []
    return parse_json(run(*become, "profctl", command, "--json", *arguments).stdout)


def unavailable():
    return {row["what"]: row["why"] for row in ask("status")["unavailable"]}


def unit(name):
    return run("systemctl", "show", "--value", "-p", name, "profd").stdout.strip()


def journal():
    run("journalctl", "--sync")
    return run("journalctl", "-o", "cat", f"_SYSTEMD_INVOCATION_ID={unit('InvocationID')}").stdout


def configure(**settings):
    settings = {"bucket": "1s", "frequency": 49, **settings}
    CONFIG.write_text("".join(f"{key} = {value}\n" for key, value in settings.items()))


def restart(**settings):
    configure(**settings)
    run("systemctl", "reset-failed")
    run("systemctl", "restart", "profd")


@contextlib.contextmanager
def running(*command):
    """Gives the selector for the command's process."""
    with subprocess.Popen([str(word) for word in command]) as process:
        try:
            yield "--pid", process.pid
        finally:
            process.kill()


def wait_for_samples(count, *selectors):
    wait_for(lambda: ask("ps", *selectors)["samples"] >= count, f"{count} samples of {selectors}")


def restart_and_warm_up(capture):
    """Under emulation, the recorder's first work takes long enough for its ring to fill."""
    restart(capture=capture)
    assert ask("status")["capture"] == capture
    with running(WORKLOADS / "spin", FOREVER) as spin:
        wait_for_samples(20, *spin, "--through", "main")


def stacks_of(*command, samples=100, through=None):
    """Runs the command until it has so many samples, through that function if one is given."""
    with running(*command) as process:
        wait_for_samples(samples, *process, *(["--through", through] if through else []))
        return ask("stacks", *process)["stacks"]


def process_status(pid):
    lines = Path(f"/proc/{pid}/status").read_text().splitlines()
    return {key: value.strip() for key, value in (line.split(":", 1) for line in lines)}


def functions(stack):
    return [frame["function"] for frame in stack["frames"]]


def share(stacks, holds):
    return sum(s["samples"] for s in stacks if holds(s)) / sum(s["samples"] for s in stacks)


def check_whole(stacks, least, *names):
    """A failure shows where the other samples were."""
    holds = whole_through(*names)
    others = [(s["samples"], *functions(s)) for s in stacks if not holds(s)]
    assert share(stacks, holds) > least, "\n".join(map(str, others[:10]))


def whole_through(*names):
    return lambda stack: stack["complete"] and set(names) <= set(functions(stack))
