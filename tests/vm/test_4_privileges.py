"""Debian's perf_event_paranoid, and who the service's children are."""
import http.server
import threading
from pathlib import Path

from basics import as_user, parse_json, run, wait_for
from guest import FOREVER, WORKLOADS, process_status, restart, running, unit, wait_for_samples

NOBODY = "65534"


def test_debian_forbids_perf_events_and_still_does():
    assert Path("/proc/sys/kernel/perf_event_paranoid").read_text() == "3\n"


def test_an_ordinary_user_gets_waits_and_is_told_why_no_more():
    become = [*as_user(4242), "env", "-i", "PATH=/usr/bin:/usr/sbin", "HOME=/tmp/ordinary"]

    def ask(*arguments):
        return parse_json(run(*become, "profctl", *arguments, "--json").stdout)

    with running(*become, "profd", "--listen", "off") as (_, pid), running(
            *become, "sleep", FOREVER) as sleeper:
        wait_for(Path("/tmp/ordinary/.local/state/profd/profd.sock").exists, "its socket")
        status = ask("status")
        assert status["pid"] == pid
        why = {entry["what"]: entry["why"] for entry in status["unavailable"]}
        assert "perf_event_paranoid" in why["cpu_samples"]
        wait_for(lambda: ask("waits", *sleeper, "--idle")["rows"], "the sleeper's wait")


def test_debug_files_are_fetched_by_a_child_without_privileges():
    children = []

    class Debuginfod(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            cgroup = Path(f"/sys/fs/cgroup{unit('ControlGroup')}/cgroup.procs")
            for pid in set(cgroup.read_text().split()) - {unit("MainPID")}:
                try:
                    files = [str(fd.readlink()) for fd in Path(f"/proc/{pid}/fd").iterdir()]
                    if any(file.startswith("socket:") for file in files):
                        children.append(process_status(pid))
                except OSError:
                    pass  # another helper, which has finished
            body = (WORKLOADS / "spin").read_bytes()
            if bytes.fromhex(self.path.split("/")[2]) not in body:
                return self.send_error(404)
            self.send_response(200)
            self.send_header("Content-Length", len(body))
            self.end_headers()
            self.wfile.write(body)

    with http.server.HTTPServer(("127.0.0.1", 0), Debuginfod) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        with running(WORKLOADS / "stripped", FOREVER) as stripped:
            restart(debuginfod_urls=f"http://127.0.0.1:{server.server_port}", only_pid=stripped[1])
            wait_for_samples(10, *stripped, "--through", "hot")
        server.shutdown()

    assert children
    for child in children:
        assert set(child["Uid"].split()) == set(child["Gid"].split()) == {NOBODY}
        assert child["Groups"] == ""
        assert {int(child[key], 16) for key in ("CapPrm", "CapEff", "CapAmb")} == {0}
