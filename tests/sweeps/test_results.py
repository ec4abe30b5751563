"""`Results`, as a script or a notebook uses it."""

import numpy as np
import pandas as pd
import pytest

import sweeps
from tests.sweeps.running import assert_same_rows, blobs, spec_of, store

CELLS = [
    """
import sweeps
from sklearn.datasets import load_wine
from sklearn.model_selection import train_test_split

train, test = train_test_split(load_wine(as_frame=True).frame, random_state=0)
spec = {"kind": "class-order", "data": {"source": train, "test": test}, "orders": {"count": 2}}
spec |= {"name": "wine", "learners": ["nearest-mean", "online-logistic"]}
first = sweeps.run(spec, "out", executor="serial", tracking=False)
first
""",
    "first.summary",
    "first.figure('scores')",
    "isinstance(first, sweeps.Results), len(first.split.test)",
]


def spec(**orders):
    return spec_of("class-order", ["online-logistic"], orders=orders)


def test_a_notebook_shows_the_answers_the_table_and_a_figure(tmp_path):
    nbclient = pytest.importorskip("nbclient", reason="needs nbclient and ipykernel")
    from nbformat.v4 import new_code_cell, new_notebook

    notebook = new_notebook(cells=[new_code_cell(code) for code in CELLS])
    nbclient.execute(notebook, cwd=tmp_path, timeout=300)
    results, summary, figure, facts = (cell.outputs[-1].data for cell in notebook.cells)
    assert results["text/html"].count("<dt>") == 3
    assert "±" in results["text/html"]
    assert "final_accuracy_std" in summary["text/html"]
    assert len(figure["image/png"]) > 1000
    assert facts["text/plain"] == "(True, 45)"


@pytest.mark.parametrize("later", [{"count": 6}, {"count": 2}, {"count": 4, "increment": 3}])
def test_results_keep_their_rows_when_the_folder_moves_on(tmp_path, later):
    first = store(spec(count=4), tmp_path / "out")
    store(spec(**later), tmp_path / "out")
    assert_same_rows(first, store(spec(count=4), tmp_path / "twin"))


def test_results_keep_their_rows_when_their_files_are_compacted(tmp_path):
    first = store(spec(count=1), tmp_path / "out")
    [file] = (tmp_path / "out/curves").iterdir()
    for count in range(2, 40):
        store(spec(count=count, reruns=0), tmp_path / "out")
        if not file.exists():
            break
    assert not file.exists()
    assert_same_rows(first, store(spec(count=1), tmp_path / "twin"))


def test_the_summary_equals_pandas(tmp_path):
    results = store(spec(count=5), tmp_path)
    for measure in ("avg_incremental_accuracy", "forgetting"):
        row = results.summary.loc["online-logistic", [measure, f"{measure}_std"]]
        assert list(row) == pytest.approx(list(results.trials[measure].agg(["mean", "std"])))


def test_the_split_numbers_the_rows_of_the_source(tmp_path):
    _, y = blobs()
    results = store(
        spec_of("sample-order", ["streaming-lda"], {"classes": ["bee", "eel"]}, orders={"count": 1}), tmp_path
    )
    train, test = results.split
    assert sorted([*train, *test]) == list(np.flatnonzero(np.isin(y, ["bee", "eel"])))
    assert dict(zip(results.class_scores["label"], results.class_scores["n_test"], strict=True)) == dict(
        pd.Series(y[test]).value_counts()
    )


def test_test_rows_in_memory_equal_those_in_a_file(tmp_path):
    X, y = blobs()
    frame = pd.DataFrame(X, columns=list("pqrs")).assign(animal=y)
    frame[:100].to_parquet(tmp_path / "train.parquet")
    frame[100:].to_parquet(tmp_path / "test.parquet")
    sources = [
        {"source": str(tmp_path / "train.parquet"), "test": str(tmp_path / "test.parquet")},
        {"source": frame[:100], "test": frame[100:]},
        {"source": (X[:100], y[:100]), "test": (X[100:], y[100:])},
    ]
    errors = [
        store(spec_of("sample-order", ["nearest-mean"], data, orders={"count": 1}), tmp_path / str(n)).curves[
            "error_all"
        ]
        for n, data in enumerate(sources)
    ]
    assert list(errors[0]) == list(errors[1]) == list(errors[2])


def test_an_unknown_figure_lists_the_known_ones(tmp_path):
    with pytest.raises(sweeps.InputError, match="It has: scores, "):
        store(spec(count=2), tmp_path).figure("nothing")
