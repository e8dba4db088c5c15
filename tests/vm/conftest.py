import socket

import pytest

pytest.register_assert_rewrite("basics")

from basics import run  # noqa: E402
from guest import HERE, restart_and_warm_up  # noqa: E402


def pytest_configure(config):
    config.addinivalue_line("markers", "debian12: needs what only the image of Debian 12 has")


@pytest.fixture(scope="session", autouse=True)
def installed():
    if socket.gethostname() != "profd-test-vm":
        pytest.exit("these tests change the whole system; run them by `make check-vm`")
    run("useradd", "outsider")
    if (HERE / "profd.deb").exists():
        run("dpkg", "--install", HERE / "profd.deb")
        run("useradd", "--groups", "profd", "member")


@pytest.fixture(scope="module", params=["bpf", "perf"])
def capture(request):
    restart_and_warm_up(request.param)
    return request.param
