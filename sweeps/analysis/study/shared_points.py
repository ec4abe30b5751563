"""The scoring points that all learners share, where a batch size gives some of them others."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from sweeps.analysis.study.chunks import Chunk, ChunkReader
from sweeps.store.reader import Stored


@dataclass(frozen=True, eq=False)
class SharedPoints:
    """Trials that teach the same classes in the same steps have one `sequence`, and are held to its `points`."""

    stored: Stored
    reader: ChunkReader
    sequence: NDArray[np.intp]  # of each trial; -1 for a variant, which keeps its own points
    points: dict[int, NDArray]

    def of(self, chunk: Chunk) -> Chunk:
        """The chunk's rows at those points."""
        kept = [np.isin(x, self.points.get(self.sequence[trial], x)) for trial, x in chunk.by_trial("x")]
        return chunk.of_rows(np.flatnonzero(np.concatenate(kept)))

    def mean_errors(self) -> pd.Series:
        """Each trial's `mean_error`, over those points."""
        errors, (progress, _) = self.stored.trials["mean_error"].to_numpy().copy(), self.stored.curve_columns
        column = "error_seen" if self.stored.has_tasks else "error_all"
        for chunk in map(self.of, self.reader.curves(progress, column)) if np.isfinite(errors).any() else ():
            errors[chunk.trials] = np.bincount(chunk.owners, chunk.columns[column]) / chunk.lengths
        return pd.Series(errors)


def shared_points(stored: Stored) -> SharedPoints | None:
    """None if all learners are scored at the same points anyway."""
    trials, reader = stored.trials, ChunkReader(stored, [])
    plain = trials[trials["variant"].isna() & (trials["status"] == "ok") & (trials["order_source"] != "all")]
    if plain["config"].nunique() < 2:
        return None
    steps = zip(plain["class_order"], plain["task_sizes"], plain["domain_order"], strict=True)
    keys = [tuple(tuple(() if part is None else part) for part in parts) for parts in steps]
    sequence = np.full(len(trials), -1)
    sequence[plain.index] = pd.factorize(pd.Series(keys, dtype=object))[0]

    points: dict[int, NDArray] = {}
    differ = bool(stored.manifest.own_training)  # which leaves all with the ends of their steps
    commonest = np.bincount(sequence[plain.index]).argmax()
    unseen, configs = set(plain["config"][sequence[plain.index] == commonest]), trials["config"].to_numpy()
    for chunk in reader.curves(*stored.curve_columns):
        for trial, x in chunk.by_trial("x"):
            if (number := sequence[trial]) >= 0 and not np.array_equal(known := points.setdefault(number, x.copy()), x):
                points[number], differ = np.intersect1d(known, x), True
            unseen -= {configs[trial]} if number == commonest else set()
        if not (differ or unseen):  # learners that agree on one sequence follow one rule
            return None
    return SharedPoints(stored, reader, sequence, points) if differ else None
