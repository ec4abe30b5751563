"""A learner starts alike for every order, differently for every repeat, and leaves no trace."""

import random

import numpy as np
import pytest
from sklearn.base import BaseEstimator
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from sweeps.training.building.factory import Factory
from tests.sweeps.running import spec_of, store

SHARED = np.random.default_rng(0)


class Guesser:
    """Ignores its rows, so order cannot matter."""

    def partial_fit(self, X, y):
        pass

    def predict(self, X):
        return np.random.default_rng(self.start).integers(5, size=len(X))


class FromNumpy(Guesser):
    def partial_fit(self, X, y):
        vars(self).setdefault("start", np.random.randint(2**30))  # noqa: NPY002


class FromRandom(Guesser):
    def __init__(self):
        self.start = random.randrange(2**30)


class FromSeed(Guesser):
    def __init__(self, seed=None):
        self.seed, self.start = seed, np.random.default_rng(seed).integers(2**30)


class NeedsSeed(Guesser):
    def __init__(self, seed):
        self.start = seed


class Estimator(Guesser, BaseEstimator):
    def __init__(self, random_state=None):
        self.random_state, self.start = random_state, np.random.default_rng(random_state).integers(2**30)

    def fit(self, X, y):
        self.fitted_ = True
        return self


class Wrapper(Guesser):
    def __init__(self, inner):
        self.start = inner.start


class WithGlobals(Guesser):
    made = 0

    def __init__(self, seed=None):
        WithGlobals.made += 1
        self.start = seed or 0
        self.start += WithGlobals.made + SHARED.integers(2**30)


def spec(learner):
    return spec_of("sample-order", [learner], orders={"count": 2, "repeats": 3}, scoring={"every": "step"})


def balance(results):
    """For each order and repeat, a number that only equal guesses share."""
    scores = results.class_scores.merge(results.trials[["trial_id", "order_id", "repeat"]])
    return scores.groupby(["order_id", "repeat"])["accuracy"].agg(tuple).unstack()


LEARNERS = {
    **{each.__name__: {"type": each} for each in (FromNumpy, FromRandom, FromSeed, NeedsSeed, Estimator, WithGlobals)},
    "an object": FromSeed(),
    "an estimator object": Estimator(),
    "nested by type": {"type": Wrapper, "params": {"inner": {"type": FromSeed}}},
    "nested as an object": {"type": Wrapper, "params": {"inner": Estimator()}},
    "in a pipeline": make_pipeline(StandardScaler(), Estimator()),
}


@pytest.mark.parametrize("name", LEARNERS)
def test_repeats_differ_and_orders_do_not_and_the_sweep_resumes(name, tmp_path):
    first = store(spec(LEARNERS[name]), tmp_path)
    guesses = balance(first)
    assert (guesses.nunique().tolist(), guesses.iloc[0].nunique()) == ([1, 1, 1], 3)
    assert store(spec(LEARNERS[name]), tmp_path).trials.equals(first.trials)


def test_the_callers_generators_and_classes_are_left_as_they_were(tmp_path):
    def state():
        return random.getstate(), repr(np.random.get_state()), SHARED.bit_generator.state, dict(vars(WithGlobals))  # noqa: NPY002

    before = state()
    store(
        spec_of("class-order", [{"type": each} for each in (FromNumpy, FromRandom, WithGlobals)], orders={"count": 1}),
        tmp_path,
    )
    assert state() == before


def test_an_object_with_state_of_its_own_keeps_it_and_says_so(tmp_path, caplog):
    pretrained = FromSeed()
    pretrained.start, pretrained.epochs_trained = 5, 100
    assert balance(store(spec(pretrained), tmp_path)).stack().nunique() == 1
    assert "every repeat starts from its present weights" in caplog.text


@pytest.mark.parametrize(("learner", "is_warned"), [("nearest-mean", True), ({"type": FromRandom}, False)])
def test_repeats_are_called_equal_only_where_they_are(learner, is_warned, tmp_path, caplog):
    store(spec(learner), tmp_path)
    assert ("its repeats will be equal" in caplog.text) == is_warned


def test_seeds_reach_the_parts_of_river_models():
    pytest.importorskip("river")
    from river import ensemble, linear_model, multiclass, preprocessing

    bagging = ensemble.BaggingClassifier(linear_model.LogisticRegression())
    voting = ensemble.VotingClassifier([bagging, ensemble.BaggingClassifier(linear_model.LogisticRegression(), seed=1)])
    pipeline = preprocessing.StandardScaler() | multiclass.OneVsRestClassifier(bagging)
    built = Factory(pipeline, {"OneVsRestClassifier__classifier__n_models": 3}).build(7)["OneVsRestClassifier"]
    assert (built.classifier.seed, built.classifier.n_models) == (7, 3)
    assert [model.seed for model in Factory(voting, {}).build(7).models] == [7, 1]
    with pytest.raises(ValueError, match="no parameter 'Scaler__with_std'"):
        Factory(pipeline, {"Scaler__with_std": False}).build(7)


class TwoNames:
    """Like CatBoost, it refuses a seed under both of its names."""

    def __init__(self, random_seed=None, random_state=None):
        self.given = [seed for seed in (random_seed, random_state) if seed is not None]


def test_a_seed_under_catboosts_name_is_kept_and_gets_no_second():
    assert (Factory(TwoNames, {"random_seed": 1}).build(7).given, Factory(TwoNames, {}).build(7).given) == ([1], [7])
