"""Run all benchmarks, or those named, and print a Markdown table: `python -m benchmarks [NAME]...`."""

import importlib
import os
import pkgutil
import sys
from pathlib import Path

for variable in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "NUMBA_NUM_THREADS"):
    os.environ[variable] = "1"

if __name__ == "__main__":
    modules = [module.name for module in pkgutil.iter_modules([str(Path(__file__).parent)])]
    names = [module.removeprefix("bench_") for module in modules if module.startswith("bench_")]
    if unknown := set(sys.argv[1:]) - set(names):
        sys.exit(f"No benchmark {', '.join(sorted(unknown))}. Choose from: {', '.join(names)}.")
    print("| Work | Measured | Target | Method |\n|---|---|---|---|")
    for name in sys.argv[1:] or names:
        for measurement in importlib.import_module(f"benchmarks.bench_{name}").measure():
            print(measurement, flush=True)
