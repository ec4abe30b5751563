"""What a method knows of its runs, beyond their networks."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from types import SimpleNamespace

import numpy as np
import torch
from torch import Tensor

from learners.arrays import Ints
from learners.networks.batches import Batch, Setting
from learners.networks.buffer import Reservoir

ROWS_PER_PASS = 512


@dataclass
class State:
    """Masks are (runs, outputs). Lists have an entry for each run."""

    buffer: Reservoir
    randoms: Sequence[np.random.Generator]  # for the method's own choices
    taught: Tensor  # the classes so far, with this task's
    old: Tensor  # those before this task
    new: Tensor  # those that this task has rows of
    kept: list[Ints]  # rows that the method picks for itself, by their numbers
    task: int = 0  # the number of earlier tasks
    own: SimpleNamespace = field(default_factory=SimpleNamespace)  # for whatever else the method keeps


@dataclass(frozen=True)
class Task:
    """What one step brings."""

    rows: Sequence[Ints]  # for each run, by their numbers
    setting: Setting

    @property
    def features_have_changed(self) -> bool:
        """Whether earlier rows have other features now, as when they are scaled by the rows so far."""
        return self.setting.source.scale is not None

    def labels(self, rows: Ints) -> Ints:
        return self.setting.source.labels_on_host[rows]

    def batches(self, rows: Sequence[Ints] | None = None) -> Iterator[Batch]:
        """The task's rows, or these for each run, once and in order, without augmentation."""
        rows = self.rows if rows is None else rows
        device = self.setting.source.labels.device
        for start in range(0, max(map(len, rows)), ROWS_PER_PASS):
            places = np.arange(start, start + ROWS_PER_PASS)
            numbers = np.array([each[np.minimum(places, len(each) - 1)] for each in rows])
            counts = np.array([places < len(each) for each in rows], np.float32)
            length = ROWS_PER_PASS if self.setting.is_padded else int(counts.sum())
            on_device = [torch.from_numpy(each[:, :length]).to(device) for each in (numbers, counts)]
            yield Batch(on_device[0], on_device[1], self.setting)
