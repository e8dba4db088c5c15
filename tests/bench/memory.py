"""Measures the daemon's peak memory, its CPU and its database's growth at default settings."""
import os
import re
import time
from pathlib import Path

SECONDS = 60


def kibibytes(pid, field):
    return int(re.search(rf"{field}:\s+(\d+)", Path(f"/proc/{pid}/status").read_text())[1])


def measure_memory(lab, work):
    daemon = lab.start_daemon("--frequency", 19, "--bucket", "5s")
    lab.run(work)
    before, started = daemon.ask("status"), time.monotonic()
    while time.monotonic() < started + SECONDS:
        for job in [lab.start(work) for _ in range(os.cpu_count())]:
            job.wait()
    after = daemon.ask("status")

    # status gives the present figure, with what the kernel holds. The peak was higher by this much.
    pid = daemon.process.pid
    peak_bytes = after["memory_bytes"] + 1024 * (kibibytes(pid, "VmHWM") - kibibytes(pid, "VmRSS"))
    machine_seconds = (after["uptime_seconds"] - before["uptime_seconds"]) * os.cpu_count()
    share = (after["cpu_seconds"] - before["cpu_seconds"]) / machine_seconds
    daemon.stop()
    sample_bytes = lab.database.stat().st_size / after["samples"]
    return (f"peak {peak_bytes / 2**20:.1f} MiB, {share:.2%} of the machine's CPU, "
            f"{sample_bytes:.0f} bytes a sample on disk from empty")
