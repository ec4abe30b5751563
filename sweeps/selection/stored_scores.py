"""Stored trials as the step model takes them."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from sweeps.common.arrays import Floats, Ints
from sweeps.common.measures import ACCURACY, choosing_measure
from sweeps.common.named_scores import NamedScores
from sweeps.common.wording import task_name
from sweeps.selection.step_model import StepScores
from sweeps.store.manifest import Manifest
from sweeps.store.reader import Stored


def item_names(manifest: Manifest) -> list[str]:
    """What the orders arrange: domains, fixed tasks or classes."""
    return manifest.domains or list(map(task_name, manifest.tasks)) or manifest.classes


def named_scores_of(manifest: Manifest) -> NamedScores:
    return NamedScores.of(manifest.domains, manifest.spec.get("scoring", {}))


def read_step_scores(stored: Stored, trials: pd.DataFrame) -> list[StepScores]:
    """For these finished rows of the table of trials, in their order."""
    manifest = stored.manifest
    by_id = trials.set_index("trial_id")
    runs = {}
    tables = ["domain_scores"] if manifest.domains else ["class_scores", "task_scores"]
    for table in (name for name in tables if name in manifest.tables):
        for trial_id, rows in stored.rows_of(table, by_id.index).groupby("trial_id", observed=True):
            trial = by_id.loc[trial_id]
            if manifest.domains:
                runs[trial_id] = _of_domains(manifest, trial["domain_order"], rows)
            else:
                runs[trial_id] = _of_classes(manifest, trial["class_order"], trial["task_sizes"], rows)
    return [runs[trial_id] for trial_id in by_id.index if trial_id in runs]


def _of_domains(manifest: Manifest, order: Sequence[str], rows: pd.DataFrame) -> StepScores:
    named = named_scores_of(manifest)
    columns = _positions(named.names, rows["domain"])
    values = rows["accuracy" if named.are_accuracies else "score"].to_numpy(float)
    scores = _by_step(rows["step"], columns, values, (len(order), len(named.names)))
    weights = named.weights
    if rows["n_test"].notna().all():
        weights[columns] = rows["n_test"]
    return StepScores(np.argsort(_positions(manifest.domains, order)), named.as_merits(scores), weights, True)


def _of_classes(manifest: Manifest, order: Sequence[str], sizes: Ints, rows: pd.DataFrame) -> StepScores:
    n_classes = len(manifest.classes)
    step_of = np.repeat(np.arange(len(sizes)), sizes)[np.argsort(_positions(manifest.classes, order))]
    item_of = np.arange(n_classes)
    for item, task in enumerate(manifest.tasks):
        item_of[_positions(manifest.classes, task)] = item
    if "task" in rows:
        matrix = _by_step(rows["step"], rows["task"].to_numpy() - 1, rows["accuracy"].to_numpy(), (len(sizes),) * 2)
        return StepScores.of_classes(matrix[:, step_of], np.ones(n_classes), step_of, item_of)
    columns = _positions(manifest.classes, rows["label"])
    n_test = np.zeros(n_classes, np.int64)
    n_test[columns] = rows["n_test"]
    measure = choosing_measure(manifest.spec.get("scoring", {}).get("measure"), n_test)
    accuracy = _by_step(rows["step"], columns, rows["accuracy"].to_numpy(), (len(sizes), n_classes))
    return StepScores.of_classes(accuracy, n_test if measure == ACCURACY else np.sign(n_test), step_of, item_of)


def _positions(names: Sequence[str], wanted: Sequence[str] | pd.Series) -> Ints:
    return pd.Index(names, dtype=object).get_indexer(pd.Index(wanted, dtype=object))


def _by_step(steps: pd.Series, columns: Ints, values: Floats, shape: tuple[int, ...]) -> Floats:
    scores = np.full(shape, np.nan)
    scores[steps.to_numpy() - 1, columns] = values
    return scores
