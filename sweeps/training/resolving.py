"""Checks a spec's learners and expands their grids."""

import inspect
import itertools
import json
import math
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from sklearn.base import BaseEstimator, clone, is_regressor

import learners
from sweeps.common.identity import digest
from sweeps.errors import InputError, did_you_mean
from sweeps.spec.model import LearnerSpec
from sweeps.training.description import Description, parameters_of
from sweeps.training.learner import Model, Way
from sweeps.training.user_code import Importer, importing_from, pickled_with_code

_TUNED = {
    "online-logistic": learners.OnlineLogisticRegression,
    "streaming-lda": learners.StreamingLDA,
    "ilda-apca": learners.IncrementalLDAaPCA,
    "nearest-mean": learners.NearestClassMean,
}
_ENSEMBLES = {"learnpp": learners.LearnPP, "learnpp-mt": learners.LearnPPMT}
_BUILT_IN = _TUNED | _ENSEMBLES
_MAX_GRID = 10_000


def resolve_models(specs: Sequence[LearnerSpec], folder: Path) -> list[Model]:
    models: list[Model] = []
    for position, spec in enumerate(specs):
        try:
            with importing_from(folder) as importer:
                models += _expand(spec, importer)
        except InputError as error:
            raise InputError(f"learners.{position}: {error}") from error.__cause__
    for name, count in Counter(model.name for model in models).items():
        if count > 1:
            raise InputError(
                f"{count} learners are called {name!r}. Give each a name of its own, and list no value twice."
            )
    first_by_key: dict[str, Model] = {}
    for model in models:
        if (first := first_by_key.setdefault(model.key, model)) is not model:
            raise InputError(f"The learners {first.name!r} and {model.name!r} have the same settings. Drop one.")
    return models


def _expand(spec: LearnerSpec, importer: Importer) -> Iterator[Model]:
    if both := spec.grid.keys() & spec.params.keys():
        raise InputError(f"{min(both)} is in both params and grid. Keep one.")
    if (size := math.prod(map(len, spec.grid.values()))) > _MAX_GRID:
        raise InputError(f"its grid has {size:,} points; the limit is {_MAX_GRID:,}.")
    for values in itertools.product(*spec.grid.values()):
        point = dict(zip(spec.grid, values, strict=True))
        estimator = _construct(spec.type, spec.params | point, importer)
        way = _way(estimator)
        batch_size = _batch_size(spec, way)
        learner = spec.name or (spec.type if isinstance(spec.type, str) else type(estimator).__name__)
        name = " ".join([learner, *(f"{key}={value}" for key, value in point.items())])
        if spec.replay and not spec.name:
            name += f" replay={spec.replay}"
        described = Description(estimator, importer.modules())
        extras = {
            "batch_size": (batch_size or "step") if way == "incremental" and batch_size != 1 else None,
            "replay": spec.replay,
            "tune": spec.tune and spec.tune.model_dump(exclude_defaults=True),
        }
        extras = {key: value for key, value in extras.items() if value}
        try:
            pickled = pickled_with_code(estimator, described.modules)
        except Exception as error:
            raise InputError(f"{learner} cannot be pickled, and so cannot reach the workers: {error}") from error
        key = digest(described.type, _by_value(described.params), described.code, extras)
        params = json.dumps(described.params | extras, sort_keys=True)
        yield Model(name, learner, params, key, pickled, way, batch_size, spec.replay, spec.tune)


def _by_value(params: dict[str, Any]) -> dict[str, Any]:
    """`l2 = 0` and `l2 = 0.0` are one setting. Not so 1 and 1.0, which scikit-learn reads as a count and a share."""
    return {name: 0 if value == 0 and not isinstance(value, bool) else value for name, value in params.items()}


def _construct(source: Any, params: dict[str, Any], importer: Importer) -> Any:
    params = {name: _nested(name, value, importer) for name, value in params.items()}
    if isinstance(source, str):
        source = _find(source, importer)
    is_factory = isinstance(source, type) or inspect.isroutine(source)
    title = getattr(source, "__name__", type(source).__name__)
    direct = {name: value for name, value in params.items() if "__" not in name}
    try:
        accepted = _keywords(source) if is_factory else list(parameters_of(source))
        for name in direct:
            if accepted is not None and name not in accepted:
                raise InputError(
                    f"{title} has no parameter {name!r}. {did_you_mean(name, accepted) if accepted else ''}"
                )
        if is_factory:
            estimator, params = source(**direct), {name: params[name] for name in params.keys() - direct}
        else:
            estimator = clone(source, safe=False)  # unfitted, and the user's own object stays as it is
        if params:
            estimator = estimator.set_params(**params) if hasattr(estimator, "set_params") else estimator.clone(params)
        if hasattr(estimator, "_parameter_constraints"):
            estimator._validate_params()
    except InputError:
        raise
    except Exception as error:
        raise InputError(f"cannot build {title}: {error}") from error
    return estimator


def _find(name: str, importer: Importer) -> Any:
    if name in _BUILT_IN:
        return _BUILT_IN[name]
    if "." not in name and ":" not in name:
        raise InputError(
            f"there is no built-in learner {name!r}. {did_you_mean(name, _BUILT_IN)} "
            "Any other needs its import path, such as sklearn.naive_bayes.GaussianNB."
        )
    return importer.resolve(name)


def _nested(name: str, value: Any, importer: Importer) -> Any:
    """A parameter may itself be an estimator: `{ type = ..., params = ... }`, or for `estimator` just the type."""
    if isinstance(value, dict) and "type" in value and value.keys() <= {"type", "params"}:
        return _construct(value["type"], value.get("params", {}), importer)
    if name == "estimator" and isinstance(value, str):
        return _construct(value, {}, importer)
    return value


def _keywords(factory: Any) -> list[str] | None:
    parameters = inspect.signature(factory).parameters.values()
    return None if any(each.kind is each.VAR_KEYWORD for each in parameters) else [each.name for each in parameters]


def _way(estimator: Any) -> Way:
    title = type(estimator).__name__
    if type(estimator) in _TUNED.values():
        return "tuned"
    if isinstance(estimator, tuple(_ENSEMBLES.values())):
        return "ensemble"
    if hasattr(estimator, "learn_one") and hasattr(estimator, "predict_one"):
        return "river"
    if isinstance(estimator, BaseEstimator) and is_regressor(estimator):
        raise InputError(f"{title} is a regressor, and a sweep needs a classifier.")
    if hasattr(estimator, "predict") and hasattr(estimator, "partial_fit"):
        return "incremental"
    if hasattr(estimator, "predict") and hasattr(estimator, "fit"):
        return "refit"
    raise InputError(f"{title} is no classifier: it needs predict, and partial_fit or fit.")


def _batch_size(spec: LearnerSpec, way: Way) -> int | None:
    if spec.batch_size is not None and way != "incremental":
        raise InputError("batch_size applies only to an imported learner with partial_fit.")
    return None if way == "ensemble" or spec.batch_size == "step" else int(spec.batch_size or 1)
