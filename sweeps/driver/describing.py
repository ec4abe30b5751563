"""What a sweep records about itself in sweep.json."""

import json
import platform
import sys
import uuid
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from sweeps.common.version import __version__, versions_of
from sweeps.experiment.plan import Plan
from sweeps.spec.loading import LoadedSpec
from sweeps.store.batches import Versions
from sweeps.store.manifest import DataFacts, Manifest
from sweeps.store.trial import Config, Trial
from sweeps.training.learner import Learner

_COMPUTING = ("numpy", "scipy", "scikit-learn", "scikit-image", "pillow", "numba")
_CARRYING = ("pandas", "pyarrow", "ray", "mlflow")  # these change no row
_KNOWN = {"sklearn", "skimage", "PIL", "cloudpickle", "learners", "bounds", "sweeps"}  # above by other names, or ours


def new_manifest(loaded: LoadedSpec, plan: Plan[Any], trials: Sequence[Trial]) -> Manifest:
    dataset, configs = plan.dataset, {trial.config.name: trial.config for trial in trials}
    # The kind `bounds` has configurations, and no learner.
    learners = {name: plan.learners[each.learner_index] for name, each in configs.items() if plan.learners}
    labels = dataset.y[plan.training_rows]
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
            class_counts=np.bincount(dataset.y, minlength=len(dataset.classes)).tolist(),
            notes=dataset.notes,
            warnings=dataset.warnings,
            n_copied_test_rows=plan.n_copied_test_rows,
            label_repeats=float(np.mean(labels[1:] == labels[:-1])) if len(labels) > 1 else None,
        ),
        configs=list(configs),
        tables=["trials", *plan.tables],
        n_planned=len(trials),
        n_planned_by_config=Counter(trial.config.name for trial in trials),
        versions=present_versions(plan.learners),
        refitted=[name for name, learner in learners.items() if learner.adapter.refits and not configs[name].variant],
        own_training=[name for name, learner in learners.items() if learner.has_own_data],
        seedless=[name for name, learner in learners.items() if learner.ignores_seed],
        order_free=[name for name, learner in learners.items() if learner.ignores_order],
        grid_points={name: point for name, config in configs.items() if (point := _grid_point(plan, config))},
        domains=list(dataset.domains.names) if dataset.domains else [],
        tasks=[list(task) for task in plan.tasks],
    )


def _grid_point(plan: Plan[Any], config: Config) -> dict[str, Any]:
    if not plan.learners or config.variant:
        return {}
    of_features = plan.features.grid_points[config.setting_index]
    point = plan.learners[config.learner_index].grid_point | {
        f"features.{key}": of_features[key] for key in of_features
    }
    return json.loads(json.dumps(point, default=repr))


def present_versions(learners: Iterable[Learner] = ()) -> dict[str, str]:
    """The versions of Python, of our dependencies, and of the packages that the learners reach."""
    reached = {
        package for learner in learners for each in learner.possible for package in each.builder.packages
    } - sys.stdlib_module_names
    found = {"ordersweep": __version__, "python": platform.python_version()}
    return found | versions_of((*_COMPUTING, *_CARRYING, *sorted(reached - _KNOWN)))


def with_versions(manifest: Manifest, used: Iterable[Versions | None]) -> Manifest:
    """The manifest, naming all versions under which its batches ran."""
    by_package: dict[str, set[str]] = {}
    for versions in used:
        for package, number in (versions or {}).items():
            by_package.setdefault(package, set()).add(number)
    names = {package: " and ".join(sorted(numbers)) for package, numbers in sorted(by_package.items())}
    harmless = ("ordersweep", *_CARRYING)  # where our own release changes a row, it changes the trial's id
    mixed = [package for package in names if len(by_package[package]) > 1 and package not in harmless]
    return manifest.model_copy(update={"versions": names, "mixed_versions": mixed})
