"""A column that numbers the rows is left out, and a measurement is not."""

import numpy as np
import pandas as pd
import pytest

from tests.sweeps.running import spec_of, store

N = 60
RANDOM = np.random.default_rng(3)
NOISE = pd.DataFrame({"x": RANDOM.normal(size=N).round(3), "kind": np.repeat(["a", "b", "c"], N // 3)})


def with_first(name, values):
    return NOISE.assign(**{name: values})[[name, "x", "kind"]]


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("Id", np.arange(1, N + 1)),
        ("specimen", np.arange(1001, 1001 + N)),
        ("specimen", np.arange(N)[::-1] * 10),
        ("specimen", RANDOM.permutation(N)),
        ("specimen", np.delete(np.arange(N + 4), [3, 9, 20, 41])),
        ("patient_id", RANDOM.choice(10**6, N, replace=False)),
    ],
)
def test_an_id_is_left_out_unless_it_is_named(load_text, name, values):
    text = with_first(name, values).to_csv(index=False)
    dataset = load_text(text)
    assert (dataset.numbers.ravel().tolist(), dataset.warnings) == (NOISE["x"].tolist(), [])
    assert f"Left out column {name!r}, which numbers the rows. To keep it, name it in data.columns." in dataset.notes
    assert load_text(text, columns=[name, "x"]).numbers[:, 0].tolist() == values.tolist()


@pytest.mark.parametrize(
    "values",
    [
        RANDOM.choice(10**5, N, replace=False),
        np.sort(RANDOM.choice(10**5, N, replace=False)),
        np.arange(N) + 0.5,
    ],
)
def test_a_measurement_whose_values_all_differ_stays(load_text, values):
    assert load_text(with_first("area", values).to_csv(index=False)).numbers[:, 0].tolist() == values.tolist()


def test_rows_sorted_by_class_are_not_told_apart_by_their_numbers(tmp_path):
    def error(name, frame):
        spec = spec_of("sample-order", ["streaming-lda"], {"source": frame}, orders={"count": 1})
        return store(spec, tmp_path / name).trials["final_error"][0]

    assert error("numbered", with_first("Id", np.arange(N))) == error("plain", NOISE) > 0.4


def test_a_column_that_restates_the_label_is_left_out(load_text):
    frame = NOISE.assign(label_name=NOISE["kind"].str.upper())[["x", "label_name", "kind"]]
    assert load_text(frame.to_csv(index=False)).n_features == 1
