"""The features that a fitted model makes itself, by its own steps and its own scaling."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from learners.arrays import blocks_of
from sweeps.common.arrays import Floats
from sweeps.data.new_rows import NewRows
from sweeps.data.row_format import RowFormat
from sweeps.errors import InputError


@dataclass(frozen=True, eq=False)
class OwnFeatures:
    transform: Callable[[pd.DataFrame], Any]  # of the data's feature columns, under their names
    row_format: RowFormat
    width: int = 1

    def __call__(self, rows: NewRows) -> Floats:
        blocks = blocks_of(len(rows.numbers), max(self.width, rows.numbers.shape[1]))
        return np.concatenate([self._of_block(rows.take(block)) for block in blocks])

    def _of_block(self, rows: NewRows) -> Floats:
        try:
            features = self.transform(as_frame(rows, self.row_format))
            features = np.asarray(features.toarray() if hasattr(features, "toarray") else features, float)
        except Exception as error:
            raise InputError(other_features(error)) from error
        if not np.isfinite(features).all():
            raise InputError('start: the model fills in no missing values. Set data.missing = "drop".')
        return features


def other_features(cause: object) -> str:
    return (
        f"start: the model expects other features than the data's ({' '.join(str(cause).split()):.300}). Choose its "
        "columns with data.columns and data.text, or return it as a Pipeline with the steps that make its features."
    )


def as_frame(rows: NewRows, row_format: RowFormat) -> pd.DataFrame:
    """Columns without names get numbers. Joined texts stand in the first of their columns."""
    frame = pd.DataFrame(rows.numbers, columns=row_format.numbers)
    for (index, names), codes in zip(row_format.categories.items(), rows.categories.T, strict=True):
        frame[index] = np.array([*names, np.nan, np.nan], object)[codes]  # -2 is unknown, and -1 missing
    for position, index in enumerate(row_format.sentences):
        frame[index] = "" if position else rows.texts
    header = row_format.names
    columns = [header[index] for index in row_format.features] if header else range(frame.shape[1])
    return frame[row_format.features].set_axis(columns, axis=1)
