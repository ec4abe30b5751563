"""The columns of a comparison. Sweeps share one only if their methods met the same rows in the same orders."""

import hashlib
import json
import re
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from sweeps.analysis.study.cohorts import Cohort, paired
from sweeps.analysis.study.study import Study
from sweeps.errors import InputError
from sweeps.store.manifest import are_same_entry, learner_entry
from sweeps.store.split import read_split
from sweeps.training.building.built_in import BUILT_IN

_STEP_KEYS = ("initial_classes", "increment", "tasks", "within_step", "initial")
_STAGE_KEYS = ("counts", "test_counts", "by_file")
_SPLIT_KEYS = ("test", "split", "train_per_class", "test_per_class")
SPLIT = "the test rows"


class Entry(NamedTuple):
    """One method's trials on one dataset."""

    study: Study
    cohort: Cohort

    @property
    def params(self) -> dict[str, Any]:
        """Its learner's parameters, but for those that tuning chose."""
        params = json.loads(self.study.trials["params"].iloc[self.cohort.trials.index[0]])
        tuned = {name.partition("__")[0] for name in params.get("tune", ())}
        if tuned & {"C", "gamma", "sigma"}:
            tuned |= {"gamma", "estimator"}
        return {name: value for name, value in params.items() if name not in tuned}

    @property
    def in_spec(self) -> dict[str, Any]:
        return learner_entry(self.study.spec, self.cohort.learner)

    @property
    def type_name(self) -> str | None:
        """The name of its learner's class or function, however the spec spelt it. None if it is not known."""
        if not (given := self.in_spec.get("type")):
            return None
        if given in BUILT_IN:
            return BUILT_IN[given].type.__name__
        path = re.match(r"(?:<class '|<function |<)?([\w.:<>]+)", given)
        return re.split("[.:]", path[1])[-1] if path else None


@dataclass(eq=False)
class Column:
    data: object  # tells the datasets apart
    protocol: dict[str, Any]  # all else that its sweeps have in common, by the names that a note gives it
    start_name: str
    studies: list[Study] = field(default_factory=list)
    entries: dict[str, Entry] = field(default_factory=dict)  # by method
    name: str = ""
    doubles: list[tuple[Entry, Entry]] = field(default_factory=list)  # the one shown, and one that other code computed


@dataclass(frozen=True, eq=False)
class _TestRows:
    """Equal where the rows are the same. Folders that do not list their rows are judged by how those were drawn."""

    hashes: list[str] | None
    recipe: list[Any]

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, _TestRows):
            return NotImplemented
        return self.hashes == other.hashes if self.hashes and other.hashes else self.recipe == other.recipe


def columns_of(studies: Sequence[Study], measure: str) -> list[Column]:
    columns: list[Column] = []
    for study in studies:
        for ranking in study.rankings:
            new = Column(_data(study), _protocol(study, ranking[0], measure), ranking[0].start_name)
            column = next((each for each in columns if _are_alike(each, new)), new)
            if column is new:
                columns.append(column)
            column.studies.append(study)
            for cohort in (each for each in study.plain if each in ranking):  # as the spec lists them
                _add(column, Entry(study, cohort))
    _refuse_shared_names(studies)
    _name(columns)
    return columns


def folder_name(study: Study) -> str:
    return study.stored.folder.location.rstrip("/").rpartition("/")[2]


def _refuse_shared_names(studies: Sequence[Study]) -> None:
    """Rows are matched by name, so one row would mix two learners."""
    known: dict[str, Entry] = {}
    for entry in (Entry(study, cohort) for study in studies for cohort in study.plain):
        if entry.type_name and (first := known.setdefault(entry.cohort.config, entry)).type_name != entry.type_name:
            places = [f"{each.type_name} in {each.study.stored.folder.location}" for each in (first, entry)]
            raise InputError(
                f"The name {entry.cohort.config!r} stands for {places[0]} and for {places[1]}. "
                "Rename one in its spec and run that sweep again, which repeats no trial."
            )


def _are_alike(first: Column, second: Column) -> bool:
    return (first.data, first.protocol, first.start_name) == (second.data, second.protocol, second.start_name)


def _data(study: Study) -> object:
    """Nothing is known of the data that a user's function loads, so only the sweep's folder can tell it."""
    manifest = study.stored.manifest
    return manifest.fingerprint if manifest.data.n_rows else study.stored.folder.location


def _protocol(study: Study, cohort: Cohort, measure: str) -> dict[str, Any]:
    spec = study.spec
    orders = spec.get("orders", {})
    protocol = {"the kind": study.stored.manifest.kind, "the seed": spec.get("seed"), SPLIT: _test_rows(study)}
    protocol |= {f"orders.{key}": orders.get(key) or None for key in _STEP_KEYS}
    protocol |= {f"stages.{key}": spec.get("stages", {}).get(key) for key in _STAGE_KEYS}
    protocol["the orders"] = _orders(study, cohort)
    features = sorted({each.features for each in study.plain})  # several with a grid, or with pretrained backbones
    protocol["the features"] = features if len(features) > 1 else cohort.features
    if measure in ("mean_error", "prequential_error"):
        batch_sizes = sorted(
            {json.loads(params).get("batch_size", 1) for params in study.trials["params"].unique()}, key=str
        )
        protocol["the scoring points"] = spec.get("scoring", {}).get("every"), batch_sizes
    return protocol


def _test_rows(study: Study) -> _TestRows:
    split = read_split(study.stored.folder)
    hashes = [hashlib.sha256(rows.astype("<i8").tobytes()).hexdigest() for rows in split] if split else None
    keys = {key: study.spec.get("data", {}).get(key) for key in _SPLIT_KEYS}
    if isinstance(keys["test"], str | list):
        keys["test"] = "files"  # wherever they lie: the data's fingerprint holds their content
    return _TestRows(hashes, [keys, [] if study.by_draw else study.parts.class_sizes.tolist()])


def _orders(study: Study, cohort: Cohort) -> object:
    """Random orders of one number are the same in all sweeps of one seed. Named ones need not be."""
    if cohort.is_random:
        return cohort.trials["order_source"].iloc[0]
    return [(order.order_id, order.units) for order in cohort.named]


def _add(column: Column, entry: Entry) -> None:
    """A method that two sweeps ran counts once, with the most orders. Under other settings, it is another method."""
    method = entry.cohort.config
    known = column.entries.get(method)
    if known is None:
        column.entries[method] = entry
    elif _shares_trials(known, entry) or _differs_only_in_code(known, entry):
        left_out, shown = sorted([known, entry], key=lambda each: each.cohort.n_orders)
        column.entries[method] = shown
        if not _shares_trials(known, entry):
            column.doubles.append((shown, left_out))
    else:
        method = f"{method} ({folder_name(entry.study)})"
        while method in column.entries:
            method += "'"
        column.entries[method] = entry


def _shares_trials(first: Entry, second: Entry) -> bool:
    """A trial's id holds all that decides its rows."""
    return not set(first.cohort.trials["trial_id"]).isdisjoint(second.cohort.trials["trial_id"])


def _differs_only_in_code(first: Entry, second: Entry) -> bool:
    """As under two releases. Two versions of the user's own code stay two methods, unless they score alike."""
    if not are_same_entry(first.in_spec, second.in_spec):
        return False
    scores = paired(first.cohort, second.cohort, "final_error")
    return first.in_spec.get("type") in BUILT_IN or (len(scores[0]) > 0 and np.array_equal(*scores))


def _name(columns: Sequence[Column]) -> None:
    """By the first of these that tells the columns apart: the sweep's name, the data's, the folder's, its location."""
    namers: tuple[Callable[[Study], str], ...] = (
        lambda study: study.stored.manifest.name,
        lambda study: study.stored.manifest.data.name,
        folder_name,
        lambda study: study.stored.folder.location,
    )
    for namer in namers:
        names = [{namer(study) for study in column.studies} for column in columns]
        for column in columns:
            column.name = namer(column.studies[0]) + (f" ({column.start_name})" if column.start_name else "")
        are_distinct = max(Counter(column.name for column in columns).values()) == 1
        if are_distinct and (namer is not namers[0] or all(len(own) == 1 for own in names)):
            return
