"""A reservoir over all rows met, which is drawn from afresh at each update (Vitter 1985)."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from learners.arrays import Ints, ranks_within
from learners.networks.batches import Batch, Setting
from learners.networks.timetable import Timetable

N_CHANCES = 3  # for each row's augmentation


class Reservoir:
    """One for each run, of rows by their numbers. Its choices do not depend on the network, so they come first.

    `by_class`, each class has a reservoir of `size` rows, and a draw is from all of them together.
    """

    def __init__(
        self,
        size: int,
        n_drawn: int,
        n_outputs: int,
        randoms: Sequence[np.random.Generator],
        device: torch.device,
        *,
        by_class: bool = False,
    ) -> None:
        n_strata = n_outputs if by_class else 1
        self._size = size
        self._bin = size * n_strata  # the place of rows that are not kept, after all others
        self._n_drawn = n_drawn
        self._n_outputs = n_outputs
        self._randoms = randoms
        self._by_class = by_class
        self._n_met = np.zeros((len(randoms), n_strata), np.int64)
        self._place_of_seat = np.zeros((len(randoms), n_strata, size), np.int64)  # places fill up from the first
        self.rows = torch.zeros((len(randoms), self._bin + 1), dtype=torch.int64, device=device)
        self._outputs: Tensor | None = None
        self._task: _Task | None = None

    def kept(self) -> list[Ints]:
        """Each run's rows."""
        return [rows[:n_filled] for rows, n_filled in zip(self.rows.cpu().numpy(), self._count_filled(), strict=True)]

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
        n_filled = self._count_filled()
        strata = np.zeros_like(timetable.rows)
        if self._by_class:
            strata = setting.source.labels_on_host[timetable.rows]
        places = np.full(timetable.rows.shape, self._bin)
        for run in range(len(self._randoms)):
            updates, columns = np.nonzero(timetable.is_row[:, run])
            places[updates, run, columns] = self._places(run, strata[updates, run, columns], updates)
        if not n_filled.any():  # so that even a draw that counts for nothing is of a row that the run knows
            self.rows[:, 0] = torch.from_numpy(timetable.rows[0, :, 0]).to(self.rows.device)
        ends = np.where(places < self._bin, places + 1, 0).max(2)
        filled_before = np.maximum.accumulate(np.vstack([n_filled, ends[:-1]]))
        self._task = _Task(timetable, setting, filled_before, places, self.rows.device)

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

    def _count_filled(self) -> Ints:
        return self._n_met.clip(max=self._size).sum(1)

    def _places(self, run: int, strata: Ints, updates: Ints) -> Ints:
        """Where each of a run's next rows goes. Of two that one update puts in one place, the first is binned."""
        n_met, place_of_seat = self._n_met[run], self._place_of_seat[run]
        numbers = n_met[strata] + ranks_within(strata)
        is_seated = numbers < self._size
        n_filled = n_met.clip(max=self._size).sum()
        place_of_seat[strata[is_seated], numbers[is_seated]] = n_filled + np.arange(is_seated.sum())
        n_met += np.bincount(strata, minlength=len(n_met))
        drawn = (self._randoms[run].random(len(updates)) * (numbers + 1)).astype(np.int64)
        seats = np.where(is_seated, numbers, drawn)
        kept = np.flatnonzero(seats < self._size)[::-1]
        places = place_of_seat[strata[kept], seats[kept]]
        _, latest = np.unique(updates[kept] * self._bin + places, return_index=True)
        final_places = np.full(len(updates), self._bin)
        final_places[kept[latest]] = places[latest]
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
