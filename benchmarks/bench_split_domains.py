"""Split MNIST as domains, with the settings of van de Ven and Tolias (2018), beside their figures."""

import tempfile
from collections.abc import Iterator
from pathlib import Path

from benchmarks.bench_split_mnist import CASES, final_accuracies
from benchmarks.harness import Measurement
from benchmarks.mnist import mnist_domains

_PUBLISHED = {"Fine-tuning": 57.33, "All data so far": 98.41}


def measure() -> Iterator[Measurement]:
    cases = {title: (CASES[title][0], accuracy) for title, accuracy in _PUBLISHED.items()}
    with tempfile.TemporaryDirectory() as name:
        data, orders = mnist_domains(Path(name)), {"fixed": [list(range(5))]}
        yield from final_accuracies("Split MNIST as domains", "domain-order", data, orders, cases)
