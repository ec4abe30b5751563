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
    executor: str = "ray",
    address: str | None = None,
    max_cpus: int | None = None,
    tracking_uri: str | None = None,
    tracking: bool = True,
) -> "Results":
    """Run the trials of a spec that `out` does not hold yet, write the report, and log to MLflow.

    `spec` is a TOML file, a preset's name or a dict. In a dict, `data.source` may be a DataFrame or `(X, y)`, and a
    learner may be an estimator. The other arguments are those of `sweeps run`. An open Ray connection is used and left
    open. Raises `InputError` before any work starts; trials that fail have the `status` "failed" in `trials`.
    """
    from sweeps.common.packages import prefer_own_packages

    prefer_own_packages()
    from sweeps.driver.places import results_folder, tracking_store
    from sweeps.driver.running import driving
    from sweeps.execution.options import Execution
    from sweeps.results import Results
    from sweeps.spec.loading import load_spec

    loaded, execution = load_spec(spec), Execution(executor, address, max_cpus)
    execution.check(loaded.spec.resources)
    folder = results_folder(out, loaded.spec.name)
    store = tracking_store(tracking_uri, folder) if tracking else None
    with driving(execution, store) as drive:  # MLflow loads beside the import below
        from sweeps.driver.sweep import Sweep

        return Results(drive(Sweep(loaded), folder).stored)


def load(location: str | os.PathLike[str]) -> "Results":
    """The finished trials in a results folder or URI, also while its sweep is unfinished."""
    from sweeps.results import Results
    from sweeps.store.folder import Folder
    from sweeps.store.reader import Stored

    return Results(Stored(Folder.at(location)))
