import itertools

import numpy as np
import pytest

from bounds.lattice import MAX_CLASSES, Lattice, check_lattice, lattice_block
from bounds.small import set_error, small_subset_errors
from bounds.table import neighbour_block
from tests.bounds import naive


@pytest.mark.parametrize("seed", range(40))
def test_every_subset_equals_brute_force(seed):
    X, y, n_classes = naive.awkward_problem(seed)
    metric = "cosine" if seed % 5 == 0 else "euclidean"
    groups = np.random.default_rng(seed).integers(0, 3, len(y)) if seed % 3 == 0 else None
    neighbours = naive.neighbour_lists(X, metric, groups)
    table = neighbour_block(X, y, n_classes, 9, 0, len(y), metric=metric, groups=groups)
    for k in (1, 2, 3, 4, 5, 9):
        expected = naive.all_errors(neighbours, y, n_classes, k)
        np.testing.assert_array_equal(Lattice(lattice_block(table, k, 0, 1), table.class_sizes).errors(), expected)
        assert [set_error(table, k, naive.members(mask)) for mask in range(2**n_classes)] == expected.tolist()
        subsets, errors = small_subset_errors(table, k, 2)
        assert subsets.tolist() == [list(pair) for pair in itertools.combinations(range(n_classes), 2)]
        np.testing.assert_array_equal(errors, expected[(1 << subsets).sum(axis=1)])


@pytest.mark.parametrize("k", [1, 3, 6])
@pytest.mark.parametrize("n_blocks", [2, 16, 128])
def test_blocks_concatenate_to_the_whole(k, n_blocks):
    X, y, n_classes = naive.awkward_problem(4, 7)
    table = neighbour_block(X, y, n_classes, k, 0, len(y))
    blocks = [lattice_block(table, k, block, n_blocks) for block in range(n_blocks)]
    np.testing.assert_array_equal(np.concatenate(blocks), lattice_block(table, k, 0, 1), strict=True)


def test_a_class_without_rows_changes_no_error():
    X, y, n_classes = naive.awkward_problem(2, 4)
    table = neighbour_block(X, y, n_classes + 1, 3, 0, len(y))
    errors = Lattice(lattice_block(table, 3, 0, 1), table.class_sizes).errors()
    np.testing.assert_array_equal(errors, naive.all_errors(naive.neighbour_lists(X), y, n_classes + 1, 3))


def test_a_lattice_of_several_transforms_with_counts_past_one_byte():
    rng = np.random.default_rng(0)
    X, y = rng.integers(0, 9, (345, 2)).astype(float), np.arange(345) % 23
    table = neighbour_block(X, y, 23, 3, 0, len(y))
    wrong = lattice_block(table, 3, 0, 1)
    assert wrong.dtype == np.uint16
    assert wrong[-1] > 255
    masks, neighbours = [*rng.integers(0, 2**23, 12), 2**23 - 1], naive.neighbour_lists(X)
    expected = [naive.knn_error(neighbours, y, 3, naive.members(mask)) for mask in masks]
    assert Lattice(wrong, table.class_sizes).errors(masks).tolist() == expected


@pytest.fixture(scope="module")
def lattice():
    X, y = naive.blobs(16, 6)
    table = neighbour_block(X, y, 16, 1, 0, len(y))
    return Lattice(lattice_block(table, 1, 0, 1), table.class_sizes)


def test_whole_arrays_equal_chosen_masks_and_the_formula(lattice):
    masks = np.arange(0, 2**16, 37)
    np.testing.assert_array_equal(lattice.errors()[masks], lattice.errors(masks))
    np.testing.assert_array_equal(lattice.lower()[masks], lattice.lower(masks))
    expected = [naive.lower_bound(lattice.errors([mask])[0], len(naive.members(mask))) for mask in masks]
    np.testing.assert_allclose(lattice.lower(masks), expected, atol=1e-12)


@pytest.mark.parametrize("count", [1, 7, 200])
def test_extremes_equal_sorting_each_size(lattice, count):
    lower, expected = lattice.lower(), set()
    for size in range(2, 17):
        masks = np.flatnonzero(np.bitwise_count(np.arange(2**16)) == size)
        for sign in (1, -1):
            expected.update(masks[np.argsort(sign * lower[masks], kind="stable")[:count]].tolist())
    assert lattice.extremes(count).tolist() == sorted(expected)


def test_limits_are_refused_with_the_need_and_the_way_out():
    check_lattice(MAX_CLASSES)
    with pytest.raises(ValueError, match=r"19,791 GB.*limit is 26.*searched order"):
        check_lattice(40)
    with pytest.raises(ValueError, match="limit is 26"):
        check_lattice(5000)
    X, y = naive.blobs(100, 2)
    with pytest.raises(ValueError, match=r"75,287,520 subsets.*up to 4"):
        small_subset_errors(neighbour_block(X, y, 100, 1, 0, len(y)), 1, 5)


@pytest.mark.parametrize(("block", "n_blocks", "message"), [(0, 3, "power of two"), (2, 2, "block"), (0, 16, "1 to 8")])
def test_bad_blocks_are_refused(block, n_blocks, message):
    X, y = naive.blobs(3, 3)
    with pytest.raises(ValueError, match=message):
        lattice_block(neighbour_block(X, y, 3, 1, 0, 9), 1, block, n_blocks)
