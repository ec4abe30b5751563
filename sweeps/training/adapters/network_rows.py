"""A sweep's rows as tensors, in which each run of a group finds its own features."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
import torch
from torch import Tensor

from learners.networks.alignment import product
from sweeps.common.arrays import Floats
from sweeps.features.compact import CompactRows
from sweeps.features.fitting.transform import Transform
from sweeps.training.runs import TrainingData


class DeviceRows:
    """Rows in the type that they are stored in. On a CPU they are not copied; a GPU gets them once for each group."""

    def __init__(
        self, X: Floats | CompactRows, device: torch.device, uploaded: dict[int, Tensor], *, has_gaps: bool
    ) -> None:
        """`uploaded` holds the arrays that are on the device already, by their ids."""
        self._has_gaps = has_gaps
        self._positions = None
        self._divisor = 1.0
        self._fitted = None
        numbers = X.numbers if isinstance(X, CompactRows) else X
        if isinstance(X, CompactRows):
            self._positions = _tensor(X.rows, device)
            self._divisor = X.divisor
            self._fitted = Scaling.of([X.transform], device) if X.transform else None
        self._divides_in_float32 = numbers.itemsize <= 4 and float(np.float32(self._divisor)) == self._divisor
        if id(numbers) not in uploaded:
            uploaded[id(numbers)] = _tensor(numbers, device)
        self._numbers = uploaded[id(numbers)]

    def features(self, scaling: "Scaling | None", rows: Tensor) -> Tensor:
        """From (runs, rows) to (runs, rows, features), in float32. One list of rows may stand for all runs'."""
        scaling = scaling or self._fitted
        chosen = rows.flatten() if self._positions is None else self._positions.take(rows.flatten())
        values = self._numbers.index_select(0, chosen).view(*rows.shape, self._numbers.shape[1])
        # A column that is to be scaled may lie too far from zero for float32.
        values = values.double() if scaling or not self._divides_in_float32 else values.float()
        if self._divisor != 1:
            values.div_(self._divisor)
        return (scaling(values, has_gaps=self._has_gaps) if scaling else values).float()


class DeviceData(NamedTuple):
    """All that a group of networks reads of the data."""

    training_rows: DeviceRows
    test_rows: DeviceRows
    labels: Tensor  # of the training rows

    @classmethod
    def of(cls, data: TrainingData, device: torch.device) -> Self:
        uploaded: dict[int, Tensor] = {}
        has_gaps = data.fitting is None or len(data.fitting.gaps) > 0  # or may have
        training_rows = DeviceRows(data.X_train, device, uploaded, has_gaps=has_gaps)
        test_rows = DeviceRows(data.X_test, device, uploaded, has_gaps=has_gaps)
        return cls(training_rows, test_rows, _tensor(data.y_train, device))


@dataclass(frozen=True)
class Scaling:
    """A `Transform` for each run, or one for them all."""

    fills: Tensor
    shifts: Tensor
    spreads: Tensor
    centres: Tensor | None
    axes: Tensor | None

    @classmethod
    def of(cls, transforms: Sequence[Transform], device: torch.device) -> "Scaling":
        def stacked(vectors: Sequence[Floats]) -> Tensor:
            return _tensor(np.array(vectors)[:, None, :], device)

        components = [each.components for each in transforms if each.components]
        return cls(
            stacked([each.fills for each in transforms]),
            stacked([each.shifts for each in transforms]),
            stacked([each.spreads for each in transforms]),
            stacked([each.centre for each in components]) if components else None,
            _tensor(np.array([each.axes for each in components]), device) if components else None,
        )

    def __call__(self, values: Tensor, *, has_gaps: bool = True) -> Tensor:
        filled = torch.where(values.isnan(), self.fills, values) if has_gaps else values
        scaled = (filled - self.shifts).div_(self.spreads)
        if self.axes is None:
            return scaled
        return product(scaled.sub_(self.centres), self.axes.expand(len(scaled), -1, -1))

    def inverse(self, features: Tensor) -> Tensor:
        """Rows that have these features. After PCA, they are the ones that lie in its subspace."""
        if self.axes is not None:
            features = product(features, self.axes.mT.expand(len(features), -1, -1)) + self.centres
        return features * self.spreads.nan_to_num(posinf=0) + self.shifts  # an unmet category's spread is infinite


def _tensor(array: np.ndarray, device: torch.device) -> Tensor:
    # torch warns of Ray's read-only arrays, which we only read.
    with warnings.catch_warnings(action="ignore", category=UserWarning):
        return torch.from_numpy(array).to(device)
