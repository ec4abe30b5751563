"""Avalanche's Replay strategy as a learner with `run`. It needs avalanche-lib, which ordersweep does not install."""

import numpy as np
import torch
from avalanche.benchmarks import nc_benchmark
from avalanche.models import SimpleMLP
from avalanche.training import Replay
from avalanche.training.plugins import EvaluationPlugin
from sklearn.datasets import load_digits
from sklearn.metrics import confusion_matrix


def run(tasks: list[list[int]], seed: int, memory: int = 100, epochs: int = 10) -> list[np.ndarray]:
    """The confusion counts after each task. torch is seeded already, so `seed` has nothing left to do."""
    pixels, labels = map(torch.tensor, load_digits(return_X_y=True))
    X, is_test = pixels.float() / 16, torch.arange(len(labels)) % 3 == 0
    train, test = (torch.utils.data.TensorDataset(X[rows], labels[rows]) for rows in (~is_test, is_test))
    train.targets, test.targets = labels[~is_test].tolist(), labels[is_test].tolist()
    benchmark = nc_benchmark(
        train,
        test,
        n_experiences=len(tasks),
        task_labels=False,
        fixed_class_order=[label for task in tasks for label in task],
        per_exp_classes={step: len(task) for step, task in enumerate(tasks)},
    )
    model = SimpleMLP(num_classes=10, input_size=64, hidden_size=100, drop_rate=0)
    strategy = Replay(
        model=model,
        optimizer=torch.optim.Adam(model.parameters(), lr=0.01),
        criterion=torch.nn.CrossEntropyLoss(),
        mem_size=memory,
        train_mb_size=32,
        train_epochs=epochs,
        evaluator=EvaluationPlugin(loggers=[]),
    )
    counts = []
    for experience in benchmark.train_stream:
        strategy.train(experience)
        with torch.no_grad():
            counts.append(confusion_matrix(labels[is_test], model.eval()(X[is_test]).argmax(dim=1)))
    return counts
