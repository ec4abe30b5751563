"""The preset `buzzega-mnist` in the digits' order, beside table 4 of Buzzega and colleagues (2020)."""

import tempfile
from collections.abc import Iterator
from pathlib import Path

import sweeps
from benchmarks.harness import Measurement, n_seeds
from benchmarks.mnist import mnist_data
from sweeps.spec import presets

_SEEDS = n_seeds(10)
_PUBLISHED = {
    "fine-tuning": 19.60,
    "joint": 95.57,
    "online EWC": 20.46,
    "LwF": 19.62,
    "ER, 200 rows": 80.43,
    "ER, 500 rows": 86.12,
    "ER, 5120 rows": 93.40,
    "DER++, 200 rows": 85.61,
    "DER++, 500 rows": 91.00,
    "DER++, 5120 rows": 95.30,
}


def measure() -> Iterator[Measurement]:
    spec = presets.values("buzzega-mnist", local_files=False)
    spec["orders"] |= {"count": 0, "repeats": _SEEDS}
    with tempfile.TemporaryDirectory() as name:
        spec["data"] = mnist_data(Path(name))
        trials = sweeps.run(spec, Path(name) / "out", executor="serial", tracking=False).trials
    for config, published in _PUBLISHED.items():
        accuracy = 100 * (1 - trials["final_error"][trials["config"] == config])
        method = (
            f"{accuracy.mean():.2f} ± {accuracy.std():.2f} % over {accuracy.count()} seeds; published: "
            f"{published:.2f} %"
        )
        gap = abs(accuracy.mean() - published)
        yield Measurement(f"Split MNIST, {config}: distance from the published", gap, " points", method, at_most=2)
