"""What a researcher would write for Split MNIST. It imports nothing of ours, so that Avalanche's Python can run it."""

import json
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import nn

HIDDEN, EPOCHS, MINIBATCH = 256, 2, 32
Rows = tuple[torch.Tensor, torch.Tensor]


def timed(
    order: Callable[[Rows, Rows, int], float], folder: Path, replay: int, rounds: int
) -> list[tuple[float, float]]:
    """The seconds and the final accuracy of each of several runs of one order, on one thread."""
    torch.set_num_threads(1)
    files = (np.load(folder / f"{part}.npz") for part in ("train", "t10k"))
    train, test = ((torch.tensor(file["X"]).flatten(1) / 255, torch.tensor(file["y"])) for file in files)
    results = []
    for seed in range(rounds):
        torch.manual_seed(seed)
        start = time.perf_counter()
        accuracy = order(train, test, replay)
        results.append((time.perf_counter() - start, accuracy))
    return results


def _network() -> tuple[nn.Module, torch.optim.Optimizer]:
    network = nn.Sequential(nn.Linear(784, HIDDEN), nn.ReLU(), nn.Linear(HIDDEN, 10))
    return network, torch.optim.Adam(network.parameters(), 1e-3)


def plain_loop(train: Rows, test: Rows, replay: int) -> float:
    """With replay, each minibatch is joined by as many rows from the buffer. It is scored after each task."""
    (X, y), (network, optimizer) = train, _network()
    buffer = torch.empty(0, dtype=torch.long)
    for task in range(5):
        rows = torch.nonzero(y // 2 == task).flatten()
        for _ in range(EPOCHS):
            for batch in rows[torch.randperm(len(rows))].split(MINIBATCH):
                if len(buffer):
                    batch = torch.cat([batch, buffer[torch.randint(len(buffer), (len(batch),))]])
                optimizer.zero_grad()
                nn.functional.cross_entropy(network(X[batch]), y[batch]).backward()
                optimizer.step()
        share = replay // (task + 1)
        buffer = torch.cat([buffer[torch.randperm(len(buffer))[: share * task]], rows[:share]])
        with torch.no_grad():
            accuracy = (network(test[0]).argmax(dim=1) == test[1]).float().mean().item()
    return accuracy


def avalanche(train: Rows, test: Rows, replay: int) -> float:
    """Its strategies Naive and Replay, with one metric and no logger."""
    from avalanche.benchmarks import nc_benchmark
    from avalanche.evaluation.metrics import accuracy_metrics
    from avalanche.training import Naive, Replay
    from avalanche.training.plugins import EvaluationPlugin

    datasets: list[Any] = [torch.utils.data.TensorDataset(*rows) for rows in (train, test)]
    for dataset in datasets:
        dataset.targets = dataset.tensors[1].tolist()
    stream = nc_benchmark(*datasets, 5, task_labels=False, shuffle=False)
    network, optimizer = _network()
    strategy = (Replay if replay else Naive)(
        model=network,
        optimizer=optimizer,
        criterion=nn.CrossEntropyLoss(),
        train_mb_size=MINIBATCH,
        train_epochs=EPOCHS,
        eval_mb_size=1024,
        evaluator=EvaluationPlugin(accuracy_metrics(stream=True), loggers=[]),
        **({"mem_size": replay} if replay else {}),
    )
    for experience in stream.train_stream:
        strategy.train(experience)
        scores = strategy.eval(stream.test_stream)
    return next(iter(scores.values()))


if __name__ == "__main__":
    print(json.dumps(timed(avalanche, Path(sys.argv[1]), int(sys.argv[2]), int(sys.argv[3]))))
