"""A reservoir over all rows met, which is drawn from afresh at each update (Vitter 1985)."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from learners.arrays import Ints
from learners.networks.batches import Batch, Setting
from learners.networks.timetable import Timetable

N_CHANCES = 3  # for each row's augmentation


class Reservoir:
    """One for each run, of rows by their numbers. Its choices do not depend on the network, so they come first."""

    def __init__(
        self, size: int, n_drawn: int, n_outputs: int, randoms: Sequence[np.random.Generator], device: torch.device
    ) -> None:
        self._size = size
        self._n_drawn = n_drawn
        self._n_outputs = n_outputs
        self._randoms = randoms
        self._n_met = np.zeros(len(randoms), np.int64)
        self.rows = torch.zeros((len(randoms), size + 1), dtype=torch.int64, device=device)  # the last place is a bin
        self._outputs: Tensor | None = None
        self._task: _Task | None = None

    def kept(self) -> list[Ints]:
        """Each run's rows."""
        return [
            rows[: min(n_met, self._size)] for rows, n_met in zip(self.rows.cpu().numpy(), self._n_met, strict=True)
        ]

    def draw(self) -> Batch:
        """Rows at random, with replacement. They count for nothing while the buffer is empty."""
        task = self._task
        assert task is not None
        if task.n_draws == len(task.draws):
            task.draws.append(self._plan_draws(task))
        places, chances = task.draws[task.n_draws]
        task.n_draws += 1
        n_drawn = self._n_drawn if task.setting.is_padded or task.n_filled[task.update, 0] else 0
        chosen = places[task.update, :, :n_drawn]
        counts = task.has_rows[task.update].expand(-1, n_drawn)
        batch = Batch(self.rows.gather(1, chosen), counts, task.setting)
        if chances is not None:
            batch.chances = chances[task.update, :, :n_drawn]
        if self._outputs is not None:
            batch.outputs = self._outputs.gather(1, chosen[..., None].expand(-1, -1, self._n_outputs))
        return batch

    def keep_outputs(self) -> None:
        """From now on, a row is kept with the outputs that `note` is given."""
        if self._outputs is None:
            self._outputs = torch.zeros((*self.rows.shape, self._n_outputs), device=self.rows.device)

    def note(self, outputs: Tensor) -> None:
        """The network's outputs for this update's new rows."""
        assert self._task is not None
        self._task.noted = outputs.detach()

    def begin_task(self, timetable: Timetable, setting: Setting) -> None:
        met_before = self._n_met + timetable.sizes.cumsum(0) - timetable.sizes
        places = np.full(timetable.rows.shape, self._size)
        for run, random in enumerate(self._randoms):
            updates, columns = np.nonzero(timetable.is_row[:, run])
            places[updates, run, columns] = self._places(self._n_met[run], updates, random)
        if not self._n_met.any():  # so that even a draw that counts for nothing is of a row that the run knows
            self.rows[:, 0] = torch.from_numpy(timetable.rows[0, :, 0])
        self._n_met += timetable.sizes.sum(0)
        self._task = _Task(timetable, setting, np.minimum(met_before, self._size), places, self.rows.device)

    def offer(self, batch: Batch) -> None:
        """End an update: some of its new rows take the place of older ones."""
        task = self._task
        assert task is not None
        places = task.places[task.update, :, : len(batch)]
        self.rows.scatter_(1, places, batch.rows)
        if self._outputs is not None and task.noted is not None:
            self._outputs.scatter_(1, places[..., None].expand_as(task.noted), task.noted.float())
        task.update += 1
        task.n_draws = 0

    def end_task(self) -> None:
        self._task = None

    def _places(self, n_met: int, updates: Ints, random: np.random.Generator) -> Ints:
        """Where each of a run's next rows goes. Of two that one update puts in one place, the first is binned."""
        numbers = n_met + np.arange(len(updates))
        places = np.where(numbers < self._size, numbers, (random.random(len(updates)) * (numbers + 1)).astype(np.int64))
        kept = np.flatnonzero(places < self._size)[::-1]
        _, latest = np.unique(updates[kept] * self._size + places[kept], return_index=True)
        final_places = np.full(len(updates), self._size)
        final_places[kept[latest]] = places[kept[latest]]
        return final_places

    def _plan_draws(self, task: "_Task") -> tuple[Tensor, Tensor | None]:
        """One more draw for each update of the task."""
        shares = task.timetable.chances(self._randoms, self._n_drawn)
        places = torch.from_numpy((shares * task.n_filled[..., None]).astype(np.int64)).to(self.rows.device)
        if task.setting.augment is None:
            return places, None
        return places, torch.from_numpy(task.timetable.chances(self._randoms, self._n_drawn, N_CHANCES)).to(
            places.device
        )


class _Task:
    """A task's choices, by update and run, and how far it has got."""

    def __init__(
        self, timetable: Timetable, setting: Setting, n_filled: Ints, places: Ints, device: torch.device
    ) -> None:
        self.timetable = timetable
        self.setting = setting
        self.n_filled = n_filled
        self.has_rows = torch.from_numpy(n_filled[..., None] > 0).to(device, torch.float32)
        self.places = torch.from_numpy(places).to(device)
        self.draws: list[tuple[Tensor, Tensor | None]] = []
        self.noted: Tensor | None = None
        self.update = 0
        self.n_draws = 0  # in this update
