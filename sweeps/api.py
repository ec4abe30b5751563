"""Sweeps from Python. Heavy packages are imported on first use."""

import os
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    import pandas as pd

    from sweeps.model import Model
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
    report: bool = True,
) -> "Results":
    """Run a sweep or resume it, write the report, and log to MLflow.

    An open Ray connection is used and left open. Your active MLflow run is left alone.

    Parameters
    ----------
    spec
        A TOML file, a preset's name or a dict. In a dict, `data.source` and `data.test` may each be a DataFrame or `(X,
        y)`, and a learner may be an estimator.
    out
        The results folder or URI; by default `results/NAME`.
    executor
        "ray"; "serial" for this process; or "auto", which is serial for a short sweep of built-in learners.
    address
        A running Ray cluster: "auto" or "HOST:6379". By default Ray starts on this machine.
    max_cpus
        The most CPUs to use.
    tracking_uri
        The MLflow store; by default MLFLOW_TRACKING_URI, or else `mlflow.db` in the current folder.
    tracking
        False logs nothing to MLflow.
    rerun
        Set all stored trials aside, and run them again.
    report
        False makes no figures and no page. The results still have their answers.

    Returns
    -------
    Results
        The results. A failed trial raises no error: its `status` in the table `trials` is "failed".

    Raises
    ------
    InputError
        Before any work starts, if the spec, its data or an argument cannot be used.
    RunError
        If the sweep stops for an outside reason. What was stored is safe, and the same call resumes.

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
        return Results(launch.run(rerun, report=report).stored)


def load(location: str | os.PathLike[str]) -> "Results":
    """Open the results of a sweep, also of an unfinished one.

    Parameters
    ----------
    location
        A results folder or URI. InputError is raised if it holds no sweep.

    Returns
    -------
    Results
        The trials that are stored at this moment.

    Examples
    --------
    >>> load("results/digits").trials.groupby("config")["final_error"].mean()  # doctest: +SKIP
    """
    from sweeps.results import Results
    from sweeps.store.folder import Folder
    from sweeps.store.reader import Stored

    return Results(Stored(Folder.at(location)))


def train(
    spec: str | os.PathLike[str] | Mapping[str, Any],
    order_id: str,
    config: str | None = None,
    *,
    repeat: int | None = None,
    out: str | os.PathLike[str] | None = None,
) -> "Model":
    """Run one trial of a spec in this process, where a debugger can follow. It stores nothing.

    Parameters
    ----------
    spec
        A TOML file, a preset's name or a dict, such as `Results.spec`.
    order_id
        The trial's order, as the table `trials` names it, such as "random-3".
    config
        The trial's configuration. It may be left out if there is only one.
    repeat
        The number of the learner's seed. By default it is the order's first.
    out
        The sweep's results folder, by default `results/NAME`. A search or tuning that it holds is not repeated.

    Returns
    -------
    Model
        The model at the trial's end. Its scores equal those of the stored trial.

    Raises
    ------
    InputError
        If the spec cannot be used, or plans no such trial. Any error of the learner is raised as it is.

    Examples
    --------
    >>> from sklearn.datasets import load_digits
    >>> spec = {"kind": "class-order", "data": {"source": "digits"}, "learners": ["nearest-mean"]}
    >>> train(spec, "random-0").predict(load_digits().data[:2])
    array([0, 1])
    """
    from sweeps.common.packages import prefer_own_packages
    from sweeps.data.new_rows import as_labels
    from sweeps.driver.one_trial import train_one
    from sweeps.driver.places import cached_results
    from sweeps.driver.sweep import Sweep
    from sweeps.model import Model
    from sweeps.spec.loading import load_spec

    prefer_own_packages()
    sweep = Sweep(load_spec(spec))
    trial, rows, pipeline = train_one(sweep, order_id, config, repeat, cached_results(out, sweep.spec.name))
    names = {"trial_id": trial.id, "config": trial.config.name, "order_id": trial.order_id, "repeat": trial.repeat}
    own_row = names | {"params": trial.config.params} | rows.trial
    modules = sweep.plan.learners[trial.config.learner_index].builder.late_modules()
    return Model(rows.model, pipeline, as_labels(sweep.dataset.classes, sweep.dataset.row_format), own_row, modules)


def compare(
    results: Sequence["str | os.PathLike[str] | Results"],
    out: str | os.PathLike[str] | None = None,
    *,
    reference: str | None = None,
    measure: str | None = None,
) -> "pd.DataFrame":
    """Make one table of methods by datasets from several sweeps.

    Parameters
    ----------
    results
        Folders, URIs, or what `run` and `load` return.
    out
        A folder or URI for `table.csv`, `table.tex` and `report.html`. Without one, nothing is written.
    reference
        The method that the others are tested against; by default the best of each column.
    measure
        A column of `Results.summary`; by default the kind's score.

    Returns
    -------
    pd.DataFrame
        A row for each cell, indexed by `method` and `dataset`. It has the `mean`, `std` and `worst` value over
        `n_orders`, and the method's `mean_rank`. `lead`, `low`, `high` and `p` compare it with the reference or the
        best, and `mark` is "ahead", "behind", "best" or empty. Without a `measure`, `final_mean`, `final_std`,
        `final_worst` and `final_mark` give the final accuracy too. `attrs` holds the `measure`, and `notes` on sweeps
        that do not compare.

    Examples
    --------
    >>> compare(["results/digits", "results/letter"], "results/table", reference="er")  # doctest: +SKIP
    """
    from sweeps.driver.comparing import compare_sweeps
    from sweeps.results import Results

    given = [results] if isinstance(results, str | os.PathLike | Results) else results
    locations = [each.location if isinstance(each, Results) else each for each in given]
    board, notes = compare_sweeps(locations, out, reference, measure)
    return board.frame(notes)
