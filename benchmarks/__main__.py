"""Run all benchmarks, or those named, and print a Markdown table: `python -m benchmarks [NAME]...`."""

import os
import pkgutil
import subprocess
import sys
from pathlib import Path

_ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "NUMBA_NUM_THREADS"), "1")

if __name__ == "__main__":
    modules = [module.name for module in pkgutil.iter_modules([str(Path(__file__).parent)])]
    names = [module.removeprefix("bench_") for module in modules if module.startswith("bench_")]
    if unknown := set(sys.argv[1:]) - set(names):
        sys.exit(f"No benchmark {', '.join(sorted(unknown))}. Choose from: {', '.join(names)}.")
    print("| Work | Measured | Target | Method |\n|---|---|---|---|", flush=True)
    statuses = []
    for name in sys.argv[1:] or names:
        # Each in a process of its own, so that none inherits another's peak memory.
        code = f"from benchmarks.bench_{name} import measure\nfor each in measure(): print(each, flush=True)"
        statuses.append(subprocess.run([sys.executable, "-c", code], env=os.environ | _ONE_THREAD).returncode)
    sys.exit(any(statuses))
