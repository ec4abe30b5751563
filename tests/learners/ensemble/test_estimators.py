import pickle

import numpy as np
import pytest
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC, SVR
from sklearn.tree import DecisionTreeClassifier
from sklearn.utils.estimator_checks import parametrize_with_checks

from learners.ensemble import LearnPP, LearnPPMT
from tests.learners.ensemble.problems import DISJOINT, MIXED, OVERLAPPING, blobs, taught
from tests.shared_data import shared_path


@parametrize_with_checks([LearnPP(n_estimators=2), LearnPPMT(n_estimators="auto", patience=1)])
def test_scikit_learn_checks(estimator, check):
    check(estimator)


def test_the_votes_are_equal_when_all_members_know_all_classes():
    stages, (X_test, _) = blobs([[0, 1, 2, 3]] * 3)
    plain, dynamic = (taught(method(random_state=0), stages) for method in (LearnPP, LearnPPMT))
    assert all(len(classes) == 4 for classes in dynamic.estimator_classes_)
    np.testing.assert_array_equal(plain.estimator_weights_, dynamic.estimator_weights_)
    np.testing.assert_array_equal(plain.predict(X_test), dynamic.predict(X_test))


@pytest.mark.parametrize("method", [LearnPP, LearnPPMT])
@pytest.mark.parametrize("schedule", [OVERLAPPING, DISJOINT, MIXED])
@pytest.mark.parametrize("options", [{"n_estimators": "auto"}, {"n_estimators": 3}, {"estimator": GaussianNB()}])
def test_renaming_the_classes_changes_no_vote(method, schedule, options):
    stages, (X_test, _) = blobs(schedule)
    stages, X_test = [(X.round(), y) for X, y in stages], X_test.round()  # integers tie in distance too
    names = np.array(["z", "NA", "10", "a long name", "9", "b"])
    model = taught(method(random_state=0, patience=2, **options), stages)
    renamed = taught(method(random_state=0, patience=2, **options), [(X, names[y]) for X, y in stages])
    np.testing.assert_array_equal(names[model.predict(X_test)], renamed.predict(X_test))


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"estimator": SVC(kernel="linear")},
        {"estimator": make_pipeline(StandardScaler(), GaussianNB())},
        {"estimator": KNeighborsClassifier(n_neighbors=1)},
    ],
)
def test_any_base_learns_stages_that_share_no_class(options):
    stages, test = blobs(DISJOINT, spread=0.5)
    assert taught(LearnPPMT(random_state=0, **options), stages).score(*test) > 0.9


def test_members_expose_their_votes_weights_and_classes():
    model = LearnPPMT(n_estimators=2, subset_size=1.0)
    model.partial_fit([[0], [1], [4], [5]], ["b", "b", "a", "a"], classes=["a", "b", "c", "d"])
    assert model.classes_.tolist() == ["a", "b"]
    model.partial_fit([[0], [1], [8], [9]], ["b", "b", "long", "long"])
    assert model.classes_.tolist() == ["a", "b", "long"]
    assert [classes.tolist() for classes in model.estimator_classes_] == [["a", "b"]] * 2 + [["b", "long"]] * 2
    assert [member.predict([[6]])[0] for member in model.estimators_] == ["a", "a", "long", "long"]
    np.testing.assert_allclose(model.estimator_weights_, [np.log(9999)] * 4)


def test_gamma_is_fixed_by_the_first_stage_with_two_classes():
    stages, _ = blobs(MIXED)
    model = LearnPPMT(n_estimators=1).partial_fit(*stages[0])
    assert model.gamma_ is None
    assert taught(model, stages[1:]).gamma_ == 1 / (6 * stages[1][0].var())
    assert {member.gamma for member in model.estimators_} == {None, model.gamma_}
    assert model.fit(*stages[3]).gamma_ == 1 / (6 * stages[3][0].var())


def test_votes_do_not_depend_on_the_unit_or_the_origin():
    stages, (X_test, _) = blobs(DISJOINT)
    expected = taught(LearnPPMT(random_state=0), stages).predict(X_test)
    moved = taught(LearnPPMT(random_state=0), [(X / 1024 + 1e5, y) for X, y in stages])
    np.testing.assert_array_equal(moved.predict(X_test / 1024 + 1e5), expected)


@pytest.mark.parametrize("base", [None, DecisionTreeClassifier(max_features=1)])
def test_pickling_midstream_changes_nothing(base):
    stages, (X_test, _) = blobs(OVERLAPPING)
    resumed = pickle.loads(pickle.dumps(taught(LearnPPMT(base, random_state=0), stages[:1])))
    expected = taught(LearnPPMT(base, random_state=0), stages).predict(X_test)
    np.testing.assert_array_equal(taught(resumed, stages[1:]).predict(X_test), expected)


def test_overwriting_a_stage_afterwards_changes_nothing():
    stages, (X_test, _) = blobs(MIXED)
    model = taught(LearnPPMT(random_state=0), stages)
    expected = model.predict(X_test)
    for X, y in stages:
        X[:], y[:] = 0, 0
    np.testing.assert_array_equal(model.predict(X_test), expected)


def test_declared_classes_must_cover_the_labels():
    with pytest.raises(ValueError, match=r"not in classes: \[1\]"):
        LearnPP().partial_fit([[0], [1]], [0, 1], classes=[0, 2])


def test_text_labels_after_numbers_are_refused():
    with pytest.raises(ValueError, match="Mix of label input types"):
        LearnPP().fit([[0], [1]], [0, 1]).partial_fit([[2]], ["2"])


@pytest.mark.parametrize(
    ("options", "named"),
    [
        ({"n_estimators": 0}, "n_estimators"),
        ({"n_estimators": "many"}, "n_estimators"),
        ({"C": 0}, "C"),
        ({"gamma": -1.0}, "gamma"),
        ({"subset_size": 1.5}, "subset_size"),
        ({"error_floor": 0.0}, "error_floor"),
        ({"dead_heat": "coin"}, "dead_heat"),
        ({"estimator": "svm"}, "estimator"),
        ({"estimator": SVR()}, "estimator"),
        ({"estimator": SVC(kernel="round")}, "kernel"),
    ],
)
def test_bad_parameters_are_named_before_any_work(options, named):
    with pytest.raises(ValueError, match=f"'{named}'"):
        LearnPPMT(**options)._validate_params()


def test_every_parameter_has_a_constraint():
    assert set(LearnPP._parameter_constraints) == set(LearnPP().get_params())


def test_the_defaults_learn_optdigits_two_classes_at_a_time():
    train, test = (np.loadtxt(shared_path(f"optdigits/optdigits.{part}"), delimiter=",") for part in ("tra", "tes"))
    stages = [train[train[:, -1] // 2 == pair] for pair in range(5)]
    model = taught(LearnPPMT(random_state=0), [(stage[:, :-1], stage[:, -1]) for stage in stages])
    assert model.score(test[:, :-1], test[:, -1]) > 0.88
