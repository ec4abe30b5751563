"""`sweeps run` as a user starts it, timed from outside."""

import os
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Usage:
    seconds: float
    cpu_seconds: float  # of the driver and the processes that it waited for
    peak_gb: float  # of the largest of them
    log: str


def sweep_command(spec: str | Path, out: Path, *options: str) -> list[str]:
    """It tracks to a SQLite store beside `out`."""
    store = ["--tracking-uri", f"sqlite:///{out}.db"]
    return [sys.executable, "-m", "sweeps", "run", str(spec), "--out", str(out), *options, *store]


def run_sweep(spec: str | Path, out: Path, *options: str) -> Usage:
    command = sweep_command(spec, out, *options)
    with tempfile.TemporaryFile("w+") as log:
        start = time.perf_counter()
        process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=log)
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - start
        log.seek(0)
        text = log.read()
    if status or "Warning" in text:
        raise RuntimeError(f"The sweep did not run cleanly:\n{text}")
    peak_bytes = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    return Usage(seconds, usage.ru_utime + usage.ru_stime, peak_bytes / 1e9, text)
