"""Stored scores by part, against the same sweep on each part's rows alone."""

import numpy as np
import pytest
from sklearn.linear_model import SGDClassifier

from sweeps.common.parts import BY_PART, dealt_into_parts
from tests.sweeps.running import blobs, store

SGD = {"type": SGDClassifier, "batch_size": 5}
CASES = {
    "compiled streams": ("sample-order", ["online-logistic", "streaming-lda", "ilda-apca", "nearest-mean"], 1, {}),
    "sparse streams": ("sample-order", ["streaming-lda", {"type": "online-logistic", "replay": 5}, SGD], 25, {}),
    "classes": ("class-order", ["online-logistic", "streaming-lda", SGD], 3, {"increment": 2}),
}


@pytest.mark.parametrize("fit", ["all", "so-far"])
@pytest.mark.parametrize("case", CASES)
def test_a_parts_score_is_that_of_its_rows(tmp_path, case, fit):
    kind, learners, every, orders = CASES[case]
    X, y = blobs(labels=range(4), sizes=[100, 40, 40, 60])
    is_test = np.zeros(len(y), bool)
    for label, count in enumerate([80, 20, 20, 40]):
        is_test[np.flatnonzero(y == label)[:count]] = True

    def trials(rows, name):
        data = {"source": (X[~is_test], y[~is_test]), "test": (X[is_test][rows], y[is_test][rows])}
        tables = {"orders": {"count": 2, "reruns": 0, **orders}, "scoring": {"every": every}, "features": {"fit": fit}}
        return store({"kind": kind, "data": data, "learners": learners, **tables}, tmp_path / name).trials

    whole = trials(slice(None), "all")
    of_row = dealt_into_parts(y[is_test], None, seed=0)
    score = "mean_error" if kind == "sample-order" else "avg_incremental_accuracy"
    for part in (0, 13):
        alone = trials(of_row == part, str(part))
        for metric in (score, "final_error", "balanced_accuracy"):
            assert [scores[part] for scores in whole[BY_PART[metric]]] == pytest.approx(
                alone[metric].tolist(), abs=2e-4
            )
