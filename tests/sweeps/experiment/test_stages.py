import numpy as np
import pytest
from sklearn.model_selection import GridSearchCV, StratifiedKFold
from sklearn.svm import SVC

import sweeps
from learners import LearnPP, NearestClassMean
from sweeps.common.identity import learner_seed
from sweeps.driver.sweep import Sweep
from sweeps.spec.loading import load_spec
from tests.sweeps.running import LABELS, NO_SCALING, blobs, of_trial, spec_of, store

COUNTS = [[10, 10, 0, 0, 0], [5, 0, 12, 12, 0], [0, 3, 5, 0, 15]]
STAGES = {"counts": COUNTS, "test_counts": [8, 9, 10, 11, 12], "trials": 3}
X, Y = blobs()


def draw(spec, number):
    return Sweep(load_spec(spec)).plan.scenario._draws.rows(number)


def by_class(rows):
    return [int((Y[rows] == label).sum()) for label in LABELS]


def test_draws_follow_the_table_without_overlap():
    spec = spec_of("stages", ["nearest-mean"], stages=STAGES)
    for number in range(3):
        stages, test = draw(spec, number)
        assert [by_class(rows) for rows in stages] == COUNTS
        assert by_class(test) == STAGES["test_counts"]
        rows = np.concatenate([*stages, test])
        assert len(set(rows)) == len(rows)
    assert set(draw(spec, 0)[1]) != set(draw(spec, 1)[1])


def test_no_group_is_both_taught_and_tested(tmp_path):
    groups = np.arange(len(Y)) % 40
    np.savez(tmp_path / "grouped.npz", X=X, y=Y, person=groups)
    data = {"source": str(tmp_path / "grouped.npz"), "group": "person"}
    stages, test = draw(spec_of("stages", ["nearest-mean"], data, stages={"counts": [[4] * 5, [4] * 5]}), 0)
    assert not set(groups[np.concatenate(stages)]) & set(groups[test])


def test_learners_and_references_equal_plain_loops(tmp_path):
    learners = [{"type": "learnpp", "params": {"n_estimators": 3, "gamma": 0.2}}, "nearest-mean"]
    spec = spec_of("stages", learners, stages=STAGES, features=NO_SCALING)
    results, (stages, test) = store(spec, tmp_path), draw(spec, 2)
    ensemble, mean = LearnPP(n_estimators=3, gamma=0.2, random_state=learner_seed(0, 2)), NearestClassMean()
    expected = {"learnpp": [], "nearest-mean": [], "ceiling": [], "floor": []}
    for number, rows in enumerate(stages, start=1):
        so_far = np.concatenate(stages[:number])
        expected["learnpp"].append(ensemble.partial_fit(X[rows], Y[rows]).score(X[test], Y[test]))
        expected["nearest-mean"].append(mean.partial_fit(X[rows], Y[rows]).score(X[test], Y[test]))
        expected["ceiling"].append(SVC(C=10, gamma=0.2).fit(X[so_far], Y[so_far]).score(X[test], Y[test]))
        expected["floor"].append(SVC(C=10, gamma=0.2).fit(X[rows], Y[rows]).score(X[test], Y[test]))
    for config, accuracies in expected.items():
        assert of_trial(results, "stages", config=config, order_id="draw-2")["accuracy"].tolist() == accuracies

    members = of_trial(results, "members", config="learnpp", order_id="draw-2")
    assert members["n_estimators"].tolist() == list(range(1, len(ensemble.estimators_) + 1))
    assert members.groupby("stage")["accuracy"].last().tolist() == expected["learnpp"]
    last = of_trial(results, "class_scores", config="learnpp", order_id="draw-2").query("step == 3")
    right = ensemble.predict(X[test]) == Y[test]
    assert last["accuracy"].tolist() == [right[Y[test] == label].mean() for label in LABELS]


def test_c_and_sigma_are_scored_as_a_grid_search_would_and_a_small_lead_changes_nothing(tmp_path):
    tune = {"C": [0.01, 10], "sigma": [0.1, 2]}
    learner = {"type": "learnpp-mt", "params": {"n_estimators": 2}, "tune": tune}
    spec = spec_of("stages", [learner], stages=STAGES | {"trials": 1, "references": False}, features=NO_SCALING)
    table, first = store(spec, tmp_path).tuning, draw(spec, 0)[0][0]
    search = GridSearchCV(SVC(), {"C": tune["C"], "gamma": [50, 0.125]}, cv=StratifiedKFold(5)).fit(X[first], Y[first])
    grid, own = table[:-1].sort_values(["C", "sigma"]), table.iloc[-1]
    np.testing.assert_allclose(grid["accuracy"], search.cv_results_["mean_test_score"])
    np.testing.assert_allclose(grid["gamma"], 1 / (2 * grid["sigma"] ** 2))
    assert (table["chosen"].sum(), own["chosen"], own["accuracy"] < search.best_score_) == (1, True, True)


@pytest.mark.parametrize(("own_gamma", "keeps_own"), [("scale", True), (1e4, False)])
def test_tuning_keeps_the_learners_own_values_unless_others_are_clearly_better(tmp_path, own_gamma, keeps_own):
    random, y = np.random.default_rng(0), np.repeat([0, 1, 2, 3], 60)
    centres = np.array([[-9, 0], [9, 0], [0, 1.5], [0, -1.5]])  # the first stage is easy, and the second is not
    data = {"source": (centres[y] + random.normal(size=(240, 2)), y)}
    stages = {"counts": [[25, 25, 0, 0], [0, 0, 25, 25]], "trials": 2, "references": False}
    plain = {"type": "sklearn.svm.SVC", "params": {"gamma": own_gamma}, "name": "plain"}
    tuned = plain | {"name": "tuned", "tune": {"C": [0.1, 1, 10], "gamma": [1e-4, 1e-2, 1]}}
    results = sweeps.run(
        spec_of("stages", [plain, tuned], data, stages=stages), tmp_path, executor="serial", tracking=False
    )
    errors = results.trials.groupby("config")["final_error"].mean()
    chosen = results.tuning.query("chosen")
    if keeps_own:
        assert (errors["tuned"], chosen["gamma"].isna().all()) == (errors["plain"], True)
        assert any("kept its own C = 1, gamma = scale in 2 of 2" in finding for finding in results.findings)
    else:
        assert errors["tuned"] < errors["plain"] - 0.1
        assert set(zip(chosen["C"], chosen["gamma"], strict=True)) == {(1, 1e-2)}


def test_one_file_for_each_stage(tmp_path):
    for name, rows in (("day1", np.isin(Y, LABELS[:2])), ("day2", slice(None)), ("test", slice(60))):
        np.savez(tmp_path / f"{name}.npz", X=X[rows], y=Y[rows])
    data = {"source": str(tmp_path / "day*.npz"), "test": str(tmp_path / "test.npz")}
    results = store(spec_of("stages", ["nearest-mean"], data, stages={"by_file": True, "trials": 1}), tmp_path / "out")
    [trial] = results.trials.query("config == 'nearest-mean'").itertuples()
    assert (trial.n_samples, list(trial.task_sizes)) == (52 + 152, [2, 3])
    first = of_trial(results, "class_scores", config="nearest-mean").query("step == 1")
    assert (first["accuracy"] > 0).tolist() == [True, True, False, False, False]
