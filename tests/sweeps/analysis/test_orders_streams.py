"""The streamed statistics equal plain loops over whole curves."""

import statistics

import numpy as np
import pytest

from sweeps.analysis.lines import Line
from sweeps.analysis.study.study import Study
from tests.sweeps.analysis.made_up_orders import class_trial, sample_trial, store

EQUAL = dict.fromkeys("abcd", 6)
UNEQUAL = {"a": 3, "b": 7, "c": 11, "d": 6}


def random_trials(sizes, *, every=1, repeats=1, n_orders=9, cut=False, configs=("x", "y")):
    generator = np.random.default_rng(0)
    trials = []
    for number in range(n_orders):
        order = generator.permutation(list(sizes)).tolist()
        for config in configs:
            for repeat in range(repeats):
                taught = (
                    {label: int(generator.integers(2, size + 1)) for label, size in sizes.items()} if cut else sizes
                )
                trials.append(
                    class_trial(
                        config, f"random-{number}", order, taught, [2, 1, 1], generator, every=every, repeat=repeat
                    )
                )
    return trials


def plain_moments(trials, value):
    seeds = {trial["repeat"] for trial in trials}
    spreads = [statistics.stdev(value(trial) for trial in trials if trial["repeat"] == seed) for seed in seeds]
    return statistics.mean(map(value, trials)), statistics.mean(spreads)


@pytest.mark.parametrize("batches", [1, 7])
@pytest.mark.parametrize(
    ("sizes", "every", "repeats", "cut"),
    [
        (EQUAL, 1, 1, False),
        (EQUAL, 5, 2, False),
        (UNEQUAL, 1, 3, False),
        (UNEQUAL, 4, 1, False),
        (UNEQUAL, 1, 2, True),
        (UNEQUAL, 2, 1, True),
    ],
)
def test_curves_are_exact_wherever_all_running_trials_were_scored(tmp_path, sizes, every, repeats, cut, batches):
    trials = random_trials(sizes, every=every, repeats=repeats, cut=cut)
    study = Study(store(tmp_path, trials, classes=sizes, every=every, batches=batches, shuffle=batches))
    for cohort in study.cohorts:
        own = [trial for trial in trials if trial["config"] == cohort.config]
        longest = max(trial["n_samples"] for trial in own)
        shared = [
            n
            for n in range(1, longest + 1)
            if all(n in trial.curve() or n > trial["n_samples"] for trial in own) and (not cut or n % every == 0)
        ]
        curves = study.curves[cohort]
        points = curves.mean.x.tolist()
        assert set(shared) <= set(points) if cut else points == shared
        assert points[-1] == longest
        means, spreads = zip(
            *(plain_moments(own, lambda trial, n=n: trial.curve()[min(n, trial["n_samples"])]) for n in points),
            strict=True,
        )
        np.testing.assert_allclose(curves.mean.y, means, atol=1e-14)
        np.testing.assert_allclose(curves.spread.y, spreads, atol=1e-14)
        assert curves.sensitivity.value == pytest.approx(statistics.mean(spreads), abs=1e-14)


def test_scores_at_step_ends_alone_are_lined_up_by_step(tmp_path):
    trials = random_trials(UNEQUAL, every="step", configs=["x"])
    study = Study(store(tmp_path, trials, classes=UNEQUAL, every=1))
    (curves,) = study.curves.values()
    assert curves.by_step
    for step in range(3):
        mean, spread = plain_moments(trials, lambda trial, step=step: trial.tables["curves"][step]["error_seen"])
        samples = statistics.mean(trial.tables["curves"][step]["n_samples"] for trial in trials)
        assert (curves.mean.x[step], curves.mean.y[step], curves.spread.y[step]) == pytest.approx(
            (samples, mean, spread)
        )


def test_class_scores_equal_plain_loops(tmp_path):
    trials = random_trials(UNEQUAL, repeats=2, configs=["x"])
    study = Study(store(tmp_path, trials, classes="cadb"))
    [scores], [by_task] = study.class_scores.values(), study.task_scores.values()

    def accuracy(trial, step, labels):
        rows = [row for row in trial.tables["class_scores"] if row["step"] == step and row["label"] in labels]
        return sum(row["accuracy"] * row["n_test"] for row in rows) / sum(row["n_test"] for row in rows)

    for step in range(3):
        for task, positions in enumerate([slice(0, 2), slice(2, 3), slice(3, 4)]):
            mean = statistics.mean(accuracy(trial, step + 1, trial["class_order"][positions]) for trial in trials)
            assert by_task.matrix[step, task] == pytest.approx(mean)
        so_far = [accuracy(trial, step + 1, trial["class_order"][: step + 2]) for trial in trials]
        assert np.array(by_task.taught)[:, step] == pytest.approx([statistics.mean(so_far), statistics.stdev(so_far)])
    for index, label in enumerate("cadb"):
        by_seed = [[accuracy(trial, 3, label) for trial in trials if trial["repeat"] == seed] for seed in (0, 1)]
        assert scores.final[index] == pytest.approx(np.mean(by_seed))
        assert (scores.lowest[index], scores.highest[index]) == pytest.approx((np.min(by_seed), np.max(by_seed)))
        assert scores.disparity[index] == pytest.approx(statistics.mean(max(seed) - min(seed) for seed in by_seed))


def test_all_orders_count_though_few_are_kept(tmp_path):
    errors = np.random.default_rng(1).random((260, 4))
    trials = [sample_trial("x", f"random-{number}", row.tolist()) for number, row in enumerate(errors)]
    (curves,) = Study(store(tmp_path, trials, kind="sample-order")).curves.values()
    np.testing.assert_allclose(curves.spread.y, errors.std(axis=0, ddof=1))
    np.testing.assert_array_equal([line.y for line in curves.grey], errors[:100])
    assert curves.sensitivity.low < curves.sensitivity.value < curves.sensitivity.high


@pytest.mark.parametrize("n", [300, 301, 448, 1900, 50_001])
def test_thinning_keeps_ends_and_spikes(n):
    errors = np.random.default_rng(n).uniform(0.1, 0.2, n)
    errors[n // 3] = 0.9
    x, y = Line(np.arange(n), errors).thinned()
    assert len(x) <= 300
    assert {0, n // 3, n - 1} <= set(x)
    np.testing.assert_array_equal(y, errors[x])
