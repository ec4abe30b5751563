"""Small networks that are fine-tuned on one task after the other, as functions for `run`."""

import csv
import importlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any, NamedTuple

import numpy as np
from scipy import ndimage
from sklearn.datasets import load_svmlight_file

from benchmarks.harness import DATA
from benchmarks.mnist import read_mnist

_HIDDEN = 32
_MINIBATCH = 20
_TRAINING_ROWS = 300
_TEST_ROWS = 200
_CONTEXT = 3  # bytes
_LETTERS = 32


class Task(NamedTuple):
    X: np.ndarray
    y: np.ndarray
    X_test: np.ndarray
    y_test: np.ndarray


class Network:
    """One hidden layer, trained by SGD."""

    def __init__(self, n_features: int, n_classes: int, random: np.random.Generator) -> None:
        self._inner = (random.normal(size=(n_features, _HIDDEN)) / np.sqrt(n_features)).astype(np.float32)
        self._outer = (random.normal(size=(_HIDDEN, n_classes)) / np.sqrt(_HIDDEN)).astype(np.float32)
        self._bias = np.zeros(n_classes, np.float32)

    def probabilities(self, X: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        hidden = np.tanh(X @ self._inner)
        logits = hidden @ self._outer + self._bias
        odds = np.exp(logits - logits.max(axis=1, keepdims=True))
        return hidden, odds / odds.sum(axis=1, keepdims=True)

    def update(self, X: np.ndarray, y: np.ndarray, rate: float) -> None:
        hidden, errors = self.probabilities(X)
        errors[np.arange(len(y)), y] -= 1
        errors *= rate / len(y)
        self._inner -= X.T @ (errors @ self._outer.T * (1 - hidden**2))
        self._outer -= hidden.T @ errors
        self._bias -= errors.sum(axis=0)


@dataclass(frozen=True)
class Case:
    """Calling it trains on an order. Its scores are accuracies, or with `is_loss` the cross-entropy."""

    name: str
    load: Callable[[], dict[str, Task]]
    rate: float
    is_held_out: bool  # it had no part in choosing the search's constants
    replay: int = 0  # rows of each earlier task
    is_loss: bool = False
    target: tuple[str, ...] = ()  # never taught
    scores_at_the_end: bool = False
    gives_matrix: bool = False  # its tasks are sets of classes

    @property
    def names(self) -> list[str]:
        return [name for name in self.load() if name not in self.target]

    def __call__(self, order: Sequence[Any], seed: int) -> list[Any]:
        tasks = self.load()
        names = [self.names[task[0] // 2] for task in order] if self.gives_matrix else list(order)
        random = np.random.default_rng(seed)
        network = Network(tasks[names[0]].X.shape[1], 1 + max(task.y.max() for task in tasks.values()), random)
        steps: list[Any] = []
        for step, name in enumerate(names):
            X = np.vstack([tasks[name].X, *(tasks[earlier].X[: self.replay] for earlier in names[:step])])
            y = np.hstack([tasks[name].y, *(tasks[earlier].y[: self.replay] for earlier in names[:step])])
            for rows in np.array_split(random.permutation(len(y)), len(y) // _MINIBATCH):
                network.update(X[rows], y[rows], self.rate)
            if self.gives_matrix:
                steps.append([self._score(network, tasks[each]) for each in names[: step + 1]])
            elif self.scores_at_the_end and step < len(names) - 1:
                steps.append(None)
            else:
                steps.append({each: self._score(network, tasks[each]) for each in self.target or tasks})
        return steps

    def _score(self, network: Network, task: Task) -> float:
        probabilities = network.probabilities(task.X_test)[1]
        if self.is_loss:
            return float(-np.log(probabilities[np.arange(len(task.y_test)), task.y_test] + 1e-9).mean())
        return float(np.mean(probabilities.argmax(axis=1) == task.y_test))

    def merit(self, order: Sequence[int], seed: int) -> float:
        """What the search aims at by default: the mean of the average and the final score. More is better."""
        steps = self([[2 * at, 2 * at + 1] if self.gives_matrix else self.names[at] for at in order], seed)
        means = [np.mean(step if self.gives_matrix else list(step.values())) for step in steps if step is not None]
        return float(np.mean(means) + means[-1]) / (-2 if self.is_loss else 2)

    def spec(self) -> dict[str, Any]:
        if self.gives_matrix:
            tasks = np.arange(2 * len(self.names)).reshape(-1, 2).tolist()
            return {"kind": "class-order", "data": {"classes": 2 * len(tasks)}, "orders": {"tasks": tasks}}
        scoring = {"better": "lower" if self.is_loss else "higher", "target": list(self.target)}
        return {"kind": "domain-order", "data": {"domains": self.names}, "orders": {}, "scoring": scoring}


def _task(X: np.ndarray, y: np.ndarray, n_training: int = _TRAINING_ROWS, n_test: int = _TEST_ROWS) -> Task:
    rows = np.random.default_rng(0).permutation(len(y))
    test, train = np.split(rows, [min(n_test, len(y) // 3)])
    train = np.resize(train, n_training)
    return Task(X[train].astype(np.float32), y[train], X[test].astype(np.float32), y[test])


def _digits(changes: dict[str, Callable[[np.ndarray], np.ndarray]]) -> dict[str, Task]:
    """A task for each change of the images, with images of its own, at half their size."""
    size = 2 * _TRAINING_ROWS
    X, y = read_mnist("train", size * len(changes))
    images = X.reshape(-1, 14, 2, 14, 2).mean(axis=(2, 4)) / X.max()
    parts = zip(changes.items(), np.split(images, len(changes)), np.split(y, len(changes)), strict=True)
    return {
        name: _task(change(own).reshape(size, -1) - 0.13, labels.astype(int)) for (name, change), own, labels in parts
    }


def _turned(angles: Sequence[int]) -> dict[str, Task]:
    def turning(angle: int) -> Callable[[np.ndarray], np.ndarray]:
        return lambda images: ndimage.rotate(images, angle, axes=(1, 2), reshape=False, order=1)

    return _digits({f"{angle} degrees": turning(angle) for angle in angles})


@cache
def _eight_angles() -> dict[str, Task]:
    return _turned(range(0, 160, 20))


@cache
def _twelve_angles() -> dict[str, Task]:
    return _turned(range(0, 180, 15))


@cache
def _damaged_digits() -> dict[str, Task]:
    random = np.random.default_rng(0)
    return _digits(
        {
            "noisy": lambda images: images + 0.4 * random.normal(size=images.shape),
            "blurred": lambda images: ndimage.gaussian_filter(images, (0, 1, 1)),
            "shifted": lambda images: np.roll(images, 2, axis=2),
            "lowered": lambda images: np.roll(images, 1, axis=1),
            "upper half": lambda images: images * (np.arange(14) < 7)[:, None],
            "mirrored": lambda images: images[:, :, ::-1],
            "bold": lambda images: ndimage.maximum_filter(images, (1, 2, 2)),
            "clean": lambda images: images,
        }
    )


@cache
def _gas() -> dict[str, Task]:
    batches = {file.stem: load_svmlight_file(str(file)) for file in sorted((DATA / "gas-drift").glob("batch*"))}
    logs = {name: np.arcsinh(X.toarray()) for name, (X, _) in batches.items()}
    pooled = np.vstack(list(logs.values()))
    scaled = {name: (X - pooled.mean(axis=0)) / pooled.std(axis=0) for name, X in logs.items()}
    return {name: _task(scaled[name], y.astype(int) - 1) for name, (_, y) in batches.items()}


@cache
def _questions() -> dict[str, Task]:
    """The next letter of banking questions, with a task for each of nine of their intents."""
    with (DATA / "banking77" / "train.csv").open(encoding="utf-8") as file:
        rows = list(csv.DictReader(file))
    tasks = {}
    for intent in sorted({row["category"] for row in rows})[::9]:
        text = " ".join(row["text"] for row in rows if row["category"] == intent).encode("ascii", "ignore")
        letters = np.frombuffer(text, np.uint8) % _LETTERS
        windows = np.lib.stride_tricks.sliding_window_view(letters, _CONTEXT + 1)
        tasks[intent] = _task(
            np.eye(_LETTERS)[windows[:, :-1]].reshape(len(windows), -1), windows[:, -1].astype(int), 600, 400
        )
    return tasks


@cache
def _pairs_of_digits() -> dict[str, Task]:
    X, y = read_mnist("train", 5000)
    X = X.reshape(-1, 14, 2, 14, 2).mean(axis=(2, 4)).reshape(len(y), -1) / X.max() - 0.13
    return {f"pair {pair}": _task(X[y // 2 == pair], y[y // 2 == pair].astype(int)) for pair in range(5)}


@cache
def _pairs_of_letters() -> dict[str, Task]:
    table = np.loadtxt(DATA / "letter" / "letter-recognition.data", str, delimiter=",")
    X, y = table[:, 1:].astype(float), np.unique(table[:, 0], return_inverse=True)[1]
    X = (X - X.mean(axis=0)) / X.std(axis=0)
    return {f"pair {pair}": _task(X[y // 2 == pair], y[y // 2 == pair]) for pair in range(10)}


CASES = [
    Case("MNIST at 8 angles", _eight_angles, 0.5, is_held_out=False),
    Case("8 batches of gas sensors", _gas, 0.1, is_held_out=False),
    Case("5 pairs of digits with replay, as a matrix", _pairs_of_digits, 0.3, False, replay=20, gives_matrix=True),
    Case("8 angles, scored at the end alone", _eight_angles, 0.3, is_held_out=False, scores_at_the_end=True),
    Case("MNIST at 12 angles with replay", _twelve_angles, 0.5, is_held_out=True, replay=10),
    Case("The next letter of 9 kinds of question, by its loss", _questions, 1.0, is_held_out=True, is_loss=True),
    Case("10 pairs of letters with replay, as a matrix", _pairs_of_letters, 0.3, True, replay=20, gives_matrix=True),
    Case("7 kinds of damage, judged on clean digits", _damaged_digits, 0.3, is_held_out=True, target=("clean",)),
]


def loaded_case(number: int) -> Case:
    """A sweep copies the modules that a function names. The original has its data loaded already."""
    case: Case = importlib.import_module("benchmarks.task_cases").CASES[number]
    return case
