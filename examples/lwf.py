"""Learning without forgetting, for classes that arrive in tasks, as van de Ven and Tolias (2018) run it.

With `batch_size = "step"`, each `partial_fit` is one task. The sweep seeds torch, so the class needs no seed.
"""

import copy

import numpy as np
import torch
from torch import nn
from torch.nn import functional


class LwF:
    def __init__(self, hidden: int = 400, updates: int = 2000, temperature: float = 2.0) -> None:
        self.hidden, self.updates, self.temperature = hidden, updates, temperature
        self.taught: list[int] = []
        self.n_tasks = 0

    def partial_fit(self, X: np.ndarray, y: np.ndarray, classes: np.ndarray) -> None:
        if not self.taught:
            layers = nn.Linear(X.shape[1], self.hidden), nn.ReLU(), nn.Linear(self.hidden, self.hidden), nn.ReLU()
            self.net = nn.Sequential(*layers, nn.Linear(self.hidden, len(classes)))
            self.optimizer = torch.optim.Adam(self.net.parameters(), lr=1e-3, fused=True)
        teacher, old = copy.deepcopy(self.net), list(self.taught)
        self.taught += sorted(set(y.tolist()) - set(old))
        self.n_tasks += 1
        inputs, targets = torch.tensor(X, dtype=torch.float32), torch.tensor([self.taught.index(label) for label in y])
        with torch.no_grad():  # what the network said of these rows before this task
            soft_targets = (teacher(inputs)[:, old] / self.temperature).softmax(dim=1)

        for _ in range(self.updates):
            rows = torch.randint(len(inputs), (128,))
            scores = self.net(inputs[rows])[:, self.taught]
            log_odds = (scores / self.temperature).log_softmax(dim=1)[:, : len(old)]
            distillation = -(soft_targets[rows] * log_odds).sum(dim=1).mean() * self.temperature**2
            share = 1 / self.n_tasks
            loss = share * functional.cross_entropy(scores, targets[rows]) + (1 - share) * distillation
            self.optimizer.zero_grad()
            loss.backward()
            self.optimizer.step()

    @torch.no_grad()
    def predict(self, X: np.ndarray) -> np.ndarray:
        scores = self.net(torch.tensor(X, dtype=torch.float32))[:, self.taught]
        return np.array(self.taught)[scores.argmax(dim=1).numpy()]
