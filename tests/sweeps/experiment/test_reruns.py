"""The extra runs that tell order from chance."""

import pytest

from tests.sweeps.running import assert_same_rows, command, spec_of, store, write_blobs


def spec(**orders):
    return spec_of("class-order", ["online-logistic", "streaming-lda"], orders={"count": 12, **orders})


def test_they_hold_the_order_and_leave_the_tables_as_they_are(tmp_path):
    results, without = store(spec(), tmp_path / "with"), store(spec(reruns=0), tmp_path / "without")
    assert_same_rows(results, without)
    assert without.reruns.empty
    pairs = results.reruns.merge(results.trials, on=["config", "order_id"], suffixes=("", "_first"))
    assert pairs["config"].value_counts().to_dict() == {"online-logistic": 12, "streaming-lda": 10}
    assert list(map(list, pairs["class_order"])) == list(map(list, pairs["class_order_first"]))
    change = (
        (pairs["avg_incremental_accuracy"] - pairs["avg_incremental_accuracy_first"]).abs().groupby(pairs["config"])
    )
    assert change.max()["online-logistic"] > 0.001
    assert change.max()["streaming-lda"] == pytest.approx(0, abs=1e-12)


def test_more_of_them_keep_those_that_are_stored(tmp_path):
    few, more = store(spec(reruns=2), tmp_path).reruns, store(spec(reruns=3), tmp_path).reruns
    assert (len(few), len(more), len(few.merge(more, on=["trial_id", "seconds"]))) == (4, 6, 4)


def test_a_dry_run_counts_them(tmp_path):
    write_blobs(tmp_path / "data.csv")
    (tmp_path / "spec.toml").write_text('kind = "class-order"\ndata.source = "data.csv"\nlearners = ["nearest-mean"]')
    assert "Reruns: 10 runs" in command("run", tmp_path / "spec.toml", "--dry-run", "--out", tmp_path / "out").stdout


def test_a_function_whose_trials_all_fail_gets_no_reruns(tmp_path):
    calls = tmp_path / "calls"

    def broken(tasks, seed):
        with calls.open("a") as file:
            file.write(".")
        raise OSError("no data")

    spec = {"kind": "class-order", "data": {"classes": 4}, "orders": {"count": 3}, "learners": [{"run": broken}]}
    assert store(spec, tmp_path / "out").trials["status"].tolist() == ["failed"] * 3
    assert calls.read_text() == "..."
