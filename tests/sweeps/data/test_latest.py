"""A stream is tested on its future."""

import numpy as np
import pandas as pd
import pytest

import sweeps
from sweeps.data import load_dataset, split_rows
from sweeps.errors import InputError
from sweeps.spec.data import DataSpec
from tests.sweeps.running import spec_of, store

N = 100
DAY = np.random.default_rng(0).permutation(N)
# The classes change places on day 60.
FRAME = pd.DataFrame({"day": DAY, "x": np.where(DAY < 60, 1, -1) * (DAY % 2 - 0.5) + DAY / 999, "label": DAY % 2})


def days(frame=FRAME, **keys):
    spec = DataSpec(source=frame, label="label", **({"time": "day"} | keys))
    dataset = load_dataset(spec)
    split = dataset.in_source(split_rows(dataset, spec, seed=0))
    return [sorted(frame["day"].iloc[rows]) for rows in split]


def test_the_latest_rows_are_the_test_rows():
    assert days() == [list(range(60)), list(range(60, N))]
    assert days(test=0.1)[1] == list(range(90, N))
    train, test = days(split="random")
    assert (len(test), min(test) < 10, max(train) > 90) == (40, True, True)


def test_a_learner_does_not_score_on_its_own_past(tmp_path):
    spec = spec_of("sample-order", ["nearest-mean"], {"source": FRAME, "time": "day"}, orders={"count": 2})
    assert store(spec, tmp_path).trials["final_error"].tolist() == [1, 1]


def test_without_a_time_the_last_rows_of_the_file_are_the_latest():
    assert days(time=None, split="latest")[1] == sorted(DAY[60:])


def test_rows_per_class_lie_on_their_sides_of_one_cut():
    assert days(test_per_class=5) == [list(range(90)), list(range(90, N))]
    assert days(train_per_class=5) == [list(range(10)), list(range(10, N))]
    train, test = days(train_per_class=5, test_per_class=5)
    assert (len(train), test) == (10, list(range(90, N)))


def test_domains_are_sampled_whole_unless_each_is_cut():
    sites = FRAME.assign(site=np.where(DAY < 50, "old", "new"))
    assert min(days(sites, domain="site")[1]) < 10
    assert days(sites, domain="site", split="latest")[1] == [*range(30, 50), *range(80, N)]


def test_no_group_crosses_the_cut():
    assert days(FRAME.assign(week=DAY // 7), group="week") == [list(range(60)), list(range(63, N))]
    with pytest.raises(InputError, match="Every group among the latest rows"):
        days(FRAME.assign(weekday=DAY % 7), group="weekday")
    assert days(FRAME.assign(weekday=DAY % 7), group="weekday", split="random")[1]


def test_a_class_may_come_late_or_die_out(tmp_path):
    frame = FRAME.assign(label=np.select([DAY < 6, DAY > 93], [2, 3], DAY % 2))
    orders = {"count": 3, "fixed": ["as-given"], "sample_curricula": ["typical-first", "hard-first-per-class"]}
    spec = spec_of("sample-order", ["nearest-mean", "streaming-lda"], {"source": frame, "time": "day"}, orders=orders)
    results = sweeps.run(spec, tmp_path, executor="serial", tracking=False)
    assert set(results.trials["status"]) == {"ok"}
    assert results.trials[["final_error", "mean_error", "balanced_accuracy"]].notna().all(axis=None)
    assert "nan" not in str(results.summary)


def test_a_cut_that_leaves_one_class_and_a_split_of_nothing_are_refused():
    with pytest.raises(InputError, match="all test rows are of the class '1'"):
        days(FRAME.assign(label=(DAY > 30) * 1))
    with pytest.raises(InputError, match=r"Remove data.split"):
        days(test=FRAME, split="latest")
