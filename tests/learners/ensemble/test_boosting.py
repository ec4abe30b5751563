"""One test per edge case of the loop."""

import numpy as np
import pytest
from sklearn.dummy import DummyClassifier
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier

from learners.ensemble import LearnPP, LearnPPMT
from learners.ensemble.boosting import reweighted
from tests.learners.ensemble.problems import ONE_AT_A_TIME, OVERLAPPING, blobs, taught


def test_a_perfect_member_gets_the_weight_of_the_floor():
    stages, _ = blobs([[0, 1]], spread=0.1)
    model = taught(LearnPP(error_floor=0.01, random_state=0), stages)
    np.testing.assert_allclose(model.estimator_weights_, [np.log(99)] * 7)


@pytest.mark.parametrize("n_wrong", [0, 2, 3, 4])
def test_weights_stay_when_the_ensemble_errs_on_none_or_on_half_or_more(n_wrong):
    assert reweighted(np.full(4, 0.25), np.arange(4) < n_wrong).tolist() == [0.25] * 4


def test_no_row_weight_ever_reaches_zero():
    weights = np.full(3, 1 / 3)
    for step in range(3000):
        weights = reweighted(weights, np.arange(3) == weights[:2].argmin())
        assert weights.min() > 0, step


def test_a_draw_with_one_class_is_redrawn():
    X, y = np.arange(8.0)[:, None], [0] * 6 + [1] * 2
    model = LearnPP(subset_size=0.25, random_state=0).fit(X, y)
    assert [classes.tolist() for classes in model.estimator_classes_] == [[0, 1]] * 7


def test_a_base_too_weak_for_any_draw_gives_one_member_of_least_weight():
    stages, (X_test, _) = blobs([[0, 1, 2]])
    model = taught(LearnPP(DummyClassifier(), random_state=0), stages)
    np.testing.assert_allclose(model.estimator_weights_, [np.log(0.501 / 0.499)])
    assert len(set(model.predict(X_test))) == 1


def test_mislabelled_rows_do_not_cut_a_stage_short():
    [(X, y)], _ = blobs([[0, 1]], spread=0.1)
    X, y = np.vstack([X, X[:2]]), np.append(y, 1 - y[:2])
    assert len(LearnPP(GaussianNB(), n_estimators=30, random_state=0).fit(X, y).estimators_) == 30


def test_a_base_that_raises_on_some_draws_is_redrawn():
    class Picky(GaussianNB):
        refusals = 0

        def fit(self, X, y):
            if y[0] == 0:
                Picky.refusals += 1
                raise np.linalg.LinAlgError("singular")
            return super().fit(X, y)

    assert len(taught(LearnPP(Picky(), random_state=0), blobs([[0, 1, 2]])[0]).estimators_) == 7
    assert Picky.refusals > 0


def test_a_base_that_raises_on_every_draw_gets_the_whole_stage():
    model = LearnPP(KNeighborsClassifier(5), random_state=0).fit([[0], [1], [2], [7], [8], [9]], [0, 0, 0, 1, 1, 1])
    assert len(model.estimators_) == 1
    assert model.predict([[0], [9]]).tolist() == [0, 1]


def test_a_base_that_raises_on_the_whole_stage_is_heard_and_the_ensemble_stays():
    stages, (X_test, _) = blobs([[0, 1]])
    model = taught(LearnPP(KNeighborsClassifier(5), random_state=0), stages)
    before = model.predict(X_test)
    with pytest.raises(ValueError, match="n_neighbors"):
        model.partial_fit(X_test[:2], [7, 8])
    assert model.classes_.tolist() == [0, 1]
    np.testing.assert_array_equal(model.predict(X_test), before)


@pytest.mark.parametrize("method", [LearnPP, LearnPPMT])
@pytest.mark.parametrize("options", [{}, {"n_estimators": "auto"}, {"estimator": GaussianNB()}])
def test_classes_can_arrive_one_at_a_time(method, options):
    stages, (X_test, y_test) = blobs(ONE_AT_A_TIME, spread=0.6)
    predictions = taught(method(random_state=0, **options), stages).predict(X_test)
    assert min(np.mean(predictions[y_test == c] == c) for c in range(6)) > 0.8


def test_few_support_vectors_are_topped_up_with_prototypes():
    X, y = np.r_[0:30, 60:90][:, None], [0] * 30 + [1] * 30
    [member] = LearnPP(n_estimators=1, subset_size=1.0, n_prototypes=12).fit(X, y).estimators_
    assert all(weights.shape[1] < 12 for weights in member.model.coefficients)
    assert [len(set(rows)) for rows in member.kept] == [12, 12]


def test_a_one_class_stage_keeps_each_row_at_most_once():
    X = np.arange(50.0)[:, None]
    model = LearnPP(n_prototypes=20, random_state=0).fit(X, ["a"] * 50)
    assert [len(member.kept[0]) for member in model.estimators_] == [20, 20, 10]
    assert model.estimator_weights_.tolist() == [0, 0, 0]
    assert len(model.estimators_[0].pool) == 50


@pytest.mark.parametrize("n_estimators", [3, "auto"])
def test_stages_of_one_row_give_the_nearest_neighbour_rule(n_estimators):
    [(X, y)], (X_test, _) = blobs([[0, 1, 2]], rows=5)
    model = taught(LearnPPMT(n_estimators=n_estimators), zip(X[:, None], y[:, None], strict=True))
    np.testing.assert_array_equal(model.predict(X_test), KNeighborsClassifier(1).fit(X, y).predict(X_test))


@pytest.mark.parametrize("n_estimators", [3, "auto"])
def test_one_row_per_class_is_enough(n_estimators):
    X = 4 * np.eye(5)
    assert LearnPPMT(n_estimators=n_estimators, random_state=0).fit(X, range(5)).predict(X).tolist() == [0, 1, 2, 3, 4]


def test_identical_rows_give_a_finite_gamma():
    model = LearnPP(random_state=0).fit(np.ones((6, 2)), [0, 1] * 3)
    assert model.gamma_ == 1
    assert np.isfinite(model.estimator_weights_).all()


def test_members_train_on_their_own_stage_only():
    seen = []

    class Spy(GaussianNB):
        def fit(self, X, y):
            seen.extend(map(tuple, X))
            return super().fit(X, y)

    model = LearnPPMT(Spy(), n_estimators="auto", random_state=0)
    for X, y in blobs(OVERLAPPING)[0]:
        seen.clear()
        model.partial_fit(X, y)
        assert set(seen) <= set(map(tuple, X))
        assert 0 < len(set(seen)) <= 0.8 * len(X)
