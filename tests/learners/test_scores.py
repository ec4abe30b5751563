"""The linear rule that each learner shows."""

import numpy as np
import pytest
from scipy.special import softmax

from learners import IncrementalLDAaPCA, NearestClassMean, OnlineLogisticRegression, StreamingLDA
from tests.sweeps.running import LABELS, blobs


@pytest.mark.parametrize("n_classes", [2, 5])
@pytest.mark.parametrize("learner", [OnlineLogisticRegression, StreamingLDA, IncrementalLDAaPCA, NearestClassMean])
def test_coefficients_give_the_scores_and_these_the_predictions(learner, n_classes):
    X, y = blobs(LABELS[:n_classes])
    model = learner().fit(X + 3, y)
    scores = model.decision_function(X + 3)
    np.testing.assert_allclose(np.squeeze((X + 3) @ model.coef_.T + model.intercept_), scores, atol=1e-8)
    best = scores.argmax(axis=1) if n_classes > 2 else (scores > 0).astype(int)
    assert list(model.classes_[best]) == list(model.predict(X + 3))


def test_the_probabilities_of_lda_are_those_of_gaussians_with_one_covariance():
    X, y = blobs()
    means = np.array([X[y == label].mean(axis=0) for label in LABELS])
    residuals = X - means[np.searchsorted(LABELS, y)]
    precision = np.linalg.inv(residuals.T @ residuals / (len(X) - len(LABELS)))
    gaps = X[:, None] - means
    expected = softmax(-np.einsum("ncf,fg,ncg->nc", gaps, precision, gaps) / 2, axis=1)
    np.testing.assert_allclose(StreamingLDA(ridge=1e-9).fit(X, y).predict_proba(X), expected, atol=1e-6)
