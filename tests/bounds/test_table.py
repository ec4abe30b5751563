import numpy as np
import pytest

from bounds.table import MISSING, NeighbourTable, margins, neighbour_block
from tests.bounds import naive


def naive_ranks(neighbours, y, n_classes, k):
    ranks = np.full((len(y), n_classes, k), MISSING)
    for row, others in enumerate(neighbours):
        listed = [0] * n_classes
        for label in y[others]:
            if listed[label] < k:
                ranks[row, label, listed[label]] = sum(listed)
                listed[label] += 1
    return ranks


@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
@pytest.mark.parametrize("seed", range(20))
def test_ranks_equal_exact_arithmetic(seed, metric):
    X, y, n_classes = naive.awkward_problem(seed)
    groups = np.random.default_rng(seed).integers(0, 4, len(y)) if seed % 3 == 0 else None
    k = 1 + seed % 4
    table = neighbour_block(X, y, n_classes, k, 0, len(y), metric=metric, groups=groups)
    np.testing.assert_array_equal(table.ranks, naive_ranks(naive.neighbour_lists(X, metric, groups), y, n_classes, k))


@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
def test_ranks_of_real_valued_rows(metric):
    X, y = naive.blobs(4, 9)
    table = neighbour_block(X, y, 4, 3, 0, len(y), metric=metric)
    np.testing.assert_array_equal(table.ranks, naive_ranks(naive.neighbour_lists(X, metric), y, 4, 3))


@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
@pytest.mark.parametrize("size", [1, 7, 1000])
def test_blocks_of_read_only_input_concatenate_to_the_whole(size, metric):
    X, y = naive.blobs(5, 12)
    X = X.round(1)
    X.flags.writeable = y.flags.writeable = False
    whole = neighbour_block(X, y, 5, 3, 0, len(y), metric=metric)
    blocks = [vars(neighbour_block(X, y, 5, 3, at, at + size, metric=metric)) for at in range(0, len(y) + 1, size)]
    rebuilt = NeighbourTable(**{name: np.concatenate([block[name] for block in blocks]) for name in blocks[0]})
    for name, values in vars(whole).items():
        np.testing.assert_array_equal(getattr(rebuilt, name), values, strict=True)


@pytest.mark.parametrize(
    "move", [lambda X: X + 1e15, lambda X: X * 2.0**900, lambda X: X * 2.0**-900, lambda X: np.asfortranarray(X, "f4")]
)
def test_offset_scale_and_layout_change_nothing(move):
    X, y, n_classes = naive.awkward_problem(5, 6)
    expected, found = (neighbour_block(data, y, n_classes, 3, 0, len(y)) for data in (X, move(X)))
    np.testing.assert_array_equal(found.ranks, expected.ranks)
    np.testing.assert_array_equal(found.margins, expected.margins)


def test_ties_survive_clusters_that_centring_cannot_bring_to_the_origin():
    X, y, n_classes = naive.awkward_problem(5, 6)
    X[::2] += 1e9
    table = neighbour_block(X, y, n_classes, 1, 0, len(y))
    neighbours = naive.neighbour_lists(X)
    assert table.ranks[:, :, 0].argmin(axis=1).tolist() == [y[others[0]] for others in neighbours]


@pytest.mark.parametrize("seed", range(8))
def test_margins_compare_own_and_other_neighbours(seed):
    X, y, n_classes = naive.awkward_problem(seed)
    table = neighbour_block(X, y, n_classes, 3, 0, len(y))
    for k in (1, 3):
        expected = []
        for row, others in enumerate(naive.neighbour_lists(X)):
            own = [np.linalg.norm(X[row] - X[j]) for j in others if y[j] == y[row]][:k]
            other = [np.linalg.norm(X[row] - X[j]) for j in others if y[j] != y[row]][:k]
            expected.append((np.mean(other) - np.mean(own)) / (np.mean(other) + np.mean(own) or 1) if own else -1)
        np.testing.assert_allclose(margins(table, k), expected, atol=1e-12)


def test_margins_are_finite_without_other_classes_or_any_neighbour():
    X, y = np.arange(4.0)[:, None], np.zeros(4, dtype=np.int64)
    assert margins(neighbour_block(X, y, 2, 2, 0, 4), 2).tolist() == [1.0] * 4
    assert margins(neighbour_block(X, y, 2, 2, 0, 4, groups=y), 2).tolist() == [-1.0] * 4


def test_a_table_refuses_a_k_deeper_than_itself():
    X, y = naive.blobs(2, 5)
    with pytest.raises(ValueError, match="from 1 to 2, not 3"):
        margins(neighbour_block(X, y, 2, 2, 0, 10), 3)
