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
    """What a method knows about its runs. Masks are boolean tensors of (runs, outputs).

    Attributes
    ----------
    buffer
        The reservoir of earlier rows. `buffer.draw()` gives a random `Batch` of them.
    randoms
        A NumPy generator for each run, for the method's own random choices.
    taught
        A mask of the classes so far, this task's included.
    old
        A mask of the classes before this task.
    new
        A mask of the classes in this task.
    kept
        For each run, the numbers of the rows that the method keeps by itself.
    task
        The number of this task, from 0.
    own
        A namespace for anything else that the method keeps.
    """

    buffer: Reservoir
    randoms: Sequence[np.random.Generator]
    taught: Tensor
    old: Tensor
    new: Tensor
    kept: list[Ints]
    task: int = 0
    own: SimpleNamespace = field(default_factory=SimpleNamespace)


@dataclass(frozen=True)
class Task:
    """The rows of one step.

    Attributes
    ----------
    rows
        For each run, the numbers of its rows.
    """

    rows: Sequence[Ints]
    setting: Setting

    @property
    def features_have_changed(self) -> bool:
        """Whether the features of earlier rows have changed, because their scaling was refitted."""
        return self.setting.source.scale is not None

    def labels(self, rows: Ints) -> Ints:
        return self.setting.source.labels_on_host[rows]

    def batches(self, rows: Sequence[Ints] | None = None) -> Iterator[Batch]:
        """Iterate once over the task's rows, or over the given `rows`, in order and without augmentation."""
        rows = self.rows if rows is None else rows
        device = self.setting.source.labels.device
        for start in range(0, max(map(len, rows)), ROWS_PER_PASS):
            places = np.arange(start, start + ROWS_PER_PASS)
            numbers = np.array([each[np.minimum(places, len(each) - 1)] for each in rows])
            counts = np.array([places < len(each) for each in rows], np.float32)
            length = ROWS_PER_PASS if self.setting.is_padded else int(counts.sum())
            on_device = [torch.from_numpy(each[:, :length]).to(device) for each in (numbers, counts)]
            yield Batch(on_device[0], on_device[1], self.setting)
