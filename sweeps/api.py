"""Sweeps from Python. Heavy packages are imported on first use."""

import os
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from sweeps.results import Results


def run(
    spec: str | os.PathLike[str] | Mapping[str, Any],
    out: str | os.PathLike[str] | None = None,
    *,
    executor: str = "auto",
    address: str | None = None,
    max_cpus: int | None = None,
    tracking_uri: str | None = None,
    tracking: bool = True,
    rerun: bool = False,
) -> "Results":
    """Run the trials of a spec that `out` does not hold yet, write the report, and log to MLflow.

    Parameters
    ----------
    spec : A TOML file, a preset's name or a dict. In a dict, `data.source` and `data.test` may each be a DataFrame
        or `(X, y)`, and a learner may be an estimator.
    out : The results folder or URI; by default `results/NAME`.
    executor : "ray"; "serial" for this process; or "auto", which is serial for a short sweep of built-in learners.
        An open Ray connection is used and left open.
    address : A running Ray cluster: "auto" or "HOST:6379". By default Ray starts on this machine.
    max_cpus : The most CPUs to use.
    tracking_uri : The MLflow store; by default MLFLOW_TRACKING_URI, or else `mlflow.db` in the current folder.
    tracking : False logs nothing to MLflow.
    rerun : Set all stored trials aside, and run them again.

    Returns
    -------
    The results. A trial that failed has the `status` "failed" in their `trials`.

    Raises
    ------
    InputError : Before any work starts, if the spec, its data or an argument cannot be used.
    RunError : If the sweep stops for an outside reason. What was stored is safe, and the same call resumes.

    Examples
    --------
    >>> spec = {"kind": "class-order", "data": {"source": "digits"}, "learners": ["nearest-mean"]}
    >>> len(run(spec, "results/digits").trials)  # doctest: +SKIP
    100
    """
    from sweeps.driver.running import launching
    from sweeps.execution.options import Execution
    from sweeps.results import Results
    from sweeps.spec.loading import load_spec

    execution = Execution(executor, address, max_cpus)
    with launching([load_spec(spec)], out, execution, tracking_uri, tracking=tracking) as [launch]:
        return Results(launch.run(rerun).stored)


def load(location: str | os.PathLike[str]) -> "Results":
    """Open the results of a sweep, also of an unfinished one.

    Parameters
    ----------
    location : A results folder or URI. InputError is raised if it holds no sweep.

    Returns
    -------
    The trials that are stored at this moment.

    Examples
    --------
    >>> load("results/digits").trials.groupby("config")["final_error"].mean()  # doctest: +SKIP
    """
    from sweeps.results import Results
    from sweeps.store.folder import Folder
    from sweeps.store.reader import Stored

    return Results(Stored(Folder.at(location)))
