"""Fixtures for tests that run the real profd and profctl, from $PROFD_BUILD_DIR."""
import fcntl

import pytest

pytest.register_assert_rewrite("harness")

from harness.lab import Lab, scratch_folder  # noqa: E402
from harness.workloads import Workloads  # noqa: E402


@pytest.fixture(scope="session")
def workloads():
    with scratch_folder() as folder:
        yield Workloads(folder)


@pytest.fixture(autouse=True)
def turn(request):
    """Every daemon hears of every fork and mapping, so a test that floods those runs alone."""
    with open(__file__) as lock:
        is_flood = request.node.get_closest_marker("floods")
        fcntl.flock(lock, fcntl.LOCK_EX if is_flood else fcntl.LOCK_SH)
        yield


@pytest.fixture
def lab(workloads):
    with Lab(workloads) as made:
        yield made


@pytest.fixture(scope="module")
def shared_lab(workloads):
    """For a recording that is made once, and that a module's tests only ask about."""
    with Lab(workloads) as made:
        yield made


@pytest.fixture
def daemon(lab):
    """A daemon that samples whatever `lab.start` and `lab.run` run."""
    return lab.start_daemon()
