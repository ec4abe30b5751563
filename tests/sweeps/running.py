"""Small data, and sweeps on it that run in this process."""

import numpy as np
import pandas as pd
from click.testing import CliRunner

from sweeps.cli import main
from sweeps.driver.running import launching
from sweeps.execution.cached_map import CachedMap
from sweeps.execution.options import Execution
from sweeps.execution.serial import SerialBackend
from sweeps.features.extraction import extract_features
from sweeps.features.setting import FeatureSetting
from sweeps.results import Results
from sweeps.spec.loading import load_spec
from sweeps.spec.model import ResourceSpec
from sweeps.store.folder import Folder

LABELS = ["ant", "bee", "cat", "dog", "eel"]
SIZES = [30, 22, 40, 26, 34]
NO_SCALING = {"scale": "none"}


def blobs(labels=LABELS, sizes=SIZES, seed=0, n_features=4):
    """Overlapping classes of unequal sizes."""
    random = np.random.default_rng(seed)
    codes = random.permutation(np.repeat(np.arange(len(labels)), sizes[: len(labels)]))
    X = random.normal(size=(len(labels), n_features))[codes] * 1.3 + random.normal(size=(len(codes), n_features))
    return X, np.array(labels)[codes]


def write_blobs(path, **options):
    X, y = blobs(**options)
    pd.DataFrame(X, columns=[f"x{index}" for index in range(X.shape[1])]).assign(animal=y).to_csv(path, index=False)
    return path


def spec_of(kind, learners=(), data=None, **tables):
    spec = {"kind": kind, "data": {"source": blobs(), **(data or {})}, **tables}
    return spec | {"learners": list(learners)} if learners else spec


def store(spec, out, executor="serial", address=None, max_cpus=None):
    """Run a sweep's trials, without the seconds that its report takes."""
    with (
        launching([load_spec(spec)], out, Execution(executor, address, max_cpus), None, tracking=False) as [launch],
        launch.sweep.storing(launch.folder, launch.backends) as stored,
    ):
        return Results(stored)


def serial_map(folder=None, **options):
    return CachedMap(lambda resources: SerialBackend(), ResourceSpec(), folder and Folder.at(folder), **options)


def extracted_features(dataset, spec):
    return extract_features(dataset, FeatureSetting.of(dataset, spec), serial_map())


def command(*arguments):
    return CliRunner().invoke(main, [str(argument) for argument in arguments], catch_exceptions=False)


def rows_of(results):
    """Every table in a fixed order, timings aside."""
    return {
        name: results[name]
        .drop(columns="seconds", errors="ignore")
        .sort_values("trial_id", kind="stable", ignore_index=True)
        for name in results.tables
        if name != "timings"
    }


def assert_same_rows(first, second):
    expected = rows_of(second)
    for name, table in rows_of(first).items():
        pd.testing.assert_frame_equal(table, expected[name], check_exact=True)


def of_trial(results, table, **where):
    """The rows in `table` of the one trial whose columns have these values."""
    trials = results.trials
    [trial_id] = trials["trial_id"][np.logical_and.reduce([trials[key] == value for key, value in where.items()])]
    return results[table][results[table]["trial_id"] == trial_id].reset_index(drop=True)


def assert_plain_reads_are_exact(results):
    for name in results.tables:
        if len(results[name]):
            assert len(pd.read_parquet(f"{results.location}/{name}")) == len(results[name])
