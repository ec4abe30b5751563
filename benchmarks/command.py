"""`sweeps` as a user starts it, timed from outside."""

import os
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import psutil


@dataclass(frozen=True)
class Usage:
    seconds: float
    cpu_seconds: float  # of the driver and the processes that it waited for
    peak_gb: float  # of the largest of them
    total_gb: float  # the peak of all together, with shared pages counted once; 0 unless it was watched
    log: str


def run_sweep(
    spec: str | Path, out: Path, *options: str, variables: Mapping[str, str] = {}, watched: bool = False
) -> Usage:
    """It tracks to a SQLite store beside `out`, unless the options forbid that."""
    store = [] if "--no-tracking" in options else ["--tracking-uri", f"sqlite:///{out}.db"]
    return run_command(["run", str(spec), "--out", str(out), *options, *store], out.parent, variables, watched)


def run_command(
    arguments: Sequence[str], folder: Path, variables: Mapping[str, str] = {}, watched: bool = False
) -> Usage:
    command = [sys.executable, "-m", "sweeps", *arguments]
    totals = [0.0]
    with tempfile.TemporaryFile("w+") as log:
        start = time.perf_counter()
        process = subprocess.Popen(command, stdout=log, stderr=log, env={**os.environ, **variables}, cwd=folder)
        if watched:
            threading.Thread(target=_watch, args=(psutil.Process(process.pid), totals), daemon=True).start()
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - start
        log.seek(0)
        text = log.read()
    if status or "Warning" in text:
        raise RuntimeError(f"The sweep did not run cleanly:\n{text}")
    peak_bytes = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    return Usage(seconds, usage.ru_utime + usage.ru_stime, peak_bytes / 1e9, max(totals) / 1e9, text)


def _watch(driver: psutil.Process, totals: list[float]) -> None:
    while driver.is_running():
        with suppress(psutil.Error):
            totals.append(sum(each.memory_full_info().pss for each in (driver, *driver.children(recursive=True))))
        time.sleep(0.3)


def seconds_until(line_start: str, arguments: Sequence[str], folder: Path) -> float:
    """From the start of Python with these arguments, until it prints such a line. It then runs to its end."""
    start = time.perf_counter()
    command = [sys.executable, "-u", *arguments]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True, cwd=folder) as process:
        times = [time.perf_counter() - start for line in process.stdout or () if line.startswith(line_start)]
    return times[0]
