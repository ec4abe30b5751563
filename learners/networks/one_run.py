"""The loop for one estimator, whose rows arrive call by call and with labels of any type."""

import numpy as np
import torch
from numpy.typing import NDArray

from learners.networks.batches import Source
from learners.networks.loop import Lockstep
from learners.networks.state import ROWS_PER_PASS


class OneRun:
    """It holds on to those rows alone that the method keeps. `outputs` are the labels of the network's outputs."""

    def __init__(self, lockstep: Lockstep, outputs: NDArray, X: NDArray[np.float32], labels: NDArray) -> None:
        """`X` and `labels` are of the rows that the loop has in use."""
        self.lockstep = lockstep
        self.outputs = outputs
        self._X = X
        self._labels = labels

    def learn(self, X: NDArray[np.float32], labels: NDArray) -> None:
        if len(np.setdiff1d(labels, self.outputs)):
            outputs = np.union1d(self.outputs, labels)
            self.lockstep.widen(len(outputs), np.searchsorted(outputs, self.outputs))
            self.outputs = outputs
        rows = len(self._X) + np.arange(len(X))
        if len(self._X):
            X = np.concatenate([self._X, X])
            labels = np.concatenate([self._labels, labels])
        device = self.lockstep.device
        features = torch.from_numpy(X).to(device)
        codes = torch.from_numpy(np.searchsorted(self.outputs, labels)).to(device)
        self.lockstep.learn(Source(lambda numbers: features[numbers], codes), [rows])
        in_use = self.lockstep.rows_in_use()
        self.lockstep.renumber(in_use)
        self._X = X[in_use]
        self._labels = labels[in_use]

    def scores(self, X: NDArray[np.float32]) -> NDArray[np.float64]:
        """A column for each output."""
        blocks = torch.from_numpy(X).split(ROWS_PER_PASS)
        scores = [self.lockstep.scores(block[None].to(self.lockstep.device))[0] for block in blocks]
        return torch.cat(scores).detach().cpu().double().numpy()
