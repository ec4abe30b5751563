"""Kill the driver, rerun once, and compare rows and MLflow runs: `kill_driver [KILLS [SEED]]`.

KILLS fall at random moments, and a few more are aimed between two tables' writes.
"""

import random
import subprocess
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

import sweeps
from tests.cluster.nodes import SWEEPS, Project, head
from tests.sweeps.running import assert_plain_reads_are_exact, assert_same_rows, store
from tests.sweeps.tracking.samples import client

# The command, but writing every 50 ms, so that the sweep has many batches.
EAGER = "from sweeps.store import writer; writer._SECONDS_UNWRITTEN = 0.05; from sweeps.cli import main; main()"
N_AIMED = 3


def is_mid_batch(out):
    return len(list(out.glob("curves/part-*"))) > len(list(out.glob("trials/part-*"))) > 0


def main(n_kills=20, seed=0):
    chance = random.Random(seed)
    with tempfile.TemporaryDirectory() as scratch, head(num_cpus=2, include_dashboard=False) as cluster:
        project, uri = Project(Path(scratch), count=200, seconds=0.03), f"sqlite:///{scratch}/mlflow.db"
        expected = store(project.spec, Path(scratch, "serial"))

        def start(program, out):
            options = ["--out", out, "--address", cluster.address, "--tracking-uri", uri]
            return subprocess.Popen(
                [*program, "run", project.spec, *options], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
            )

        began = time.monotonic()
        assert start([sys.executable, "-c", EAGER], Path(scratch, "undisturbed")).wait() == 0
        duration, n_done = time.monotonic() - began, 0
        while n_done < n_kills + N_AIMED:
            out, moment = Path(tempfile.mkdtemp(dir=scratch)), chance.uniform(0, duration)
            driver = start([sys.executable, "-c", EAGER], out)
            began = time.monotonic()
            if n_done < n_kills:
                time.sleep(moment)
            while n_done >= n_kills and driver.poll() is None and not is_mid_batch(out):
                time.sleep(0.001)
            moment = time.monotonic() - began
            driver.kill()
            if driver.wait() == 0:
                continue
            kept = sweeps.load(out).trials["seconds"].tolist() if (out / "sweep.json").exists() else []
            torn = is_mid_batch(out)
            assert start(SWEEPS, out).wait() == 0
            results = sweeps.load(out)
            assert_same_rows(results, expected)
            assert_plain_reads_are_exact(results)
            assert set(kept) <= set(results.trials["seconds"])
            runs = client(uri).search_runs(["1"], f"tags.results = '{results.location}'")
            assert Counter(run.data.tags["role"] for run in runs) == Counter(
                ["sweep", "configuration", "best", "worst"]
            )
            n_done += 1
            print(f"Kill {n_done} at {moment:.1f} of {duration:.1f} s: {len(kept)} trials kept", torn * "(mid-batch)")
    print(f"After each of {n_done} kills, one rerun gave the rows and runs of an undisturbed sweep.")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
