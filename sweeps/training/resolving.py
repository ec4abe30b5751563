"""Checks a spec's learners and expands their grids."""

import inspect
import itertools
import json
import math
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from learners.sklearn_private import validate_parameters
from sweeps.common.identity import digest
from sweeps.errors import InputError, did_you_mean
from sweeps.spec.model import LearnerSpec
from sweeps.training.capabilities import BUILT_IN, Capabilities, capabilities_of
from sweeps.training.description import Description
from sweeps.training.factory import Factory, parameters_of
from sweeps.training.learner import Learner
from sweeps.training.user_code import Importer, importing_from, pickled_with_code

_MAX_GRID = 10_000


def resolve_learners(specs: Sequence[LearnerSpec], folder: Path) -> list[Learner]:
    learners: list[Learner] = []
    for position, spec in enumerate(specs):
        try:
            with importing_from(folder) as importer:
                learners += _expand(spec, importer)
        except InputError as error:
            raise InputError(f"learners.{position}: {error}") from error.__cause__
    for name, count in Counter(learner.name for learner in learners).items():
        if count > 1:
            raise InputError(
                f"{count} learners are called {name!r}. Give each a name of its own, and list no value twice."
            )
    first_by_key: dict[str, Learner] = {}
    for learner in learners:
        if (first := first_by_key.setdefault(learner.key, learner)) is not learner:
            raise InputError(f"The learners {first.name!r} and {learner.name!r} have the same settings. Drop one.")
    return learners


def _expand(spec: LearnerSpec, importer: Importer) -> Iterator[Learner]:
    if both := spec.grid.keys() & spec.params.keys():
        raise InputError(f"{min(both)} is in both params and grid. Keep one.")
    if (size := math.prod(map(len, spec.grid.values()))) > _MAX_GRID:
        raise InputError(f"its grid has {size:,} points; the limit is {_MAX_GRID:,}.")
    for values in itertools.product(*spec.grid.values()):
        point = dict(zip(spec.grid, values, strict=True))
        factory = _factory(spec.type, spec.params | point, importer)
        estimator = factory.build(None)
        capabilities = capabilities_of(estimator)
        batch_size = _batch_size(spec, capabilities)
        family = spec.name or (spec.type if isinstance(spec.type, str) else type(estimator).__name__)
        name = " ".join([family, *(f"{key}={value}" for key, value in point.items())])
        if spec.replay and not spec.name:
            name += f" replay={spec.replay}"
        described = Description(estimator, importer.modules())
        extras = {
            "batch_size": (batch_size or "step") if capabilities.takes_batches and batch_size != 1 else None,
            "replay": spec.replay,
            "tune": spec.tune and spec.tune.model_dump(exclude_defaults=True),
        }
        extras = {key: value for key, value in extras.items() if value}
        try:
            pickled = pickled_with_code(factory, described.modules)
        except Exception as error:
            raise InputError(f"{family} cannot be pickled, and so cannot reach the workers: {error}") from error
        key = digest(described.type, _by_value(described.params), described.code, extras)
        params = json.dumps(described.params | extras, sort_keys=True)
        yield Learner(name, family, params, key, pickled, capabilities, batch_size, spec.replay, spec.tune)


def _by_value(params: dict[str, Any]) -> dict[str, Any]:
    """`l2 = 0` and `l2 = 0.0` are one setting. Not so 1 and 1.0, which scikit-learn reads as a count and a share."""
    return {name: 0 if value == 0 and not isinstance(value, bool) else value for name, value in params.items()}


def _factory(source: Any, params: dict[str, Any], importer: Importer) -> Factory:
    factory = Factory(
        _find(source, importer) if isinstance(source, str) else source,
        {name: _nested(name, value, importer) for name, value in params.items()},
    )
    title = getattr(factory.source, "__name__", type(factory.source).__name__)
    try:
        accepted = _keywords(factory.source) if factory.is_call else list(parameters_of(factory.source))
        for name in params:
            if accepted is not None and "__" not in name and name not in accepted:
                raise InputError(
                    f"{title} has no parameter {name!r}. {did_you_mean(name, accepted) if accepted else ''}"
                )
        validate_parameters(factory.build(None))
    except InputError:
        raise
    except Exception as error:
        raise InputError(f"cannot build {title}: {error}") from error
    return factory


def _find(name: str, importer: Importer) -> Any:
    if name in BUILT_IN:
        return BUILT_IN[name].type
    if "." not in name and ":" not in name:
        raise InputError(
            f"there is no built-in learner {name!r}. {did_you_mean(name, BUILT_IN)} "
            "Any other needs its import path, such as sklearn.naive_bayes.GaussianNB."
        )
    return importer.resolve(name)


def _nested(name: str, value: Any, importer: Importer) -> Any:
    """A parameter may itself be an estimator: `{ type = ..., params = ... }`, or for `estimator` just the type."""
    if isinstance(value, dict) and "type" in value and value.keys() <= {"type", "params"}:
        return _factory(value["type"], value.get("params", {}), importer)
    if name == "estimator" and isinstance(value, str):
        return _factory(value, {}, importer)
    return value


def _keywords(factory: Any) -> list[str] | None:
    parameters = inspect.signature(factory).parameters.values()
    return None if any(each.kind is each.VAR_KEYWORD for each in parameters) else [each.name for each in parameters]


def _batch_size(spec: LearnerSpec, capabilities: Capabilities) -> int | None:
    if spec.batch_size is not None and not capabilities.takes_batches:
        raise InputError("batch_size applies only to an imported learner with partial_fit.")
    return None if capabilities.ensemble or spec.batch_size == "step" else int(spec.batch_size or 1)
