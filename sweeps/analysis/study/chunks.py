"""The large tables, streamed as arrays and split by cohort."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from sweeps.analysis.study.cohorts import Cohort
from sweeps.store.reader import Stored


@dataclass(frozen=True)
class Chunk:
    """Rows of whole trials. The columns `label` and `domain` hold indices."""

    trials: NDArray[np.intp]  # positions in the trials table
    lengths: NDArray[np.intp]  # rows per trial
    columns: dict[str, NDArray]

    @cached_property
    def ends(self) -> NDArray[np.intp]:
        return np.cumsum(self.lengths)

    @cached_property
    def owners(self) -> NDArray[np.intp]:
        """Each row's trial, counted within this chunk."""
        return np.repeat(np.arange(len(self.trials)), self.lengths)

    def by_trial(self, column: str) -> Iterator[tuple[int, NDArray]]:
        return zip(self.trials.tolist(), np.split(self.columns[column], self.ends[:-1]), strict=True)

    def of_trials(self, chosen: NDArray[np.bool_]) -> "Chunk":
        if chosen.all():
            return self
        lengths = self.lengths[chosen]
        rows = np.repeat(self.ends[chosen] - np.cumsum(lengths), lengths) + np.arange(lengths.sum())
        return Chunk(self.trials[chosen], lengths, {name: column[rows] for name, column in self.columns.items()})

    def step_ends(self) -> "Chunk":
        """The last row of each trial's steps."""
        steps = self.columns["step"]
        is_last = np.append(steps[1:] != steps[:-1], True)
        is_last[self.ends - 1] = True
        return self.of_rows(np.flatnonzero(is_last))

    def of_rows(self, rows: NDArray[np.intp]) -> "Chunk":
        """Some rows, in order, among them at least one of each trial."""
        lengths = np.diff(np.searchsorted(rows, self.ends), prepend=0)
        return Chunk(self.trials, lengths, {name: column[rows] for name, column in self.columns.items()})


class ChunkReader:
    """Streams a table, and says which of its rows belong to which cohort."""

    def __init__(self, stored: Stored, cohorts: Sequence[Cohort]) -> None:
        self._stored = stored
        self._cohorts = cohorts
        self._ids = pd.Index(stored.trials["trial_id"], dtype=object)
        self._cohort_of = np.full(len(self._ids), -1)
        self.seed_of = np.zeros(len(self._ids), dtype=np.intp)  # a trial's repeat, counted within its cohort
        for number, cohort in enumerate(cohorts):
            self._cohort_of[cohort.trials.index] = number
            self.seed_of[cohort.trials.index] = pd.factorize(cohort.trials["repeat"])[0]

    def stream(self, table: str, columns: Sequence[str]) -> Iterator[Chunk]:
        for part in self._stored.stream(table, ["trial_id", *columns]):
            ids = part["trial_id"].combine_chunks()
            codes = ids.indices.to_numpy()
            starts = np.flatnonzero(np.append(True, codes[1:] != codes[:-1]))
            trials = self._ids.get_indexer(pd.Index(ids.dictionary.take(codes[starts]).to_pylist(), dtype=object))
            arrays = {name: self._array(part, name) for name in columns}
            yield Chunk(trials, np.diff(starts, append=len(codes)), arrays)

    def curves(self, progress: str, error: str) -> Iterator[Chunk]:
        """The table `curves`, with `progress` as the column `x`. Unless it counts rows, it has only steps' ends."""
        for chunk in self.stream("curves", list(dict.fromkeys([progress, "step", error]))):
            chunk.columns["x"] = chunk.columns[progress]
            scores = chunk if progress == "n_samples" else chunk.step_ends()
            known = ~np.isnan(scores.columns[error])  # a stream's first stretch is not predicted
            yield scores if known.all() else scores.of_rows(np.flatnonzero(known))

    def by_cohort(self, chunk: Chunk) -> Iterator[tuple[Cohort, Chunk]]:
        """Each cohort's share of a chunk: the trials that its statistics are taken over."""
        numbers = self._cohort_of[chunk.trials]
        for number in np.unique(numbers[numbers >= 0]):
            yield self._cohorts[number], chunk.of_trials(numbers == number)

    def _array(self, part: pa.Table, name: str) -> NDArray:
        if names := {"label": self._stored.manifest.classes, "domain": self._stored.manifest.domains}.get(name):
            return pc.index_in(part[name], value_set=pa.array(names)).to_numpy()
        return part[name].to_numpy()
