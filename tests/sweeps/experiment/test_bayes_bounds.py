import itertools

import numpy as np
import pytest

from sweeps.experiment.bounds import subsets
from sweeps.orders import neighbours as blocks
from tests.sweeps.running import assert_same_rows, blobs, spec_of, store


def test_every_subset_equals_brute_force(problem, tmp_path):
    results = store(problem.spec("bounds", bounds={"k": [1, 3]}), tmp_path)
    assert len(results.subsets) == 2 * (2**5 - 6)
    for row in results.subsets.itertuples():
        assert row.bitmask == sum(1 << problem.classes.index(label) for label in row.classes)
        assert row.knn_error == row.upper == pytest.approx(problem.knn_error(row.classes, row.k))
        assert 0 <= row.lower <= row.upper


@pytest.mark.parametrize(("keys", "sizes"), [({}, [2, 3, 4, 5]), ({"initial_classes": 1, "increment": 3}, [4, 5])])
def test_curricula_are_the_extremes_of_all_permutations(problem, tmp_path, keys, sizes):
    results = store(problem.spec("bounds", bounds=keys), tmp_path)
    totals = problem.total_bounds(sizes)
    for tasks, extreme in ((results.easiest_order(), min), (results.hardest_order(), max)):
        order = tuple(results.classes[index] for task in tasks for index in task)
        assert totals[order] == pytest.approx(extreme(totals.values()))
    proven = results.curricula.query("proven and method != 'greedy'")
    assert proven["total"].tolist() == pytest.approx([min(totals.values()), max(totals.values())])
    assert set(results.curricula.query("method == 'greedy'")["n_initial"]) >= {2, 3, 4, 5}


def test_no_block_size_changes_a_row(tmp_path, monkeypatch):
    X, y = blobs()
    data = {"source": (X.round(), y), "test": 0}  # whole numbers, for tied distances
    whole = store(spec_of("bounds", data=data, bounds={"k": [1, 3]}), tmp_path / "whole")
    monkeypatch.setattr(blocks, "_CLASSES_PER_LATTICE_BLOCK", 2)
    cut = store(spec_of("bounds", data=data, bounds={"k": [1, 3], "block_rows": 7}), tmp_path / "cut")
    assert_same_rows(cut, whole)


def test_rows_are_the_training_rows_all_rows_or_a_sample(tmp_path):
    def n_rows(name, data, **bounds):
        return store(spec_of("bounds", data=data, bounds=bounds), tmp_path / name).trials["n_samples"][0]

    assert n_rows("all", {"test": 0}) == 152
    assert n_rows("training", {"test": 0.5}) == 76
    assert n_rows("sample", {"test": 0}, max_rows=40) == 40


def test_of_many_classes_the_pairs_and_each_sizes_extremes_are_kept(problem, tmp_path, monkeypatch):
    monkeypatch.setattr(subsets, "ALL_STORED_UP_TO", 4)
    stored = store(problem.spec("bounds", bounds={"keep": 1}), tmp_path).subsets
    assert stored.groupby("n_classes").size().to_dict() == {2: 10, 3: 2, 4: 2, 5: 1}
    triples = [problem.knn_error(classes) for classes in itertools.combinations(problem.classes, 3)]
    assert sorted(stored.query("n_classes == 3")["knn_error"]) == pytest.approx([min(triples), max(triples)])


def test_past_the_lattice_an_order_is_searched_and_not_called_proven(tmp_path):
    data = {"source": blobs(labels=list(range(70)), sizes=[4] * 70), "test": 0}
    results = store(spec_of("bounds", data=data, bounds={"max_size": 2, "increment": 10}), tmp_path)
    assert results.subsets["bitmask"].isna().all()
    assert len(results.subsets) == 70 * 69 // 2 + 1
    totals = results.curricula.query("n_initial == 10 and not proven").groupby("method")["total"].min()
    assert totals["easiest"] <= totals["greedy"] < totals["hardest"]
    assert sorted(np.ravel(results.easiest_order())) == list(range(70))
