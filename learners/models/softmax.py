"""The weights of online logistic regression, and its gradient steps."""

import math
from typing import Any

import numpy as np

from learners.arrays import Floats, Ints, dot, kernel, widened
from learners.model import Model, Rule
from learners.running_statistics import Arrivals, Spread


class SoftmaxModel(Model):
    learning_rate: float | str
    l2: float

    def __init__(self, n_classes: int, n_features: int, **settings: Any) -> None:
        super().__init__(n_classes, n_features, **settings)
        self.weights = np.zeros((n_classes, n_features))
        self.intercepts = np.zeros(n_classes)

    def rate(self, spread: Spread) -> Floats:
        if self.learning_rate == "auto":
            return 2 / (1 + spread.power)
        return np.full_like(spread.power, self.learning_rate)

    def widen(self, positions: Ints, n_classes: int) -> None:
        super().widen(positions, n_classes)
        self.weights = widened(self.weights, positions, n_classes)
        self.intercepts = widened(self.intercepts, positions, n_classes)

    def learn_block(self, X: Floats, codes: Ints) -> tuple[Arrivals, Floats, Floats]:
        """Also returns each row's weight decay, and the multiple of the row that each class's weights gained."""
        arrivals, rates, decays, gains = self._begin_block(X, codes)
        _descend(X, codes, arrivals.rankings, arrivals.n_taught, self.weights, self.intercepts, rates, decays, gains)
        return arrivals, decays, gains

    def learn_and_answer(self, X: Floats, codes: Ints, asked: Floats) -> Ints:
        """Learn a block. After each of its rows, predict the row of `asked` that stands in the same place."""
        arrivals, rates, decays, gains = self._begin_block(X, codes)
        steps = X, codes, arrivals.rankings, arrivals.n_taught, self.weights, self.intercepts, rates, decays, gains
        answers = np.zeros(len(X), np.int64)
        _descend_and_answer(*steps, asked, self.handicap(arrivals.spread), answers)
        return answers

    def _begin_block(self, X: Floats, codes: Ints) -> tuple[Arrivals, Floats, Floats, Floats]:
        """Count it in. Also returns each row's rate and weight decay, and room for the gains."""
        arrivals = self.admit(X, codes)
        rates = self.rate(arrivals.spread)
        return arrivals, rates, np.maximum(0.0, 1 - rates * float(self.l2)), np.zeros(arrivals.rankings.shape)

    def solve(self, classes: Ints) -> Rule:
        return Rule(classes, self.weights[classes], np.zeros(self.weights.shape[1]), self.intercepts[classes])

    def typical_score(self, spread: Spread) -> Floats:
        return self.rate(spread) * (1 + spread.power)


@kernel
def _descend(
    X: Floats,
    codes: Ints,
    rankings: Ints,
    n_taught: Ints,
    weights: Floats,
    intercepts: Floats,
    rates: Floats,
    decays: Floats,
    gains: Floats,
) -> None:
    for t in range(len(X)):
        # Summing in the order of the ranking keeps even the rounding independent of the labels.
        x, gain, taught = X[t], gains[t], rankings[t, : n_taught[t]]
        rate, decay, top = rates[t], decays[t], -np.inf
        for c in taught:
            gain[c] = dot(weights[c], x) + intercepts[c]
            if gain[c] > top:
                top = gain[c]
        total = 0.0
        for c in taught:
            gain[c] = math.exp(gain[c] - top)
            total += gain[c]
        for c in taught:
            step = rate * ((1.0 if c == codes[t] else 0.0) - gain[c] / total)
            gain[c] = step
            intercepts[c] += step
            for j in range(len(x)):
                weights[c, j] = decay * weights[c, j] + step * x[j]


@kernel
def _descend_and_answer(
    X: Floats,
    codes: Ints,
    rankings: Ints,
    n_taught: Ints,
    weights: Floats,
    intercepts: Floats,
    rates: Floats,
    decays: Floats,
    gains: Floats,
    asked: Floats,
    handicaps: Floats,
    answers: Ints,
) -> None:
    for t in range(len(X)):
        row = slice(t, t + 1)
        _descend(
            X[row], codes[row], rankings[row], n_taught[row], weights, intercepts, rates[row], decays[row], gains[row]
        )
        best = -np.inf
        for place in range(n_taught[t]):
            c = rankings[t, place]
            score = dot(weights[c], asked[t]) + intercepts[c] - place * handicaps[t]
            if score > best:
                best = score
                answers[t] = c
