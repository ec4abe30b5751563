"""Training an ensemble while following its vote on a test set, member by member."""

from typing import Any

import numpy as np
from sklearn.utils import check_array

from learners.ensemble.estimators import Prepare, StagedEnsemble, add_prepared_stage, empty_tally
from learners.ensemble.members import poll


class ScoredEnsemble:
    """Trains an unfitted `LearnPP` or `LearnPPMT`. Each member is polled on the test rows once.

    >>> from learners.ensemble import LearnPP
    >>> scored = ScoredEnsemble(LearnPP(n_estimators=2, subset_size=1.0), [[0.0], [9.0]])
    >>> scored.add_stage([[0], [1], [8], [9]], ["a", "a", "b", "b"]).tolist()
    [['a', 'b'], ['a', 'b']]
    """

    def __init__(self, ensemble: StagedEnsemble, X_test: Any) -> None:
        if ensemble.__sklearn_is_fitted__():
            raise ValueError("The ensemble must be unfitted.")
        self.ensemble = ensemble
        self._tally = empty_tally(
            ensemble, check_array(X_test, dtype=np.float64, order="C", ensure_all_finite="allow-nan")
        )

    def add_stage(self, X: Any, y: Any, prepare: Prepare | None = None) -> np.ndarray:
        """Learn one stage. Row i of the result is the whole ensemble's prediction after the stage's member i.

        With `prepare`, the stage's members learn from what it makes of `X`, and vote on what it makes of other rows.
        """
        if prepare:
            add_prepared_stage(self.ensemble, X, y, prepare)
        else:
            self.ensemble.partial_fit(X, y)
        members = self.ensemble.stages_[-1]
        predictions = []
        for member, ballot in zip(members, poll(members, self._tally.X), strict=True):
            self._tally.add(member, ballot)
            predictions.append(self._tally.predictions())
        return np.stack(predictions)
