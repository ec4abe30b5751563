import numpy as np
import pytest
from sklearn.neighbors import KNeighborsClassifier

from bounds import bayes_bounds, optimal_curriculum, order_distribution, search_curriculum, subset_errors
from tests.bounds import naive


def test_bounds_follow_the_formula_and_broadcast():
    errors, counts = np.linspace(0, 1, 23)[:, None], np.array([1, 2, 3, 100])
    lower, upper = bayes_bounds(errors, counts)
    np.testing.assert_allclose(lower, np.vectorize(naive.lower_bound)(errors, counts), atol=1e-12)
    np.testing.assert_array_equal(upper, np.broadcast_to(errors, lower.shape))
    assert bayes_bounds(1e-20, 2) == (5e-21, 1e-20)


@pytest.mark.parametrize(("error", "n_classes"), [(-0.1, 2), (18, 2), (np.nan, 2), (0.1, 0), (0.1, 2.5)])
def test_bounds_refuse_nonsense(error, n_classes):
    with pytest.raises(ValueError, match="must be"):
        bayes_bounds(error, n_classes)


@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
def test_text_labels_and_several_k_agree_with_scikit_learn(metric):
    X, codes = naive.blobs(3, 40, spread=0.7)
    y = np.array(["pear", "fig", "lime"])[codes]
    kept = y != "lime"
    for k, found in subset_errors(X.tolist(), y.tolist(), [1, 5], metric=metric).items():
        peer = KNeighborsClassifier(k, metric=metric).fit(X[kept], y[kept])
        assert found.classes.tolist() == ["fig", "lime", "pear"]
        assert found.mask(["pear", "fig"]) == 0b101
        assert found.errors[0b101] == np.mean(peer.predict(None) != y[kept])


def test_groups_uncover_errors_that_repeated_rows_hide():
    X, y = naive.blobs(3, 10, spread=0.5)
    twice = np.tile(X, (2, 1)), np.tile(y, 2)
    assert not subset_errors(*twice).errors.any()
    names = [f"site {i % 30}" for i in range(60)]
    np.testing.assert_array_equal(subset_errors(*twice, groups=names).errors, subset_errors(X, y).errors)


def test_search_takes_the_same_settings_as_the_lattice():
    X, y = naive.blobs(6, 8)
    shared = {"metric": "cosine", "groups": np.arange(48) // 2}
    found = search_curriculum(X, y * 10, 3, initial=iter([4]), increment=2, worst=True, **shared)
    exact = optimal_curriculum(subset_errors(X, y, 3, **shared).lower, increment=2, initial=[4], worst=True)
    assert found.total == pytest.approx(exact.total)


@pytest.mark.parametrize("function", [subset_errors, search_curriculum])
@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"X": [[0], [1], [np.nan], [3]]}, "missing or infinite"),
        ({"X": [0, 1, 2, 3]}, "rows by features"),
        ({"X": [["a"]] * 4}, "numbers"),
        ({"y": [0, 1, 0]}, "4 rows"),
        ({"y": [0, 0, 0, 0]}, "two classes"),
        ({"y": [0, 1, np.nan, 1]}, "missing"),
        ({"y": ["a", None, "b", "b"]}, "missing"),
        ({"k": 0}, "at least 1"),
        ({"k": 1.5}, "whole number"),
        ({"k": 4}, "number of rows"),
        ({"metric": "manhattan"}, "euclidean, cosine"),
        ({"groups": [1, 2]}, "groups"),
        ({"groups": [1, 1, 1, 1]}, "two groups"),
    ],
)
def test_bad_input_is_refused(function, arguments, message):
    with pytest.raises(ValueError, match=message):
        function(**{"X": [[0], [1], [2], [3]], "y": [0, 1, 0, 1], **arguments})


def test_forty_classes_are_refused_before_the_rows_are_read():
    with pytest.raises(ValueError, match="search_curriculum"):
        subset_errors(None, np.arange(40))


def test_results_show_what_they_hold_in_one_line():
    found = subset_errors(*naive.blobs(4, 20, spread=0.7))
    assert repr(found).startswith("<SubsetErrors of all 16 subsets of the classes [0, 1, 2, 3]")
    assert repr(order_distribution(found.errors, 2, 1)).startswith("<OrderDistribution of 24 orders: best=")
