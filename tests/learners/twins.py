"""The four linear learners in plain NumPy. Each has `learn(x, label)`, and `scores(X)` in the order of `labels`."""

import numpy as np

from learners import IncrementalLDAaPCA, NearestClassMean, OnlineLogisticRegression, StreamingLDA


class Twin:
    def predict(self, X):
        """For data without ties."""
        return np.array(self.labels)[self.scores(X).argmax(axis=1)]


class LogisticTwin(Twin):
    def __init__(self, n_features, learning_rate, l2):
        self.rate, self.l2, self.n, self.power = learning_rate, l2, 0, 0.0
        self.labels, self.weights, self.intercepts = [], np.zeros((0, n_features)), np.zeros(0)

    def learn(self, x, label):
        if label not in self.labels:
            self.labels.append(label)
            self.weights = np.vstack([self.weights, np.zeros_like(x)])
            self.intercepts = np.append(self.intercepts, 0.0)
        self.n, self.power = self.n + 1, self.power + x @ x
        rate = 2 / (1 + self.power / self.n) if self.rate == "auto" else self.rate
        logits = self.scores(x)
        gradient = np.exp(logits - logits.max())
        gradient /= gradient.sum()
        gradient[self.labels.index(label)] -= 1
        self.weights -= rate * (np.outer(gradient, x) + self.l2 * self.weights)
        self.intercepts -= rate * gradient

    def scores(self, X):
        return (self.weights @ X.T).T + self.intercepts


class BatchTwin(Twin):
    """Keeps every row and starts from nothing at each prediction: LDA with a ridge, the nearest mean without one."""

    def __init__(self, n_features, ridge=None):
        self.identity, self.ridge, self.rows = np.eye(n_features), ridge, {}

    @property
    def labels(self):
        return list(self.rows)

    def learn(self, x, label):
        self.rows.setdefault(label, []).append(x)

    def scores(self, X):
        groups = [np.array(rows) for rows in self.rows.values()]
        metric = self.identity
        if self.ridge is not None:
            deviations = np.vstack([group - group.mean(axis=0) for group in groups])
            metric = np.linalg.inv(deviations.T @ deviations + self.ridge * self.identity)
        gaps = [X - group.mean(axis=0) for group in groups]
        return np.column_stack([-0.5 * (gap @ metric * gap).sum(axis=1) for gap in gaps])


class SubspaceTwin(Twin):
    """iLDAaPCA step by step, with class centres and within-class scatter kept in the subspace."""

    def __init__(self, n_features, n_components, ridge):
        self.k, self.ridge, self.automatic, self.total_scatter = n_components, ridge, ridge == "auto", 0.0
        self.labels, self.counts = [], np.zeros(0)
        self.mean, self.basis = None, np.zeros((0, n_features))
        self.centres, self.within = np.zeros((0, 0)), np.zeros((0, 0))

    def learn(self, x, label):
        self.absorb(x, label)
        self.truncate()

    def absorb(self, x, label):
        if self.mean is None:
            self.mean = x.copy()
        centred = x - self.mean
        residual = centred - self.basis @ centred @ self.basis
        residual -= self.basis @ residual @ self.basis
        if np.linalg.norm(residual) > 1e-10 * np.linalg.norm(centred):
            self.turn(np.eye(len(self.basis) + 1, len(self.basis)))
            self.basis[-1] = residual / np.linalg.norm(residual)
        if label not in self.labels:
            self.labels.append(label)
            self.counts = np.append(self.counts, 0)
            self.centres = np.vstack([self.centres, np.zeros(len(self.basis))])
        c, point = self.labels.index(label), self.basis @ centred
        deviation = point - self.centres[c]
        self.counts[c] += 1
        self.within += np.outer(deviation, deviation) * (self.counts[c] - 1) / self.counts[c]
        self.centres[c] += deviation / self.counts[c]
        self.centres -= point / self.counts.sum()
        self.mean += centred / self.counts.sum()
        self.total_scatter += centred @ (x - self.mean)
        if self.automatic:
            self.ridge = 2.0 ** round(np.log2(self.total_scatter / self.counts.sum() or 1))

    def truncate(self):
        if len(self.basis) <= self.k:
            return
        principal = np.linalg.eigh(self.within + self.between())[1].T[::-1]
        major, minor = principal[: self.k], principal[self.k :]
        lda = self.lda_vectors()
        _, strengths, directions = np.linalg.svd(lda @ minor.T, full_matrices=False)
        extra = directions[strengths > 1e-10 * np.linalg.norm(lda)]
        self.turn(np.vstack([major, extra @ minor]))

    def turn(self, axes):
        self.basis, self.centres, self.within = axes @ self.basis, self.centres @ axes.T, axes @ self.within @ axes.T

    def between(self):
        return self.centres.T * self.counts @ self.centres

    def lda_vectors(self):
        """The leading C − 1 solutions of between v = λ (within + ridge) v, scaled to whiten the latter."""
        whiten = np.linalg.inv(np.linalg.cholesky(self.within + self.ridge * np.eye(len(self.within))))
        strengths, vectors = np.linalg.eigh(whiten @ self.between() @ whiten.T)
        useful = vectors.T[strengths > 1e-13 * strengths.max(initial=0)]
        return useful[::-1][: len(self.labels) - 1] @ whiten

    def scores(self, X):
        """Minus half the squared distance to each class centre in LDA space, less a term common to all."""
        lda = self.lda_vectors()
        vectors, centres = lda @ self.basis, self.centres @ lda.T
        return ((vectors @ X.T).T - vectors @ self.mean) @ centres.T - 0.5 * (centres**2).sum(axis=1)


def twin_of(estimator, n_features):
    twins = {
        OnlineLogisticRegression: LogisticTwin,
        StreamingLDA: BatchTwin,
        NearestClassMean: BatchTwin,
        IncrementalLDAaPCA: SubspaceTwin,
    }
    return twins[type(estimator)](n_features, **estimator.get_params())
