"""Where a sweep's results and its default MLflow store go, on a laptop and inside a Ray job."""

import os
import re
from pathlib import Path

from sweeps.common.uris import is_uri
from sweeps.errors import InputError
from sweeps.execution.environment import in_job_upload, inside_job
from sweeps.store.folder import Folder
from sweeps.tracking import resolve_uri
from sweeps.tracking.address import sqlite_file

Location = str | os.PathLike[str]


def results_folder(out: Location | None, name: str) -> Folder:
    """The folder that `--out` names, or else results/NAME."""
    location = _location(out, name)
    if not location:
        raise InputError("--out is empty.")
    folder = Folder.at(location)
    relative = not is_uri(location) and not Path(location).expanduser().is_absolute()
    if inside_job() and (relative or (folder.is_local and in_job_upload(Path(folder.path)))):
        raise InputError(
            f"Inside a Ray job, {location} would lie in Ray's cache of uploads, and vanish with it. "
            "Give --out an absolute folder on the head node, or a URI such as s3://bucket/sweep."
        )
    if folder.is_local and (
        file := next((path for path in (Path(folder.path), *Path(folder.path).parents) if path.is_file()), None)
    ):
        raise InputError(f"Cannot keep results in {location}: {file} is a file.")
    return folder


def cached_results(out: Location | None, name: str) -> Folder:
    """The same folder, for one who only reads it."""
    return Folder.at(_location(out, name))


def _location(out: Location | None, name: str) -> str:
    if out is not None:
        return os.fspath(out)
    return "results/" + (re.sub(r"[^\w.-]+", "-", name).strip(".-")[:100] or "sweep")


def tracking_store(given: str | None, results: Folder) -> str:
    """The store's URI. The default is mlflow.db here; inside a job, beside the results or else in the home folder."""
    default = Path.cwd()
    if inside_job():
        default = Path(results.path).parent if results.is_local else Path.home() / "ordersweep"
    uri = resolve_uri(given, default)
    if (file := sqlite_file(uri)) and in_job_upload(file):
        raise InputError(f"Inside a Ray job, {file} lies in Ray's cache of uploads. Give --tracking-uri a full path.")
    return uri
