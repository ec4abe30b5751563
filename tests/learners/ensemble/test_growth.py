import numpy as np

from learners.ensemble import LearnPP, LearnPPMT
from learners.ensemble.growth import held_out
from tests.learners.ensemble.problems import blobs, taught


def sizes(model):
    return [len(members) for members in model.stages_]


def test_an_easy_stage_keeps_one_member():
    assert sizes(taught(LearnPP(n_estimators="auto", random_state=0), blobs([[0, 1]], spread=0.1)[0])) == [1]


def test_the_plain_vote_grows_past_the_plateau_of_being_outvoted_and_the_dynamic_vote_need_not():
    stages, (X_test, _) = blobs([[0, 1], [0, 1, 2]], spread=0.1)
    for method, expected in [(LearnPP, 9), (LearnPPMT, 1)]:
        model = method(n_estimators=9, patience=2, random_state=0).partial_fit(*stages[0])
        model.set_params(n_estimators="auto").partial_fit(*stages[1])
        assert sizes(model) == [9, expected]
        assert 2 in model.predict(X_test)


def test_growth_does_not_sacrifice_classes_that_the_stage_lacks():
    stages, (X_test, y_test) = blobs([[0, 1, 2, 3], [4, 5]], spread=0.1)
    model = LearnPP(n_estimators=3, dead_heat="lowest-label", random_state=0).partial_fit(*stages[0])
    model.set_params(n_estimators="auto").partial_fit(*stages[1])
    assert model.score(X_test[y_test < 4], y_test[y_test < 4]) == 1


def test_the_cap_holds():
    stages, _ = blobs([[0, 1], [0, 1, 2]], spread=0.1)
    model = LearnPP(n_estimators=9, max_estimators=4, random_state=0).partial_fit(*stages[0])
    assert sizes(model.set_params(n_estimators="auto").partial_fit(*stages[1])) == [9, 1]


def test_every_class_keeps_a_row_to_train_on():
    codes = np.repeat([0, 1, 2], [1, 2, 20])
    assert np.bincount(codes[~held_out(codes, 0.9, np.random.RandomState(0))]).tolist() == [1, 1, 2]
