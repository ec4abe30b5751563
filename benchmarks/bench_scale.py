"""Many short trials on a running cluster: against Ray Tune, against a bare loop, and against ten times as many."""

import os
import sys
import tempfile
import time
import tomllib
from collections.abc import Iterator, Sequence
from contextlib import redirect_stdout
from pathlib import Path
from typing import Any

import sweeps
from benchmarks.command import run_sweep
from benchmarks.harness import Measurement
from sweeps.driver.sweep import Sweep
from sweeps.execution.cached_map import CachedMap
from sweeps.execution.checkpoints import Checkpoint
from sweeps.execution.environment import environment, loopback_variables
from sweeps.execution.serial import SerialBackend
from sweeps.experiment.tables import Runner
from sweeps.spec.loading import load_spec
from sweeps.store.trial import Trial

_SPEC = """
kind = "sample-order"
data = { source = "digits", test = 0.5 }
learners = ["streaming-lda"]
scoring.every = 40
"""
_N_TRIALS = int(os.environ.get("ORDERSWEEP_TRIALS", 10_000))
_N_TUNE_TRIALS = 300
_BATCH = 50


def measure() -> Iterator[Measurement]:
    with tempfile.TemporaryDirectory() as name, loopback_variables() as variables, environment(variables):
        import ray

        folder = Path(name)
        (spec := folder / "spec.toml").write_text(_SPEC)
        sweep = Sweep(load_spec(spec, [f"orders.count={_N_TRIALS}"]))
        [[(runner, trials)]] = sweep.plan.prepare(
            sweep.trials, CachedMap(lambda _: SerialBackend(), sweep.spec.resources)
        )
        runner.run([trials[0]], Checkpoint())  # compiles, for all sides
        with ray.init("local", num_cpus=2, include_dashboard=False, logging_level="ERROR", log_to_driver=False) as head:
            # All three are timed as calls on this connection, with their imports done and the workers warm.
            _ours(folder / "warm", 500)
            bare_seconds, trial_seconds = _bare_loop(runner, trials)
            our_seconds = _ours(folder / "ours", _N_TRIALS)
            tune_rate = _N_TUNE_TRIALS / _tune(runner, trials[:_N_TUNE_TRIALS], folder)
            options = "--address", head.address_info["gcs_address"]
            small = run_sweep(spec, folder / "small", *options, f"--set=orders.count={_N_TRIALS}")
            large = run_sweep(spec, folder / "large", *options, f"--set=orders.count={10 * _N_TRIALS}")
        rerun = run_sweep(spec, folder / "large", f"--set=orders.count={10 * _N_TRIALS}")
        if "Starting Ray" in rerun.log:
            raise RuntimeError("The rerun started Ray.")

    rate, work = _N_TRIALS / our_seconds, f"{_N_TRIALS:,} trials of {1000 * trial_seconds:.0f} ms"
    method = f"{rate:.0f} trials/s through `sweeps.run`, against {tune_rate:.1f} on {_N_TUNE_TRIALS} trials"
    yield Measurement(f"{work}, against Ray Tune", rate / tune_rate, "×", f"{method} with actors reused", at_least=10)
    method = f"{our_seconds:.0f} s, stored, reported and tracked, against {bare_seconds:.0f} s in batches of {_BATCH}"
    yield Measurement(f"{work}, against a bare loop", 100 * bare_seconds / our_seconds, " %", method, at_least=90)
    yield Measurement(f"{work}, as a command", small.seconds, " s", "From its start to its exit, with new workers")
    work, method = "Ten times the trials", f"{large.seconds:.0f} s against {small.seconds:.0f} s"
    yield Measurement(f"{work}: time", large.seconds / small.seconds, "×", method, at_most=11)
    method = f"{large.peak_gb:.2f} GB against {small.peak_gb:.2f} GB"
    yield Measurement(f"{work}: the driver's peak memory", large.peak_gb / small.peak_gb, "×", method, at_most=1.5)
    method = f"{rerun.seconds:.1f} s, and Ray is not started"
    yield Measurement("Rerun of the larger sweep", 100 * rerun.seconds / large.seconds, " %", method, at_most=5)
    cost = 1000 * (large.cpu_seconds - small.cpu_seconds) / (9 * _N_TRIALS)
    yield Measurement("The driver's processor time per trial", cost, " ms", "The difference between both sweeps")


def _ours(out: Path, count: int) -> float:
    start = time.perf_counter()
    sweeps.run(tomllib.loads(_SPEC) | {"orders": {"count": count}}, out, tracking_uri=f"sqlite:///{out}.db")
    return time.perf_counter() - start


def _bare_loop(runner: Runner, trials: Sequence[Trial]) -> tuple[float, float]:
    """The loop's seconds, and those of one trial. Nothing is stored or even sent back."""
    import ray

    def run_batch(runner: Runner, batch: Sequence[Trial]) -> float:
        start = time.perf_counter()
        for trial in batch:
            runner.run([trial], Checkpoint())
        return time.perf_counter() - start

    start, remote, shared = time.perf_counter(), ray.remote(run_batch), ray.put(runner)
    worked = ray.get([remote.remote(shared, trials[at : at + _BATCH]) for at in range(0, len(trials), _BATCH)])
    return time.perf_counter() - start, sum(worked) / len(trials)


def _tune(runner: Runner, trials: Sequence[Trial], folder: Path) -> float:
    from ray import tune

    def trainable(config: dict[str, Any], runner: Runner, trials: Sequence[Trial]) -> dict[str, Any]:
        return runner.run([trials[config["order"]]], Checkpoint())[0].trial

    tuner = tune.Tuner(
        tune.with_parameters(trainable, runner=runner, trials=trials),
        param_space={"order": tune.grid_search(list(range(len(trials))))},
        tune_config=tune.TuneConfig(reuse_actors=True),
        run_config=tune.RunConfig(storage_path=str(folder / "tune"), verbose=0),
    )
    start = time.perf_counter()
    with redirect_stdout(sys.stderr):
        if errors := tuner.fit().errors:
            raise errors[0]
    return time.perf_counter() - start
