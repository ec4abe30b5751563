"""A model of what teaching one item does to every score. It prices an order without training on it.

After item i is taught, the score on j is

    usual[step, j] + push[i, j] + keep[i, j] × (its score before − what was usual then)

So a run of T tasks that scores all after every step gives T² observations, and not one. A step of several items counts
as their mean. Where only some steps are scored, `push` comes from a ridge regression.
"""

import itertools
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from sweeps.common.arrays import Floats, Ints

_PRIOR_OF_PUSH = 0.5  # observations' worth of evidence that a push is like the others on that score
_PRIOR_OF_KEEP = 3.0  # and that a keep is like all others
_KEEPS = (0.1, 0.3, 0.5, 0.7, 0.9, 1.0)
_RIDGES = (0.1, 0.5, 3.0, 30.0)
_TINY = 1e-12


class StepScores(NamedTuple):
    """One run's scores. More is better. The first columns are of the items, and any others of names never taught."""

    step_of: Ints  # each item's step
    scores: Floats  # by step and name. NaN where there is none
    weights: Floats  # what each name counts for
    counts_untaught: bool  # an item counts from the first step on, as a domain does, and not from its own

    @classmethod
    def of_arrays(cls, arrays: Mapping[str, np.ndarray]) -> Self:
        """From its fields, as the cache keeps them."""
        return cls(arrays["step_of"], arrays["scores"], arrays["weights"], bool(arrays["counts_untaught"]))

    @classmethod
    def of_classes(cls, accuracy: Floats, class_weights: np.ndarray, step_of_class: Ints, item_of: Ints) -> Self:
        """From the accuracy by step and class. An item is a class, or a fixed task of several."""
        shares = np.equal.outer(item_of, np.arange(item_of.max() + 1)) * class_weights[:, None]
        weights = shares.sum(axis=0).astype(float)
        step_of = step_of_class[np.unique(item_of, return_index=True)[1]]
        scores = np.nan_to_num(accuracy) @ shares / np.where(weights > 0, weights, np.nan)
        is_scored = ~np.isnan(accuracy).all(axis=1, keepdims=True) & (step_of <= np.arange(len(accuracy))[:, None])
        return cls(step_of, np.where(is_scored, scores, np.nan), weights, counts_untaught=False)

    @property
    def scores_every_step(self) -> bool:
        return not np.isnan(self.scores).all(axis=1).any()

    def of_first_step(self) -> Self:
        """The same, where only the items of the first step count."""
        return self._replace(weights=self.weights * (self.step_of == 0))

    def means(self, *, taught_only: bool = False) -> Floats:
        """After each step, the mean of the scores that count. NaN where the step was not scored."""
        return _means(self.scores[None], self.step_of[None], self.weights, self.counts_untaught and not taught_only)[0]

    def merit(self, of_final: float) -> float:
        """The mean over the scored steps, and with this weight the final score."""
        means = self.means()
        return float((1 - of_final) * np.nanmean(means) + of_final * means[-1])


@dataclass(frozen=True)
class StepModel:
    """`push` and `keep` have a row for each item and a column for each name, as the runs' scores have."""

    usual: Floats  # by step and name
    first: Floats  # the push of the first step
    push: Floats
    keep: Floats
    like: StepScores  # one of its runs, which says what counts and which steps are scored

    def predict(self, step_of: Ints) -> Floats:
        """Scores by order, step and name, from a row of the items' steps for each order."""
        n_orders, n_items = step_of.shape
        items = np.argsort(step_of, axis=1, kind="stable")
        ends = np.cumsum(np.bincount(step_of[0]))
        deviations = np.zeros((n_orders, len(ends), self.usual.shape[1]))
        before = deviations[:, 0].copy()
        for step, taught in enumerate(np.split(items, ends[:-1], axis=1)):
            after = self.push[taught] + self.keep[taught] * before[:, None] if step else self.first[taught]
            before = after.mean(axis=1)
            if taught.shape[1] > 1:  # an item's own score follows from its own teaching
                own = np.take_along_axis(after, taught[:, :, None], axis=2)[:, :, 0]
                np.put_along_axis(before, taught, own, axis=1)
            if not self.like.counts_untaught:
                before[:, :n_items][step_of > step] = 0
            deviations[:, step] = before
        return self.usual + deviations

    def merits(self, step_of: Ints, of_final: float) -> Floats:
        """What `StepScores.merit` would be for each order."""
        means = _means(self.predict(step_of), step_of, self.like.weights, self.like.counts_untaught)
        is_scored = ~np.isnan(self.like.scores).all(axis=1)
        return (1 - of_final) * np.nanmean(means[:, is_scored], axis=1) + of_final * means[:, -1]

    def effects(self, runs: Sequence[StepScores]) -> Floats:
        """Entry [i, j] is how far j's score moves when i is taught, from where it typically is. NaN if never seen."""
        seen = _Transitions(*_stacked(runs), self.usual)
        if not seen.has_before.any():  # no two steps in a row are scored: against teaching an average other item
            is_other = ~_own_pairs(*self.push.shape)
            others = np.where(is_other, self.push, 0).sum(axis=0) / is_other.sum(axis=0)
            return np.where(is_other & ~np.isnan(runs[0].scores[-1]), self.push - others, np.nan)
        is_other = ~seen.is_own & seen.has_before
        name = seen.cell[is_other] % self.push.shape[1]
        counts = np.maximum(np.bincount(name, minlength=self.push.shape[1]), 1)
        before, drift = (np.bincount(name, each[is_other], len(counts)) / counts for each in (seen.before, seen.drift))
        is_seen = np.bincount(seen.cell[is_other], minlength=self.push.size).reshape(self.push.shape) > 0
        return np.where(is_seen, drift + self.push + (self.keep - 1) * before, np.nan)


def fit_step_model(runs: Sequence[StepScores]) -> StepModel:
    step_of, scores = _stacked(runs)
    usual = _usual(scores)
    if not all(run.scores_every_step for run in runs):
        return _fit_from_few_steps(runs, step_of, scores - usual, usual)
    shape = step_of.shape[1], scores.shape[2]
    seen = _Transitions(step_of, scores, usual)
    keep = seen.keeps(shape)
    push = _shrunk_means(seen.cell, seen.after - keep.ravel()[seen.cell] * seen.before, shape)
    run, item = np.nonzero(step_of == 0)
    first_scores = (scores - usual)[run, 0]
    is_usable = ~np.isnan(first_scores) & ~_is_companion(step_of[run], item, shape[1], 0)
    cells = item[:, None] * shape[1] + np.arange(shape[1])
    first = push + _shrunk_means(cells[is_usable], (first_scores - push[item])[is_usable], shape)
    return StepModel(usual, first, push, keep, runs[0])


class _Transitions:
    """Each score after a later step, with the score before it and the item that was taught, as flat arrays."""

    def __init__(self, step_of: Ints, scores: Floats, usual: Floats) -> None:
        n_names = scores.shape[2]
        run, item = np.nonzero(step_of > 0)
        step = step_of[run, item]
        deviations = scores - usual
        after, before = deviations[run, step], deviations[run, step - 1]
        is_own = item[:, None] == np.arange(n_names)
        follows_a_score = ~np.isnan(before).all(axis=1, keepdims=True)
        is_usable = ~np.isnan(after) & follows_a_score & ~_is_companion(step_of[run], item, n_names, step)
        self.cell = (item[:, None] * n_names + np.arange(n_names))[is_usable]
        self.is_own = is_own[is_usable]
        self.has_before = ~np.isnan(before[is_usable])
        self.after = after[is_usable]
        self.before = np.nan_to_num(before[is_usable])
        self.drift = (usual[step] - usual[step - 1])[is_usable]

    def keeps(self, shape: tuple[int, int]) -> Floats:
        """Each pair's slope, drawn towards one for an item's own score and another for all others."""
        size = shape[0] * shape[1]
        counts = np.bincount(self.cell, minlength=size)
        x, y = (
            each - (np.bincount(self.cell, each, size) / np.maximum(counts, 1))[self.cell]
            for each in (self.before, self.after)
        )
        squares, products = (np.bincount(self.cell, x * each, size).reshape(shape) for each in (x, y))
        # A typical square of each name, so that large scores do not outweigh small ones.
        typical = squares.sum(axis=0) / np.maximum(np.maximum(counts - 1, 0).reshape(shape).sum(axis=0), 1) + _TINY
        squares, products = squares / typical, products / typical
        is_own = _own_pairs(*shape)
        common = np.zeros(shape)
        for pairs, expected in ((is_own, 0.0), (~is_own, 0.5)):
            common[pairs] = (products[pairs].sum() + expected) / (squares[pairs].sum() + 1)
        return np.clip((products + _PRIOR_OF_KEEP * common) / (squares + _PRIOR_OF_KEEP), 0, 1)


def _fit_from_few_steps(runs: Sequence[StepScores], step_of: Ints, deviations: Floats, usual: Floats) -> StepModel:
    """Each push fades by `keep` at every later step, and teaching an item may wipe out all earlier pushes on its score.

    The settings that best predict left-out runs win.
    """
    n_items, n_names = step_of.shape[1], deviations.shape[2]
    run, step = np.nonzero(~np.isnan(deviations).all(axis=2))
    scores = np.nan_to_num(deviations[run, step]).T
    ages = step[:, None] - step_of[run]
    shares = (ages >= 0) / np.bincount(step_of[0])[step_of[run]]
    own_ages = np.full(scores.shape, np.inf)
    own_ages[:n_items] = np.where(ages >= 0, ages, np.inf).T
    fits = []
    for keep, wipes in itertools.product(_KEEPS, (False, True)):
        is_wiped = wipes & (ages > own_ages[:, :, None])
        left = np.where(is_wiped, 0, shares * keep ** np.maximum(ages, 0))
        for each in np.unique(step):
            left[:, step == each] -= left[:, step == each].mean(axis=1, keepdims=True)
        keeps = np.where(wipes & _own_pairs(n_items, n_names), 0, keep)
        for push, misses in _ridge_fits(left, scores, len(runs)):
            fits.append((np.square(misses).mean(axis=1) @ np.square(runs[0].weights), push, keeps))
    _, push, keeps = min(fits, key=lambda fit: fit[0])
    model = StepModel(usual, push, push, keeps, runs[0])
    return replace(model, usual=2 * usual - model.predict(step_of).mean(axis=0))  # as the regression was centred


def _ridge_fits(left: Floats, scores: Floats, n_runs: int) -> Iterator[tuple[Floats, Floats]]:
    """For each ridge: the pushes, and by how much each score is missed when it is left out.

    `left` is the share of each push that is left, by name, observation and item. First come the pushes that are
    shared: an item's on all others, and all items' on themselves. Each pair's own is fitted to the rest.
    """
    n_names, _, n_items = left.shape
    is_own = _own_pairs(n_items, n_names)
    own = left * is_own.T[:, None]
    design = np.dstack([left - own, own.sum(axis=2)]).reshape(-1, n_items + 1)
    solver = np.linalg.solve(design.T @ design + _PRIOR_OF_PUSH * np.eye(n_items + 1), design.T)
    shared = solver @ scores.ravel()
    rest = scores - (design @ shared).reshape(scores.shape)
    shared_leverage = np.einsum("ij,ji->i", design, solver).reshape(scores.shape)
    u, sizes, vt = np.linalg.svd(left, full_matrices=False)
    along = np.einsum("nok,no->nk", u, rest)
    for ridge in _RIDGES:
        kept = sizes**2 / (sizes**2 + ridge)
        leverage = np.einsum("nok,nk->no", u**2, kept) + 1 / n_runs
        residuals = rest - np.einsum("nok,nk->no", u, kept * along)
        of_pairs = np.einsum("nki,nk->in", vt, along * sizes / (sizes**2 + ridge))
        push = np.where(is_own, shared[-1], shared[:-1, None]) + of_pairs
        yield push, residuals / np.maximum((1 - leverage) * (1 - shared_leverage), 0.01)


def _stacked(runs: Sequence[StepScores]) -> tuple[Ints, Floats]:
    return np.array([run.step_of for run in runs]), np.array([run.scores for run in runs])


def _own_pairs(n_items: int, n_names: int) -> np.ndarray:
    return np.eye(n_items, n_names) > 0


def _usual(scores: Floats) -> Floats:
    """By step and name: the step's mean, and how far the name lies from that on average."""
    of_step = _mean_of_known(scores, axis=(0, 2))[:, None]
    return of_step + _mean_of_known(scores - of_step, axis=(0, 1))


def _mean_of_known(values: Floats, axis: tuple[int, ...]) -> Floats:
    return np.nansum(values, axis=axis) / np.maximum((~np.isnan(values)).sum(axis=axis), 1)


def _is_companion(step_of: Ints, item: Ints, n_names: int, step: Ints | int) -> np.ndarray:
    """By row and name: whether the name is another item of that row's step."""
    is_companion = np.zeros((len(item), n_names), bool)
    is_companion[:, : step_of.shape[1]] = step_of == np.reshape(step, (-1, 1))
    is_companion[np.arange(len(item)), item] = False
    return is_companion


def _shrunk_means(cell: Ints, values: Floats, shape: tuple[int, int]) -> Floats:
    """Each pair's mean. That of few values is drawn towards the other own pairs', or the other pairs' of its name."""
    sums, counts = (np.bincount(cell, each, shape[0] * shape[1]).reshape(shape) for each in (values, None))
    is_own = _own_pairs(*shape)
    of_name = np.where(is_own, 0, sums).sum(axis=0) / np.maximum(np.where(is_own, 0, counts).sum(axis=0), 1)
    expected = np.where(is_own, sums[is_own].sum() / max(1, counts[is_own].sum()), of_name)
    return (sums + _PRIOR_OF_PUSH * expected) / (counts + _PRIOR_OF_PUSH)


def _means(scores: Floats, step_of: Ints, weights: Floats, counts_untaught: bool) -> Floats:
    """By order and step."""
    counted = np.broadcast_to(weights, scores.shape).copy()
    if not counts_untaught:
        counted[:, :, : step_of.shape[1]] *= step_of[:, None, :] <= np.arange(scores.shape[1])[:, None]
    totals = counted.sum(axis=2)
    return np.where(counted > 0, scores * counted, 0).sum(axis=2) / np.where(totals > 0, totals, np.nan)
