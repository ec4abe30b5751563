"""`start`: a fitted model is loaded and tried before any work, and gives the sweep its first step and its features."""

import copy
import hashlib
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from sweeps.common.arrays import Floats, Ints
from sweeps.common.measures import BALANCED
from sweeps.data import Dataset
from sweeps.data.new_rows import NewRows, as_labels
from sweeps.data.table import some
from sweeps.errors import InputError
from sweeps.execution.cached_map import CachedMap
from sweeps.execution.serial import SerialBackend
from sweeps.features.extraction import extract_features
from sweeps.features.own_features import OwnFeatures, as_frame, other_features
from sweeps.features.setting import FeatureSetting
from sweeps.spec.features import FeatureSpec
from sweeps.spec.loading import LoadedSpec
from sweeps.spec.model import LearnerSpec, ResourceSpec, Spec
from sweeps.training.adapters.continued import Continued, Fitted
from sweeps.training.building.built_in import BUILT_IN
from sweeps.training.building.sources import make_factory, title_of
from sweeps.training.building.user_code import importing_from, without_alias

_ROWS_TRIED = 500
_CLEARLY_ABOVE_CHANCE = 2  # standard errors
_FOR_NEW_CLASSES = (
    "A scikit-learn model must have been told all classes, the later ones too, in its first partial_fit. Then list "
    "those that it has learnt in orders.initial. Our own linear learners take new classes at any time."
)


class Start(NamedTuple):
    spec: Spec  # with the first step in `orders.initial`, and a `Fitted` in each learner's `start`
    settings: list[FeatureSetting]


class _Parts(NamedTuple):
    """A model, taken apart."""

    estimator: Any
    transform: Callable[[pd.DataFrame], Any]
    is_bare: bool  # it has no steps before the estimator
    own_labels: dict[Any, Any] | None = None  # the estimator's for each of the user's, if they differ


def load_start(loaded: LoadedSpec, dataset: Dataset) -> Start | None:
    spec = loaded.spec
    sources = [entry.start for entry in spec.learners if entry.start is not None]
    if not sources:
        return None
    _check_spec(spec, sources, dataset)
    parts = _taken_apart(_loaded(sources[0], loaded.folder))
    rows = np.unique(np.linspace(0, len(dataset.y) - 1, _ROWS_TRIED).astype(int))
    sample = dataset.take(rows)
    settings, X = _settings(loaded, dataset, parts, sample)
    names = list(as_frame(NewRows.of(sample), dataset.row_format).columns)
    fitted, known = _with_labels(parts, dataset, X[0], names if len(names) == X.shape[1] else [])
    first = _first_step(spec, dataset, known)
    fitted = _tried_on_rows(fitted, X, sample.y, first)
    _refuse_closed_classes(fitted, X[:1], first)
    learners = [_started(entry, fitted, loaded.folder) for entry in spec.learners]
    orders = spec.orders.model_copy(update={"initial": [[dataset.classes[index] for index in first]]})
    return Start(spec.model_copy(update={"learners": learners, "orders": orders}), settings)


def _check_spec(spec: Spec, sources: Sequence[Any], dataset: Dataset) -> None:
    if spec.kind != "class-order" or not len(dataset.y):
        raise InputError("start needs the kind class-order, and rows in data.source.")
    if not (dataset.has_own_test or "test" in spec.data.model_fields_set):
        raise InputError(
            "The model of start may have been trained on rows of data.source, and would score too high on those. Name "
            "rows that it has not met in data.test. If it has met none, set a fraction, such as data.test = 0.4."
        )
    if any(source is not sources[0] and source != sources[0] for source in sources):
        raise InputError("The learners of a sweep share their first step and their features, and so one start.")
    for key in ("initial_classes", "tasks", "control", "early_stop", "exhaustive"):
        if getattr(spec.orders, key):
            raise InputError(f"orders.{key} does not apply with start, whose classes are the first step.")
    for _, features in spec.features.settings():
        if features.pca or features.scale not in (None, "none"):
            raise InputError("The model of start keeps its own scaling. Remove features.scale and features.pca.")


def _loaded(source: Any, folder: Path) -> Any:
    if isinstance(source, str) and source.endswith((".pkl", ".pickle", ".joblib")):
        raise InputError('start names a function that loads the model, as in start = "prod.load", and not its file.')
    with importing_from(folder) as importer:
        model = importer.resolve(source) if isinstance(source, str) else source
        try:
            return copy.deepcopy(model) if _is_model(model) else copy.deepcopy(model())
        except Exception as error:
            reason = without_alias(f"{type(error).__name__}: {error}")
            raise InputError(f"start must be a fitted model, or a function that returns one. {reason}") from error


def _is_model(value: Any) -> bool:
    return not isinstance(value, type) and (hasattr(value, "predict") or hasattr(value, "predict_one"))


def _taken_apart(model: Any) -> _Parts:
    if hasattr(model, "features") and hasattr(model, "trial"):  # a sweeps.Model
        estimator, labels = model.estimator, range(len(model.classes))
        if isinstance(estimator, Continued):
            estimator, labels = estimator.estimator, estimator.labels.tolist()
        parts = _Parts(estimator, model.features, False, dict(zip(model.classes.tolist(), labels, strict=True)))
    else:
        steps = [step for _, step in model.steps] if isinstance(getattr(model, "steps", None), list) else [model]
        names = list(getattr(model, "feature_names_in_", ()))
        parts = _Parts(steps[-1], partial(_through, steps[:-1], names), is_bare=len(steps) == 1)
    title = type(parts.estimator).__name__
    if not (hasattr(parts.estimator, "partial_fit") or hasattr(parts.estimator, "learn_one")):
        raise InputError(
            f"start: {title} has neither partial_fit nor learn_one, so it cannot go on learning. To refit it at "
            "each step, give it as the type, and list its classes in orders.initial."
        )
    vars(parts.estimator).pop("feature_names_in_", None)  # it is given arrays, in the order of those names
    return parts


def _through(steps: Sequence[Any], names: list[str], frame: pd.DataFrame) -> Any:
    """The steps stay as they were fitted."""
    rows: Any = frame[names] if names else frame.to_numpy()
    if not names and rows.shape[1] == 1 and isinstance(rows[0, 0], str):
        rows = rows[:, 0]
    for step in steps:
        rows = rows if step in (None, "passthrough") else step.transform(rows)
    return rows


def _settings(
    loaded: LoadedSpec, dataset: Dataset, parts: _Parts, sample: Dataset
) -> tuple[list[FeatureSetting], Floats]:
    """The sweep's features, and the first setting's of the sample."""
    features, row_format = loaded.spec.features, dataset.row_format
    names_steps = features.model_copy(update={"scale": None}) != FeatureSpec()
    if names_steps and not parts.is_bare:
        raise InputError("The model of start makes its own features. Remove [features].")
    if parts.is_bare and (names_steps or dataset.texts is not None or dataset.images):
        settings = _unscaled_settings(loaded, dataset, loaded.spec.resources.gpus)
        in_this_process = CachedMap(lambda _resources: SerialBackend(), ResourceSpec())
        extracted = extract_features(sample, _unscaled_settings(loaded, sample, gpus=0)[0], in_this_process)
        X = extracted.fit_transform(np.arange(len(sample.y)), np.arange(0))[0]
    elif dataset.images or row_format.has_colour_planes or (len(row_format.sentences) > 1 and not parts.own_labels):
        raise InputError("start: a model with its own preprocessing takes a table, with at most one column of text.")
    else:
        own_features = OwnFeatures(parts.transform, row_format)
        X = own_features(NewRows.of(sample))
        content = hashlib.sha256(X.astype(np.float32).tobytes()).hexdigest()[:16]
        settings = [FeatureSetting.of_model(dataset, replace(own_features, width=X.shape[1]), content)]
    for setting in settings:
        if (width := getattr(parts.estimator, "n_features_in_", setting.n_features)) != setting.n_features:
            raise InputError(other_features(f"it takes {width:,}, and they are {setting.n_features:,}"))
    return settings, X


def _unscaled_settings(loaded: LoadedSpec, dataset: Dataset, gpus: float) -> list[FeatureSetting]:
    settings = []
    for name, each in loaded.spec.features.settings():
        divisor = each.divide or (None if each.network else 1)  # a network scales pixels itself
        unscaled = each.model_copy(update={"scale": "none", "divide": divisor})
        settings.append(FeatureSetting.of(dataset, unscaled, name, loaded.folder, gpus))
    return settings


def _with_labels(parts: _Parts, dataset: Dataset, row: Floats, names: list[Any]) -> tuple[Fitted, list[int]]:
    """Also returns the classes that it knows of."""
    estimator = parts.estimator
    keys = (names or list(range(len(row)))) if hasattr(estimator, "learn_one") else None
    labels = np.asarray(getattr(estimator, "classes_", ())).tolist()
    if keys and not labels:
        try:
            labels = list(estimator.predict_proba_one(dict(zip(keys, row.tolist(), strict=True))))
        except Exception as error:
            raise InputError(other_features(f"{type(error).__name__}: {error}")) from error
    own_labels = parts.own_labels or {label: label for label in labels}
    if len(own_labels) < 2:
        raise InputError(f"start: the {type(estimator).__name__} is not fitted, or has no classes_.")
    of_class = {dataset.class_index(label, "start"): own for label, own in own_labels.items()}
    new_labels = list(dataset.classes)
    if not isinstance(next(iter(of_class.values())), str):
        new_labels = as_labels(dataset.classes, replace(dataset.row_format, has_text_labels=False)).tolist()
        if parts.own_labels or isinstance(new_labels[0], str):
            new_labels = (1 + max(of_class.values()) + np.arange(len(new_labels))).tolist()
    return Fitted(estimator, [of_class.get(*each) for each in enumerate(new_labels)], keys), sorted(of_class)


def _first_step(spec: Spec, dataset: Dataset, known: list[int]) -> list[int]:
    first = known
    if spec.orders.initial:
        [labels, *others] = spec.orders.initial
        if others or isinstance(labels, int):
            raise InputError("With start, orders.initial is one list: the classes that the model has learnt.")
        first = [dataset.class_index(label, "orders.initial.0") for label in labels]
        if unknown := [dataset.classes[index] for index in first if index not in known]:
            raise InputError(f"orders.initial lists {some(unknown)}, which the model of start does not know.")
    if len(first) == len(dataset.classes):
        raise InputError(
            "start: the model knows all of the data's classes, so none is left to order. If it has learnt only some, "
            "list those in orders.initial."
        )
    return first


def _tried_on_rows(fitted: Fitted, X: Floats, y: Ints, first: list[int]) -> Fitted:
    """Refuses a model that only guesses on its own classes. River's ignore unknown keys, so both kinds are tried."""
    is_known = np.isin(y, first)
    if len(np.unique(y[is_known])) < 2:
        return fitted
    X, y = X[is_known], y[is_known]

    def score(each: Fitted) -> float:
        try:
            return BALANCED.of(y, Continued(copy.deepcopy(each), {}, None).predict(X))
        except Exception as error:
            raise InputError(other_features(f"{type(error).__name__}: {error}")) from error

    candidates = [fitted, replace(fitted, keys=list(range(X.shape[1])))] if fitted.keys else [fitted]
    scores = [score(each) for each in candidates]
    chance = 1 / len(first)
    if max(scores) <= chance + _CLEARLY_ABOVE_CHANCE * np.sqrt(chance * (1 - chance) / len(y)):
        raise InputError(other_features(f"it is right on only {max(scores):.0%} of its own classes' rows"))
    return candidates[np.argmax(scores)]


def _refuse_closed_classes(fitted: Fitted, row: Floats, first: list[int]) -> None:
    """Some estimators raise at a new label, and others ignore it."""
    tried = Continued(copy.deepcopy(fitted), {}, None)
    new = np.setdiff1d(np.arange(len(fitted.labels)), first)
    problem = f"start: the {type(fitted.estimator).__name__} cannot take new classes"
    try:
        tried.partial_fit(row.repeat(len(new), axis=0), new)
    except Exception as error:
        raise InputError(f"{problem} ({' '.join(str(error).split()):.200}). {_FOR_NEW_CLASSES}") from error
    if fitted.keys is None and not np.isin(new, tried.classes_).all():
        raise InputError(f"{problem}. {_FOR_NEW_CLASSES}")


def _started(entry: LearnerSpec, fitted: Fitted, folder: Path) -> LearnerSpec:
    if entry.start is None:
        return entry
    kind = type(fitted.estimator)
    name = next((name for name, each in BUILT_IN.items() if each.type is kind), kind.__name__)
    if entry.type is not None:
        with importing_from(folder) as importer:
            source = make_factory(entry.type, {}, importer).source
        if title_of(source) != kind.__name__:
            raise InputError(f"type is {title_of(source)}, and the model of start is {name}. Remove type.")
    return entry.model_copy(update={"start": fitted, "type": name})
