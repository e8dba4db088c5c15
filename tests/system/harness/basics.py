"""Where the programs are, how to run them, and how to wait."""
import json
import os
import subprocess
import time
from pathlib import Path

import pytest

SOURCE_DIR = Path(__file__).resolve().parents[3]
BUILD_DIR = Path(os.environ.get("PROFD_BUILD_DIR", SOURCE_DIR / "build")).resolve()
PROFD = BUILD_DIR / "profd"
PROFCTL = BUILD_DIR / "profctl"

# Only a test that is failing waits this long.
PATIENCE_SECONDS = int(os.environ.get("PROFD_PATIENCE_SECONDS", 60))

# For programs whose status for an error differs between their releases.
ANY_FAILURE = range(1, 256)


def require(condition, reason):
    """Skips the test unless the condition holds. In CI, where nothing may skip, it fails."""
    if not condition:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)


def require_root():
    require(os.geteuid() == 0, "sampling needs root")


def wait_for(probe, what):
    """Returns the first true value of probe()."""
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not (value := probe()):
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(0.02)
    return value


def words(command):
    return [word if isinstance(word, bytes) else str(word) for word in command]


def check_no_sanitizer_report(log):
    assert "Sanitizer" not in log and "runtime error:" not in log, log


def run(*command, status=0, env=None, timeout=PATIENCE_SECONDS, **options):
    """Runs a command to its end, and checks its exit status and that it writes UTF-8."""
    done = subprocess.run(words(command), capture_output=True, encoding="utf-8",
                          env={**os.environ, **(env or {})}, timeout=timeout, **options)
    check_no_sanitizer_report(done.stderr)
    assert done.returncode in ([status] if isinstance(status, int) else status), \
        done.stdout + done.stderr
    return done


def parse_json(text):
    """Refuses what json.loads would let pass: NaN, a key given twice, and half a surrogate."""
    def as_dict(pairs):
        assert len(dict(pairs)) == len(pairs), f"a key is repeated in {pairs}"
        return dict(pairs)

    value = json.loads(text.decode() if isinstance(text, bytes) else text,
                       object_pairs_hook=as_dict)
    json.dumps(value, allow_nan=False, ensure_ascii=False).encode()
    return value


def as_user(uid, groups=()):
    """The words that run the command after them as another user, who need not exist."""
    listed = f"--groups={','.join(map(str, groups))}" if groups else "--clear-groups"
    return ["setpriv", f"--reuid={uid}", f"--regid={uid}", listed]
