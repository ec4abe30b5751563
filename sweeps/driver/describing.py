"""What a sweep records about itself in sweep.json."""

import platform
import uuid
from collections.abc import Sequence
from contextlib import suppress
from importlib.metadata import PackageNotFoundError, version

import numpy as np

from sweeps.common.version import __version__
from sweeps.data import Dataset
from sweeps.spec.loading import LoadedSpec
from sweeps.store.manifest import DataFacts, Manifest
from sweeps.store.trial import Trial

_PACKAGES = ("numpy", "scipy", "scikit-learn", "scikit-image", "pillow", "numba", "pandas", "pyarrow", "ray", "mlflow")


def new_manifest(loaded: LoadedSpec, dataset: Dataset, tables: Sequence[str], plan: Sequence[Trial]) -> Manifest:
    return Manifest(
        sweep_id=uuid.uuid4().hex,
        name=loaded.spec.name,
        kind=loaded.spec.kind,
        spec=loaded.resolved(),
        classes=list(dataset.classes),
        fingerprint=dataset.fingerprint,
        data=DataFacts(
            name=dataset.name,
            n_rows=len(dataset.y),
            n_features=dataset.n_features,
            class_counts=np.bincount(dataset.y).tolist(),
            notes=dataset.notes,
            warnings=dataset.warnings,
        ),
        configs=list(dict.fromkeys(trial.config.name for trial in plan)),
        tables=["trials", *tables],
        n_planned=len(plan),
        versions={"ordersweep": __version__, "python": platform.python_version(), **_versions()},
    )


def _versions() -> dict[str, str]:
    found = {}
    for package in _PACKAGES:
        with suppress(PackageNotFoundError):
            found[package] = version(package)
    return found
