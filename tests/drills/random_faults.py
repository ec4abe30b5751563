"""Throw random faults at sweeps on a disk and on S3, and compare their rows: `random_faults [FAULTS [SEED]]`.

A fault counts only if it meets a running driver. After one that ends the driver, the same command runs again.
"""

import os
import random
import signal
import subprocess
import sys
import tempfile
import time
from collections import Counter
from contextlib import suppress
from itertools import cycle, product
from pathlib import Path

import psutil

import sweeps
from tests.cluster.nodes import Project, default_signals, head
from tests.object_stores import s3_bucket
from tests.proxy import UPLOADS, Fault
from tests.sweeps.running import assert_plain_reads_are_exact, assert_same_rows, store

# The command, but writing every 50 ms, so that a fault often meets a write.
EAGER = "from sweeps.store import writer; writer._SECONDS_UNWRITTEN = 0.05; from sweeps.cli import main; main()"
SEARCH = 'orders.curricula = ["searched"]\nsearch.budget = 60'
ENDING = {"driver killed": signal.SIGKILL, "hang-up": signal.SIGHUP}
MEAN_SECONDS_BETWEEN_FAULTS = 1.2


class Disturbed:
    """One sweep, under faults until it ends by itself."""

    def __init__(self, project, out, address, proxy, chance):
        self.project, self.out, self.proxy, self.chance = project, out, proxy, chance
        self.command = [sys.executable, "-c", EAGER, "run", project.spec, "--out", out, "--address", address]
        self.log, self.faults, self.kept = project.folder.with_name("driver.log"), Counter(), set()

    def run(self, most_faults):
        while (status := self.attempt(most_faults)) != 0:
            assert status is None, self.log.read_text()
            with suppress(sweeps.InputError):  # it had stored nothing yet
                self.check_stored_trials()
        self.check_stored_trials()

    def check_stored_trials(self):
        """None is lost or run again."""
        trials = sweeps.load(self.out).trials
        stored = set(zip(trials["trial_id"], trials["seconds"], strict=True))
        assert self.kept <= stored
        self.kept = stored

    def attempt(self, most_faults):
        """The driver's exit status, or None if a fault ended it."""
        with self.log.open("w") as log:
            options = {"stdout": log, "stderr": log, "preexec_fn": default_signals, "start_new_session": True}
            driver = subprocess.Popen([*self.command, "--no-tracking"], **options)
        try:
            while driver.poll() is None and "trials planned" not in self.log.read_text():
                time.sleep(0.02)
            if self.chance.random() < 0.7:  # mostly, let it get to its trials
                self.await_a_trial(driver)
            while self.faults.total() < most_faults:
                with suppress(subprocess.TimeoutExpired):
                    return driver.wait(self.chance.expovariate(1 / MEAN_SECONDS_BETWEEN_FAULTS))
                if self.throw(driver) in ENDING:
                    driver.wait(120)
                    return None
            return driver.wait(600)
        finally:
            driver.kill()

    def await_a_trial(self, driver):
        before = len(self.project.notes())
        while driver.poll() is None and len(self.project.notes()) == before:
            time.sleep(0.1)

    def throw(self, driver):
        fault = self.chance.choice([*ENDING, "worker killed", *["burst of 503"] * 2 * bool(self.proxy)])
        if fault in ENDING:
            os.killpg(driver.pid, ENDING[fault])
        elif fault == "burst of 503":
            methods, seconds = self.chance.choice([UPLOADS, Fault.methods]), self.chance.choice([0.3, 1, 2, 8])
            self.proxy.inject(Fault(503, methods, seconds=seconds))
        elif workers := [each for each in psutil.Process().children(recursive=True) if is_busy_worker(each)]:
            with suppress(psutil.NoSuchProcess):
                self.chance.choice(workers).kill()
        else:
            return None
        self.faults[fault] += 1
        return fault


def is_busy_worker(process):
    with suppress(psutil.Error):
        return "_work" in " ".join(process.cmdline()[:1])
    return False


def main(n_faults=200, seed=0):
    chance, faults, n_sweeps = random.Random(seed), Counter(), 0
    with tempfile.TemporaryDirectory() as name, head(num_cpus=2) as cluster, s3_bucket(scratch := Path(name)) as s3:
        projects = [
            Project(scratch / "orders", "sample-order", count=200, more='scoring.every = "step"', seconds=0.05),
            Project(scratch / "search", count=40, more=SEARCH, seconds=0.05),
        ]
        expected = {project: store(project.spec, project.out) for project in projects}
        for project, on_s3 in cycle(product(projects, (False, True))):
            out = s3(f"sweep-{n_sweeps}") if on_s3 else scratch / f"sweep-{n_sweeps}"
            for note in project.notes_folder.iterdir():
                note.unlink()
            sweep = Disturbed(project, out, cluster.address, s3.proxy if on_s3 else None, chance)
            sweep.run(min(25, n_faults - faults.total()))
            assert_same_rows(results := sweeps.load(out), expected[project])
            if not on_s3:
                assert_plain_reads_are_exact(results)
            faults, n_sweeps = faults + sweep.faults, n_sweeps + 1
            print(f"{project.out.parent.name} on {'S3' if on_s3 else 'a disk'}: {dict(sweep.faults)}", flush=True)
            if faults.total() >= n_faults:
                break
    print(f"{n_sweeps} sweeps ended with an undisturbed one's rows, after {faults.total()} faults: {dict(faults)}.")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
