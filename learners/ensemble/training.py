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
        codes = self.codes[rows]
        known = np.unique(codes)
        model, support = self._fit_base(rows, random) if len(known) > 1 else (None, None)
        if support is None:
            distinct = rows[np.sort(np.unique(rows, return_index=True)[1])]
            kept = [distinct[self.codes[distinct] == code][: self.n_prototypes] for code in known]
        else:
            kept = [rows[support[codes[support] == code]] for code in known]
        member = Member(model, self.gamma, known, self.labels, self.X, kept)
        return member, member.ballot(self._shared) if self._shared else poll(compact([member]), self.X)[0]

    def _fit_base(self, rows: np.ndarray, random: np.random.RandomState) -> tuple[Any, np.ndarray | None]:
        """The model, and the positions in `rows` of its support vectors if it has any."""
        model, codes = clone(self.base), self.codes[rows]
        if self.gamma is None:
            seeds = [name for name in sorted(model.get_params()) if name.split("__")[-1] == "random_state"]
            model.set_params(**{name: random.randint(2**31 - 1) for name in seeds}).fit(self.X[rows], codes)
            # Feature selectors have a `support_` too, of another meaning.
            return model, model.support_ if hasattr(model, "support_vectors_") else None
        model.set_params(gamma=self.gamma, random_state=0)  # unused by the solver, but None draws from NumPy's global
        if self._shared:
            model.set_params(kernel="precomputed").fit(self._shared.kernel[rows].take(rows, axis=1), codes)
        else:
            model.fit(self.X[rows], codes)
        return KernelVoter.of(model), model.support_
