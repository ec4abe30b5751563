"""Fewer samples: leave a class once the error on held-out rows stops falling (Wenzel and Förstner 2009, conclusion)."""

import numpy as np

from learners.curves import ScoredStream
from sweeps.common.arrays import Ints
from sweeps.training.scoring import TrainingSequence


def shortened(
    stream: ScoredStream, sequence: TrainingSequence, labels: Ints, patience: int, *, by_class: bool
) -> TrainingSequence:
    """The rows that are taught when `stream`, which scores on held-out rows, decides when to move on."""
    class_ends = np.flatnonzero(np.diff(labels[sequence.rows])) + 1
    ends = np.union1d(class_ends, sequence.step_ends) if by_class else sequence.step_ends
    kept = [rows[: _rows_needed(stream, rows, labels, patience)] for rows in np.split(sequence.rows, ends[:-1])]
    return TrainingSequence(
        np.concatenate(kept), np.cumsum([len(rows) for rows in kept])[np.isin(ends, sequence.step_ends)]
    )


def _rows_needed(stream: ScoredStream, rows: Ints, labels: Ints, patience: int) -> int:
    """Teach until `patience` rows in a row bring no new best, counted from when all their classes have been met."""
    best_at = int(np.unique(labels[rows], return_index=True)[1].max()) + 1
    best, taught = stream.advance(rows[:best_at], np.array([best_at])).sum(), best_at
    while taught < (end := min(best_at + patience, len(rows))):
        hits = stream.advance(rows[taught:end], np.arange(1, end - taught + 1)).sum(axis=1)
        if hits.max() > best:
            best, best_at = hits.max(), taught + int(hits.argmax()) + 1
        taught = end
    return taught
