"""Every thread of the daemon has work at the same time. `make check-tsan` runs this too."""
import os
import signal
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness.churn import QUESTIONS, Churn
from harness.figures import samples_through

CLIENTS = 3
ROUNDS = 8
TURNS = int(os.environ.get("PROFD_MORE_ROUNDS", 1))


@pytest.mark.parametrize("capture, waits", [("bpf", "bpf"), ("perf", "proc")])
def test_questions_and_actions_during_churn(lab, capture, waits):
    daemon = lab.start_daemon("--listen", "127.0.0.1:0", "--capture", capture,
                              "--wait-capture", waits, "--wait-frequency", 20)
    churn = Churn(lab, daemon)

    def ask(first):
        for number in range(first, TURNS * len(QUESTIONS), CLIENTS):
            churn.ask(number, "1h")

    def act():
        for number in range(TURNS):
            churn.act(number)
            daemon.process.send_signal(signal.SIGHUP)

    with ThreadPoolExecutor(CLIENTS + 1) as pool:
        clients = [pool.submit(act), *(pool.submit(ask, first) for first in range(CLIENTS))]
        for _ in range(TURNS * ROUNDS):
            for job in churn.start_round():
                job.wait()
        for client in clients:
            client.result()

    live = daemon.ask("stacks", "--since", "1h", "--through", "hot", "--limit", 10**6)
    assert samples_through(live, "hot", "main") > churn.mint.count
    daemon.stop()
    stored = lab.start_daemon("--serve-only").samples("--since", "1h", "--through", "hot")
    assert stored == live["samples"]
