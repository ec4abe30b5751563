"""Fewer samples: leave a class once the error on held-out rows stops falling (Wenzel and Förstner 2009, conclusion)."""

import numpy as np

from learners.curves import ScoredStream
from sweeps.common.arrays import Ints
from sweeps.training.runs import Run, TrainingSequence
from sweeps.training.teaching.lesson import Lesson


def shortened(stream: ScoredStream, lesson: Lesson, run: Run, labels: Ints) -> TrainingSequence:
    """The rows that are taught when the scores of `stream` decide when to move on."""
    assert run.early_stop_patience is not None
    sequence = run.sequence
    ends = sequence.step_ends
    if run.early_stop_by_class:
        ends = np.union1d(np.flatnonzero(np.diff(labels[sequence.rows])) + 1, ends)
    kept = []
    for rows in np.split(sequence.rows, ends[:-1]):
        lesson.begin_step(rows)
        kept.append(rows[: _rows_needed(stream, rows, labels, run.early_stop_patience)])
    kept_ends = np.cumsum([len(rows) for rows in kept])
    return TrainingSequence(np.concatenate(kept), kept_ends[np.isin(ends, sequence.step_ends)])


def _rows_needed(stream: ScoredStream, rows: Ints, labels: Ints, patience: int) -> int:
    """Teach until `patience` rows in a row bring no new best, counted from when all their classes have been met."""
    best_at = int(np.unique(labels[rows], return_index=True)[1].max()) + 1
    best = stream.advance(rows[:best_at], np.array([best_at])).sum()
    taught = best_at
    while taught < min(best_at + patience, len(rows)):
        end = min(best_at + patience, len(rows))
        hits = stream.advance(rows[taught:end], np.arange(1, end - taught + 1)).sum(axis=1)
        if hits.max() > best:
            best = hits.max()
            best_at = taught + int(hits.argmax()) + 1
        taught = end
    return taught
