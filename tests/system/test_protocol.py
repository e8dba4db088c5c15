"""The socket speaks one JSON object a line, as the schema says, whatever a client does."""
import contextlib
import socket

import jsonschema
import pytest

from harness.basics import parse_json, run
from harness.daemon import line
from harness.schema import validate

STATUS = b'{"method": "status"}\n'


@pytest.fixture(scope="module")
def daemon(shared_lab):
    started = shared_lab.start_daemon()
    shared_lab.run(shared_lab.build("reader"), 0.3)
    # Without unwind rules, so that some stacks are cut.
    shared_lab.run(shared_lab.build("spin", "-g0", "-fno-asynchronous-unwind-tables"), 0.1)
    return started


def exchange(daemon, requests):
    """Sends everything, closes that half of the connection, and reads to the end."""
    with daemon.connect() as client:
        client.sendall(requests)
        client.shutdown(socket.SHUT_WR)
        return [parse_json(reply) for reply in client.makefile("rb")]


def test_socat_is_a_sufficient_client(daemon):
    done = run("socat", "-t", 60, "-", f"UNIX-CONNECT:{daemon.socket}",
               input='{"method": "top", "params": {"since": "5m", "comm": "reader"}}\n')
    assert parse_json(done.stdout)["rows"] == daemon.ask("top", "--comm", "reader")["rows"] != []


def test_pipelined_requests_are_answered_in_order(daemon):
    ends = range(1000, 1100)
    replies = exchange(daemon, b"".join(line("ps", until=end) for end in ends))
    assert [reply["window"]["until"] for reply in replies] == list(ends)


def test_blank_lines_crlf_and_a_missing_line_end(daemon):
    replies = exchange(daemon, b"\n \r\n" + STATUS.strip() + b"\r\n\n" + STATUS.strip())
    assert [reply["pid"] for reply in replies] == [daemon.process.pid] * 2


def test_half_a_request_holds_up_nobody(daemon):
    with daemon.connect() as slow:
        slow.sendall(STATUS[:7])
        assert daemon.ask("status")["pid"] == daemon.process.pid
        slow.sendall(STATUS[7:])
        assert parse_json(slow.makefile("rb").readline())["pid"] == daemon.process.pid


@pytest.mark.parametrize("request_line, code, hint", [
    (b"top\n", "invalid", "not JSON"),
    (b'{"method": "top"\n', "invalid", "not JSON"),
    (b'\xff\xfe\x00{"method"\n', "invalid", "not JSON"),
    (b"[" * 10000 + b"\n", "limit", "nested"),
    (b"[]\n", "invalid", "method"),
    (b'{"method": 7}\n', "invalid", "method"),
    (b'{"method": "top", "params": []}\n', "invalid", "object"),
    (line("frobnicate"), "unknown_method", "stacks"),
    (line("top", colour="red"), "invalid", "colour"),
    (line("top", pid="me"), "invalid", "pid"),
    (line("top", limit=-1), "invalid", "limit"),
    (line("top", since=1e300), "invalid", "since"),
    (line("top", since=2000, until=1000), "invalid", "earlier"),
], ids=lambda value: repr(value)[:50])
def test_a_bad_request_gets_an_error_and_the_next_an_answer(daemon, request_line, code, hint):
    refusal, status = exchange(daemon, request_line + STATUS)
    validate(refusal, "error")
    assert refusal["error"]["code"] == code and hint in refusal["error"]["message"]
    assert status["pid"] == daemon.process.pid


def test_an_oversized_request_ends_only_its_own_connection(daemon):
    with daemon.connect() as bystander, daemon.connect() as client:
        with contextlib.suppress(BrokenPipeError, ConnectionResetError):
            client.sendall(line("top", comm="x" * 1_000_000))
        replies = client.makefile("rb")
        assert parse_json(replies.readline())["error"]["code"] == "limit"
        with contextlib.suppress(ConnectionResetError):
            assert replies.read() == b""

        bystander.sendall(STATUS)
        assert parse_json(bystander.makefile("rb").readline())["pid"] == daemon.process.pid


@pytest.mark.parametrize("sent", [b"", STATUS[:7], line("stacks") * 20],
                         ids=["nothing", "half a request", "many requests"])
def test_clients_that_vanish_leave_nothing_behind(daemon, sent):
    """More of them come and go than one user may have at a time."""
    for _ in range(20):
        for _ in range(10):
            with daemon.connect() as client:
                client.sendall(sent)
        assert exchange(daemon, STATUS)[0]["pid"] == daemon.process.pid


def test_a_client_that_does_not_read_holds_up_neither_others_nor_the_stop(lab):
    daemon = lab.start_daemon()
    lab.run(lab.build("reader"), 0.1)
    with daemon.connect() as deaf:
        deaf.sendall(line("stacks") * 500)
        assert deaf.recv(1, socket.MSG_PEEK) == b"{"
        assert daemon.samples("--comm", "reader") > 0
        daemon.stop()


@pytest.mark.parametrize("method, params", [
    ("status", {}),
    *((query, params) for query in ["ps", "top", "stacks"]
      for params in [{}, {"comm": "reader", "limit": 1}, {"mode": "kernel"}, {"until": 1000}]),
    *(("top", {"by": by}) for by in ["object", "comm", "thread", "cgroup"]),
], ids=str)
def test_replies_follow_the_schema(daemon, method, params):
    reply, = exchange(daemon, line(method, **params))
    validate(reply, method)
    with pytest.raises(jsonschema.ValidationError):
        validate({**reply, "samples": "many"}, method)
