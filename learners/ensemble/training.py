"""Fitting one member on some of a stage's rows."""

from typing import Any

import numpy as np
from sklearn.base import clone

from learners.ensemble.kernel import Comparison, KernelVoter
from learners.ensemble.members import Ballot, Member, compact, poll

MAX_SHARED_ROWS = 4000  # a stage's distances and kernel then take 256 MB


class Trainer:
    """Fits members on one stage. `gamma` is set for the default SVM, whose members share the stage's kernel matrix."""

    def __init__(
        self, X: np.ndarray, codes: np.ndarray, labels: np.ndarray, base: Any, gamma: float | None, n_prototypes: int
    ) -> None:
        self.X, self.codes, self.labels = X, codes, labels
        self.base, self.gamma, self.n_prototypes = base, gamma, n_prototypes
        self._shared = Comparison(X, X, gamma) if gamma is not None and len(X) <= MAX_SHARED_ROWS else None

    def fit(self, rows: np.ndarray, random: np.random.RandomState) -> tuple[Member, Ballot]:
        """A member, as yet without weight, and its ballot on the whole stage. Its first rows become any prototypes."""
        known = np.unique(self.codes[rows])
        model, support = self._fit_base(rows, random) if len(known) > 1 else (None, rows[:0])
        # An easy pair of classes has few support vectors, all untypical, and would lose its dead heats on them alone.
        spare = rows[np.sort(np.unique(rows, return_index=True)[1])]
        spare = spare[~np.isin(spare, support)]
        kept = []
        for code in known:
            vectors = support[self.codes[support] == code]
            kept.append(
                np.append(vectors, spare[self.codes[spare] == code][: max(0, self.n_prototypes - len(vectors))])
            )
        member = Member(model, self.gamma, known, self.labels, self.X, kept)
        return member, member.ballot(self._shared) if self._shared else poll(compact([member]), self.X)[0]

    def _fit_base(self, rows: np.ndarray, random: np.random.RandomState) -> tuple[Any, np.ndarray]:
        """The model, and those of `rows` that are its support vectors."""
        model, codes = clone(self.base), self.codes[rows]
        if self.gamma is None:
            seeds = [name for name in sorted(model.get_params()) if name.split("__")[-1] == "random_state"]
            model.set_params(**{name: random.randint(2**31 - 1) for name in seeds}).fit(self.X[rows], codes)
            # Feature selectors have a `support_` too, of another meaning.
            return model, rows[model.support_] if hasattr(model, "support_vectors_") else rows[:0]
        model.set_params(gamma=self.gamma, random_state=0)  # unused by the solver, but None draws from NumPy's global
        if self._shared:
            model.set_params(kernel="precomputed").fit(self._shared.kernel[rows].take(rows, axis=1), codes)
        else:
            model.fit(self.X[rows], codes)
        return KernelVoter.of(model), rows[model.support_]
