"""The error of an order-free learner on any subset of the classes, from per-class statistics instead of a fit each.

Bit i of a mask stands for class i. Each subset is computed on its own, whatever other masks a call holds.

>>> from learners import NearestClassMean
>>> X, y = np.array([[0.0], [2.0], [3.0], [9.0], [20.0], [21.0]]), np.array([0, 0, 1, 1, 2, 2])
>>> subset_test_errors(NearestClassMean(), X, y, X, y, 3, [0b011, 0b101]).tolist()
[0.25, 0.0]
"""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.linalg.blas import dtrsm
from scipy.special import expit

from learners.arrays import Floats, Ints
from learners.model import Blueprint, Model, blueprint_of, check_magnitude
from learners.models.mean import MeanModel
from learners.models.scatter import ScatterModel

GROUP_FOLDS = 5
# The width of the logistic step that stands in for right or wrong, in standard deviations of the margin.
SMOOTHING = 0.45


def is_order_free(estimator: Any) -> bool:
    """Whether the learner is known to depend only on which rows it has seen. A subclass may not, so it is not."""
    return (blueprint := blueprint_of(estimator)) is not None and blueprint.model_type in (ScatterModel, MeanModel)


def subset_test_errors(
    estimator: Any, X_train: Floats, y_train: Ints, X_test: Floats, y_test: Ints, n_classes: int, masks: ArrayLike
) -> Floats:
    """Per mask, the error on the subset's test rows after learning its training rows.

    It is 0 for fewer than two classes, and where the subset has no test rows.
    """
    all_rows = np.ones((len(y_test), 1), bool)
    return subset_errors_of_samples(estimator, X_train, y_train, X_test, y_test, n_classes, masks, all_rows)[:, 0]


def subset_errors_of_samples(
    estimator: Any,
    X_train: Floats,
    y_train: Ints,
    X_test: Floats,
    y_test: Ints,
    n_classes: int,
    masks: ArrayLike,
    samples: np.ndarray,
) -> Floats:
    """`subset_test_errors` with a column for each sample of the test rows. `samples` says which rows each one holds."""
    statistics = _ClassStatistics(estimator, X_train, y_train, n_classes)
    tests = _split_by_class(X_test, y_test, n_classes)
    members = _split_by_class(samples, y_test, n_classes)
    sizes = np.array([each.sum(axis=0) for each in members])
    errors = np.zeros((np.size(masks), samples.shape[1]))
    for index, classes in _subsets(masks, n_classes):
        n_rows = sizes[classes].sum(axis=0)
        n_wrong = n_rows.copy()
        taught = statistics.taught(classes)
        if len(taught):
            rule = statistics.model(taught).rule()
            for place, c in enumerate(taught):
                n_wrong -= (rule.scores(tests[c]).argmax(axis=1) == place) @ members[c]
        errors[index] = n_wrong / np.maximum(n_rows, 1)
    return errors


def subset_cv_errors(
    estimator: Any, X: Floats, y: Ints, n_classes: int, masks: ArrayLike, *, groups: Ints | None = None, seed: int = 0
) -> Floats:
    """Per mask, the learner's smoothed cross-validated error on the subset's rows; 0 for fewer than two classes.

    Rows are left out one at a time, in closed form. With `groups`, whole groups are left out in up to five folds,
    which `seed` draws. A held-out row costs between 0 and 1 by how narrowly it wins or loses: a plain count of the few
    errors among easy classes is too noisy to rank them. So the result ranks subsets, and overstates small error rates.
    """
    validation = (
        _LeaveOneOut(estimator, X, y, n_classes)
        if groups is None
        else _LeaveGroupsOut(estimator, X, y, n_classes, groups, seed)
    )
    sizes = np.bincount(y, minlength=n_classes)
    errors = np.zeros(np.size(masks))
    for index, classes in _subsets(masks, n_classes):
        if sizes[classes].any():
            errors[index] = sum(map(_smoothed_wrong, validation.margins(classes))) / sizes[classes].sum()
    return errors


def subset_seconds(estimator: Any, n_rows: int, n_features: int, n_classes: int, *, grouped: bool = False) -> float:
    """Roughly, one core's time for the cross-validated error of an average subset; its test error takes less."""
    blueprint = _order_free_blueprint(estimator)
    n_fits = GROUP_FOLDS if grouped else 1
    seconds = n_fits * (2e-4 + 8e-5 * n_classes) + 2e-9 * n_rows * (n_features + 10 * n_classes)
    if blueprint.model_type is ScatterModel:
        per_cell = n_fits * (1.5e-11 * n_features + 1e-9 * (4 + n_classes)) + (0 if grouped else 3e-11 * n_rows)
        seconds += per_cell * n_features**2
    return seconds


class _ClassStatistics:
    """Each class's size, mean and scatter, from which the learner's own model of any subset is put together."""

    def __init__(self, estimator: Any, X: Floats, y: Ints, n_classes: int) -> None:
        self._blueprint = _order_free_blueprint(estimator)
        by_class = _split_by_class(X, y, n_classes)
        whole = MeanModel(n_classes, X.shape[1])
        whole.learn(np.asarray(X, dtype=np.float64), np.asarray(y, dtype=np.int64), np.arange(len(y)))
        self._statistics = whole.statistics
        self.deviations = [rows - mean for rows, mean in zip(by_class, whole.statistics.means, strict=True)]
        self._within = np.array([np.square(rows).sum() for rows in self.deviations])
        self._scatters = (
            [rows.T @ rows for rows in self.deviations] if self._blueprint.model_type is ScatterModel else []
        )

    def taught(self, classes: Ints) -> Ints:
        """Those of the classes that have rows, in the order in which they win ties."""
        return np.array([c for c in self._statistics.taught if c in classes], dtype=np.int64)

    def model(self, taught: Ints) -> Model:
        """The state after learning these classes' rows, with `taught[i]` as its class i."""
        counts, means = self._statistics.counts[taught], self._statistics.means[taught]
        model: Model = self._blueprint.build(*means.shape)
        centre = counts @ means / counts.sum()
        within = self._within[taught].sum()
        variance = (within + counts @ np.square(means - centre).sum(axis=1)) / counts.sum()
        model.statistics.counts, model.statistics.means, model.statistics.centre = counts, means, centre
        model.statistics.latest = np.array([variance, within, variance + centre @ centre])
        if isinstance(model, ScatterModel):
            for c in taught:
                model.scatter += self._scatters[c].T  # the same values, in the target's memory order
        return model


class _LeaveOneOut:
    def __init__(self, estimator: Any, X: Floats, y: Ints, n_classes: int) -> None:
        self._statistics = _ClassStatistics(estimator, X, y, n_classes)

    def margins(self, classes: Ints) -> Iterator[Floats]:
        """Per class, by how much each of its rows outscores each other class when that row is left out."""
        taught = self._statistics.taught(classes)
        model = self._statistics.model(taught)
        factor = model.cholesky() if isinstance(model, ScatterModel) else None
        means = _whiten(model.statistics.means - model.statistics.centre, factor)
        for place, c in enumerate(taught):
            rows = _whiten(self._statistics.deviations[c], factor)
            if len(rows) == 1:
                yield np.full((1, 1), -np.inf)
                continue
            # Without the row, its class mean lies `stretch` times as far, and the scatter loses stretch·row·rowᵀ.
            stretch = len(rows) / (len(rows) - 1)
            gaps = means[place] - np.delete(means, place, axis=0)
            lengths, overlaps = np.vecdot(rows, rows)[:, None], rows @ gaps.T
            excess = lengths + 2 * overlaps + np.vecdot(gaps, gaps) - stretch**2 * lengths
            if factor is not None:
                remaining = np.maximum(1 - stretch * lengths, np.finfo(float).eps)
                excess += stretch * ((lengths + overlaps) ** 2 - (stretch * lengths) ** 2) / remaining
            yield excess / 2


class _LeaveGroupsOut:
    def __init__(self, estimator: Any, X: Floats, y: Ints, n_classes: int, groups: Ints, seed: int) -> None:
        folds = group_folds(y, groups, seed)
        self._folds = [
            (_ClassStatistics(estimator, X[~held], y[~held], n_classes), _split_by_class(X[held], y[held], n_classes))
            for held in (folds == fold for fold in np.unique(folds))
        ]

    def margins(self, classes: Ints) -> Iterator[Floats]:
        """As for leave-one-out. A class that a fold does not teach loses its own rows, and threatens no others."""
        pieces: list[list[Floats]] = [[] for _ in classes]
        for statistics, held_out in self._folds:
            taught = statistics.taught(classes)
            rule = statistics.model(taught).solve(np.arange(len(taught))) if len(taught) else None
            for place, c in enumerate(classes):
                margins = np.full((len(held_out[c]), len(classes)), -np.inf)
                if rule is not None and c in taught:
                    margins[:, np.searchsorted(classes, taught)] = rule.scores(held_out[c])
                    margins = margins[:, [place]] - margins
                pieces[place].append(np.delete(margins, place, axis=1))
        return (np.vstack(parts) for parts in pieces)


def group_folds(y: Ints, groups: Ints, seed: int) -> Ints:
    """A fold for each row, the same within a group, with the classes spread as evenly as the groups allow."""
    if np.shape(groups) != np.shape(y):
        raise ValueError(f"groups must hold one value for each of the {len(y)} rows, not shape {np.shape(groups)}.")
    codes = np.unique(groups, return_inverse=True)[1]
    if not codes.any():
        raise ValueError("Cross-validation needs at least two groups.")
    contents = np.zeros((codes.max() + 1, y.max() + 1))
    np.add.at(contents, (codes, y), 1 / np.bincount(y)[y])
    loads = np.zeros((min(GROUP_FOLDS, len(contents)), contents.shape[1]))
    folds = np.empty(len(contents), dtype=np.int64)
    shuffled = np.random.default_rng(seed).permutation(len(contents))
    # Largest first, each group joins the fold that holds least of its classes; among equals, the emptiest.
    for group in shuffled[np.argsort(-contents[shuffled].sum(axis=1), kind="stable")]:
        folds[group] = np.lexsort((loads.sum(axis=1), (loads * contents[group]).sum(axis=1)))[0]
        loads[folds[group]] += contents[group]
    return folds[codes]


def _smoothed_wrong(margins: Floats) -> float:
    """The summed loss of one class's rows, from their margins over each rival (columns), which may be infinite."""
    finite = np.isfinite(margins)
    values, counts = np.where(finite, margins, 0.0), np.maximum(finite.sum(axis=0), 1)
    spreads = np.sqrt(np.square((values - values.sum(axis=0) / counts) * finite).sum(axis=0) / counts)
    with np.errstate(over="ignore"):
        standardised = margins / np.maximum(SMOOTHING * spreads, np.finfo(float).tiny)
    return float(expit(-standardised.min(axis=1, initial=np.inf)).sum())


def _whiten(rows: Floats, factor: Floats | None) -> Floats:
    """Rows in coordinates where the learner's metric, given by its upper Cholesky factor, is Euclidean."""
    return rows if factor is None else dtrsm(1.0, factor, rows.T, trans_a=True).T


def _subsets(masks: ArrayLike, n_classes: int) -> Iterator[tuple[int, Ints]]:
    """The position and classes of each mask of two classes or more."""
    values = np.ravel(masks).tolist()
    if values and not 0 <= min(values) <= max(values) < 1 << int(n_classes):
        raise ValueError(f"Masks of {n_classes} classes must lie from 0 to 2^{n_classes} - 1.")
    for index, mask in enumerate(values):
        if mask.bit_count() >= 2:
            yield index, np.array([c for c in range(n_classes) if mask >> c & 1])


def _split_by_class(X: Floats, y: Ints, n_classes: int) -> list[Floats]:
    if len(y) and not 0 <= y.min() <= y.max() < n_classes:
        raise ValueError(f"Labels must be class indices from 0 to {n_classes - 1}.")
    rows = np.asarray(X, dtype=np.float64)
    check_magnitude(rows)
    return [rows[y == c] for c in range(n_classes)]


def _order_free_blueprint(estimator: Any) -> Blueprint:
    if (blueprint := blueprint_of(estimator)) is None or not is_order_free(blueprint):
        raise ValueError(
            f"{type(estimator).__name__} may depend on the order of its rows, so a subset of classes has no single "
            "error. Use StreamingLDA or NearestClassMean."
        )
    return blueprint
