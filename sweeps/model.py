"""The model that one trial has trained, with all that it needs to read new rows."""

import pickle
from collections.abc import Mapping
from types import ModuleType
from typing import Any

import numpy as np

from sweeps.errors import InputError
from sweeps.features.pipeline import Pipeline
from sweeps.training.building.isolation import importable
from sweeps.training.building.shipping import PortablePickler, pickled_with_code
from sweeps.training.runs import TrainedModel

_ROWS_PER_PASS = 4096


class Model:
    """The model that `train` returns, with the steps that make its features.

    Its pickle includes your learner's code and any pretrained network, and loads without a GPU. Load it under the same
    versions of Python and ordersweep.

    Attributes
    ----------
    estimator
        The trained estimator. It takes what `features` gives, and predicts indices into `classes`. It is None for a
        function in `run` or `step`.
    classes
        The labels.
    trial
        The trial's row of the table `trials`, as a dict.
    """

    def __init__(
        self,
        taught: TrainedModel | None,
        pipeline: Pipeline | None,
        classes: np.ndarray,
        trial: dict[str, Any],
        modules: Mapping[str, ModuleType],
    ) -> None:
        self._taught = taught
        self._pipeline = pipeline
        self._modules = modules  # of the user's, that the estimator imports as it runs
        self.estimator = taught.estimator if taught else None
        self.classes = classes
        self.trial = trial

    def predict(self, rows: Any) -> np.ndarray:
        """Predict a label for each row.

        Parameters
        ----------
        rows
            Rows in the form of the sweep's data: a DataFrame or an array, with or without the label and other unused
            columns. Texts may be a list of strings. Images may be a list of paths, Pillow images or arrays.
        """
        answers = [np.empty(0, np.int64)]
        for block in _in_blocks(rows):
            features = self.features(block)
            assert self._taught is not None
            with importable(self._modules):
                answers.append(self._taught.predict(features))
        indices = np.concatenate(answers)
        if (indices < 0).any():  # a learner of River's has no answer yet
            return np.where(indices < 0, np.array(None), self.classes[indices])
        return self.classes[indices]

    def features(self, rows: Any) -> np.ndarray:
        """The estimator's input for these rows: encoded, imputed and scaled as at the end of its training."""
        if self._taught is None or self._pipeline is None:
            raise InputError("This trial ran a function of your own, so the sweep has no model of it.")
        return self._taught.prepare(self._pipeline(rows))

    def __repr__(self) -> str:
        return f"<Model of {self.trial['config']!r} on the order {self.trial['order_id']!r}>"

    def __getstate__(self) -> bytes:
        """Plain pickle would look the user's classes up by their names, under which they were never imported."""
        return pickled_with_code(vars(self), self._modules.values(), PortablePickler)

    def __setstate__(self, state: bytes) -> None:
        vars(self).update(pickle.loads(state))


def _in_blocks(rows: Any) -> list[Any]:
    """Many rows are not made features all at once."""
    n_rows = rows.shape[0] if getattr(rows, "shape", ()) else len(rows) if isinstance(rows, list | tuple) else None
    if n_rows is None or 0 < n_rows <= _ROWS_PER_PASS:
        return [rows]
    by_position = getattr(rows, "iloc", rows)
    return [by_position[start : start + _ROWS_PER_PASS] for start in range(0, n_rows, _ROWS_PER_PASS)]
