import numpy as np
import pytest
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier

from learners.ensemble import LearnPP, LearnPPMT, members, training
from learners.ensemble.estimators import base_estimator
from learners.ensemble.kernel import Comparison, KernelVoter
from learners.ensemble.scored import ScoredEnsemble
from tests.learners.ensemble.naive import PlainEnsemble
from tests.learners.ensemble.problems import DISJOINT, MIXED, ONE_AT_A_TIME, OVERLAPPING, blobs, taught


@pytest.mark.parametrize("method", [LearnPP, LearnPPMT])
@pytest.mark.parametrize("schedule", [OVERLAPPING, DISJOINT, ONE_AT_A_TIME, MIXED])
@pytest.mark.parametrize(
    "options",
    [{"random_state": 0}, {"random_state": 1, "dead_heat": "lowest-label", "subset_size": 0.7, "error_floor": 0.02}],
)
def test_every_vote_equals_the_plain_twin(method, schedule, options):
    stages, (X_test, _) = blobs(schedule, seed=options["random_state"])
    options = {"n_estimators": 4, "C": 3.0, "gamma": 0.1, "n_prototypes": 9, **options}
    scored = ScoredEnsemble(method(**options), X_test)
    twin = PlainEnsemble(dynamic=method is LearnPPMT, **options)
    for X, y in stages:
        before = len(twin.members)
        twin.partial_fit(X, y)
        expected = [twin.predict(X_test, n + 1) for n in range(before, len(twin.members))]
        np.testing.assert_array_equal(scored.add_stage(X, y), expected)
    np.testing.assert_allclose(scored.ensemble.estimator_weights_, [member.weight for member in twin.members])


def test_drawing_with_replacement_equals_the_plain_twin():
    stages, (X_test, _) = blobs(OVERLAPPING)
    options = {"n_estimators": 4, "C": 3.0, "gamma": 0.1, "replacement": True, "random_state": 0}
    twin = taught(PlainEnsemble(dynamic=True, **options), stages)
    np.testing.assert_array_equal(taught(LearnPPMT(**options), stages).predict(X_test), twin.predict(X_test))


@pytest.mark.parametrize("options", [{}, {"n_estimators": "auto"}, {"estimator": DecisionTreeClassifier()}])
def test_scoring_matches_predict_and_leaves_training_alone(options):
    stages, (X_test, _) = blobs(MIXED)
    for array in [X_test, *(array for stage in stages for array in stage)]:
        array.flags.writeable = False
    scored = ScoredEnsemble(LearnPPMT(random_state=0, **options), X_test)
    for X, y in stages:
        predictions = scored.add_stage(X, y)
        assert predictions.shape == (len(scored.ensemble.stages_[-1]), len(X_test))
        np.testing.assert_array_equal(predictions[-1], scored.ensemble.predict(X_test))
    unscored = taught(LearnPPMT(random_state=0, **options), stages)
    assert len(scored.ensemble.estimators_) == len(unscored.estimators_)
    np.testing.assert_array_equal(predictions[-1], unscored.predict(X_test))


def test_a_large_stage_builds_no_shared_kernel_and_votes_the_same(monkeypatch):
    stages, (X_test, _) = blobs(OVERLAPPING)
    expected = taught(LearnPPMT(random_state=0), stages).predict(X_test)
    monkeypatch.setattr(training, "MAX_SHARED_ROWS", 10)
    monkeypatch.setattr(training, "Comparison", None)
    monkeypatch.setattr(members, "BLOCK_CELLS", 1)
    np.testing.assert_array_equal(taught(LearnPPMT(random_state=0), stages).predict(X_test), expected)


@pytest.mark.parametrize("n_classes", [2, 3, 9])
@pytest.mark.parametrize("seed", range(3))
def test_the_kernel_voter_equals_libsvm_where_votes_often_tie(n_classes, seed):
    random = np.random.default_rng(seed)
    X, y, X_test = random.normal(size=(90, 3)), np.arange(90) % n_classes, random.normal(size=(300, 3))
    svm = SVC(gamma=0.7).fit(X, y)
    support = [svm.support_[y[svm.support_] == c] for c in range(n_classes)]
    votes = KernelVoter.of(svm).vote(Comparison(X, X_test, 0.7).kernel, support)
    np.testing.assert_array_equal(votes, svm.predict(X_test))


def test_a_fitted_ensemble_is_refused():
    with pytest.raises(ValueError, match="unfitted"):
        ScoredEnsemble(LearnPP().fit([[0], [1]], [0, 1]), [[0]])


def test_base_estimator_is_a_fresh_copy():
    tree = DecisionTreeClassifier(max_depth=2)
    base = base_estimator(LearnPP(tree)).set_params(max_depth=3)
    assert (base.max_depth, tree.max_depth) == (3, 2)
    assert base_estimator(LearnPP(C=2.0)).get_params() == SVC(C=2.0, gamma="scale").get_params()
