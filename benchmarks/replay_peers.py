"""ER and DER++ as a researcher would write them. It imports nothing of ours, so that Avalanche's Python can run it."""

import json
import math
import random
import sys
import time
from collections.abc import Callable, Iterator
from itertools import count, islice, pairwise
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import nn
from torch.nn.functional import cross_entropy, mse_loss

BUFFER = 500
ALPHA = 1.0
BETA = 0.5
Rows = tuple[torch.Tensor, torch.Tensor]


class Case(NamedTuple):
    """Classes arrive in `n_tasks` tasks. The other defaults are those of ordersweep."""

    train: str  # an .npz file of images, or of a table
    test: str
    divisor: float | None  # of images. A table is standardised, before the clock starts
    backbone: str = "mlp"
    hidden: tuple[int, ...] = (256,)
    n_tasks: int = 5
    epochs: int | None = None  # else 4, or as many more as make 200 updates
    minibatch: int = 32
    optimizer: str = "adam"
    device: str = "cpu"


def rate_of(case: Case, method: str) -> float:
    return {"er": 0.1, "der++": 0.03}[method] if case.optimizer == "sgd" else 3e-3


def timed(order: Callable[[Case, str, Rows, Rows], float], case: Case, method: str, rounds: int) -> list[list[float]]:
    """The seconds and the final accuracy of each of several runs of one order, on one thread."""
    torch.set_num_threads(1)
    train, test = _rows(case, case.train), _rows(case, case.test)
    clock = time.process_time if case.device == "cpu" else time.perf_counter
    results = []
    for seed in range(rounds):
        torch.manual_seed(seed)
        random.seed(seed)
        start = clock()
        accuracy = order(case, method, train, test)
        results.append([clock() - start, accuracy])
    return results


def _rows(case: Case, path: str) -> Rows:
    file = np.load(path)
    X = torch.tensor(file["X"]).float()
    if case.divisor is None:
        training = torch.tensor(np.load(case.train)["X"]).float()
        X = (X - training.mean(0)) / training.std(0)
    else:
        X /= case.divisor
    X = X.flatten(1) if case.backbone == "mlp" else X.permute(0, 3, 1, 2).contiguous()
    return X.to(case.device), torch.tensor(file["y"]).to(case.device)


def _network(case: Case, X: torch.Tensor, n_classes: int) -> nn.Module:
    layers: list[nn.Module] = []
    if case.backbone == "mlp":
        for n_inputs, n_outputs in pairwise([X.shape[1], *case.hidden]):
            layers += [nn.Linear(n_inputs, n_outputs), nn.ReLU()]
        return nn.Sequential(*layers, nn.Linear(case.hidden[-1], n_classes)).to(case.device)
    if case.backbone == "resnet18":
        from torchvision.models import resnet18

        network = resnet18(num_classes=n_classes)
        network.conv1 = nn.Conv2d(3, 64, 3, padding=1, bias=False)
        network.maxpool = nn.Identity()
        return network.to(case.device)
    for n_inputs, n_outputs in pairwise([3, 32, 64, 128]):
        convolution = nn.Conv2d(n_inputs, n_outputs, 3, padding=1, bias=False)
        layers += [convolution, nn.BatchNorm2d(n_outputs), nn.ReLU(), nn.MaxPool2d(2)]
    return nn.Sequential(*layers, nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(128, n_classes)).to(case.device)


def _optimizer(case: Case, method: str, network: nn.Module) -> torch.optim.Optimizer:
    if case.optimizer == "sgd":
        return torch.optim.SGD(network.parameters(), rate_of(case, method))
    return torch.optim.Adam(network.parameters(), rate_of(case, method), fused=True)


def _minibatches(case: Case, rows: torch.Tensor) -> Iterator[torch.Tensor]:
    per_epoch = math.ceil(len(rows) / case.minibatch)
    n_updates = case.epochs * per_epoch if case.epochs else max(4 * per_epoch, 200)
    epochs = (rows[torch.randperm(len(rows))].split(case.minibatch) for _ in count())
    return islice((batch for epoch in epochs for batch in epoch), n_updates)


def plain_loop(case: Case, method: str, train: Rows, test: Rows) -> float:
    """The reservoir holds rows' numbers. The classes so far are scored after each task."""
    X, y = train
    n_classes = int(y.max()) + 1
    network = _network(case, X, n_classes)
    optimizer = _optimizer(case, method, network)
    kept = torch.zeros(BUFFER, dtype=torch.long, device=case.device)
    said = torch.zeros(BUFFER, n_classes, device=case.device)
    n_met = 0

    def draw() -> torch.Tensor:
        return torch.randint(min(n_met, BUFFER), (case.minibatch,), device=case.device)

    for task in range(case.n_tasks):
        network.train()
        for batch in _minibatches(case, torch.nonzero(y * case.n_tasks // n_classes == task).flatten()):
            both = torch.cat([batch, kept[draw()]]) if n_met and method == "er" else batch
            outputs = network(X[both])
            loss = cross_entropy(outputs, y[both])
            if n_met and method == "der++":
                echoed = draw()
                labelled = kept[draw()]
                loss = loss + ALPHA * mse_loss(network(X[kept[echoed]]), said[echoed])
                loss = loss + BETA * cross_entropy(network(X[labelled]), y[labelled])
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
            for position in range(len(batch)):
                place = n_met if n_met < BUFFER else random.randint(0, n_met)
                if place < BUFFER:
                    kept[place] = batch[position]
                    if method == "der++":
                        said[place] = outputs[position].detach()
                n_met += 1
        network.eval()
        with torch.no_grad():
            is_taught = test[1] * case.n_tasks // n_classes <= task
            answers = torch.cat([network(block).argmax(dim=1) for block in test[0][is_taught].split(256)])
            accuracy = (answers == test[1][is_taught]).float().mean().item()
    return accuracy


def avalanche(case: Case, method: str, train: Rows, test: Rows) -> float:
    """Its replay plugin and its strategy DER, with one metric and no logger. Both fill the buffer at a task's end."""
    from avalanche.benchmarks import nc_benchmark
    from avalanche.evaluation.metrics import accuracy_metrics
    from avalanche.training import DER, Replay
    from avalanche.training.plugins import EvaluationPlugin

    datasets: list[Any] = [torch.utils.data.TensorDataset(*rows) for rows in (train, test)]
    for dataset in datasets:
        dataset.targets = dataset.tensors[1].tolist()
    stream = nc_benchmark(*datasets, case.n_tasks, task_labels=False, shuffle=False)
    network = _network(case, train[0], int(train[1].max()) + 1)
    own = {"alpha": ALPHA, "beta": BETA, "batch_size_mem": case.minibatch} if method == "der++" else {}
    strategy = (Replay if method == "er" else DER)(
        model=network,
        optimizer=_optimizer(case, method, network),
        criterion=nn.CrossEntropyLoss(),
        mem_size=BUFFER,
        train_mb_size=case.minibatch,
        train_epochs=case.epochs,
        eval_mb_size=1024,
        evaluator=EvaluationPlugin(accuracy_metrics(stream=True), loggers=[]),
        **own,
    )
    for experience in stream.train_stream:
        strategy.train(experience)
        scores = strategy.eval(stream.test_stream)
    return next(iter(scores.values()))


if __name__ == "__main__":
    print(json.dumps(timed(avalanche, Case(*json.loads(sys.argv[1])), sys.argv[2], rounds=1)))
