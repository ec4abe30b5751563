"""The data and learners on which the order search is measured."""

import tarfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from benchmarks.harness import DATA
from benchmarks.mnist import read_mnist
from sweeps.spec import presets

_ROWS = {"train_per_class": 200, "test_per_class": 200}
_COMPONENTS = {"pca": 64}
_NETWORK = {"type": "network", "params": {"hidden": [64], "epochs": 3, "learning_rate": 0.001}}
_TUNED_ON = ("USPS", "facades")  # with optdigits and plant-leaves, and other seeds


def cases(folder: Path) -> Iterator[tuple[str, bool, dict[str, Any]]]:
    """Each case's name, whether its data had no part in choosing the search's constants, and its spec."""
    for name, (tables, replay) in _data_sets(folder).items():
        learners: dict[str, object] = {
            "logistic": "online-logistic",
            "logistic with replay": {"type": "online-logistic", "replay": replay},
        }
        if name in ("facades", "MNIST"):
            learners["network with replay"] = _NETWORK | {"replay": replay}
        for title, learner in learners.items():
            scoring = {"every": "step", "measure": "accuracy"}  # as it is judged, also where the classes are skewed
            spec = {"kind": "class-order", "orders": {}, **tables, "scoring": scoring, "learners": [learner]}
            yield f"{name}, {title}", name not in _TUNED_ON, spec


def _data_sets(folder: Path) -> dict[str, tuple[dict[str, Any], int]]:
    """For each set, the spec's tables, and the rows of a replay buffer. Files that it needs are put in the folder."""
    if not (folder / "cmp-facade-elements").exists():
        [archive] = (DATA / "cmp-facade-elements").glob("*.tar*")
        with tarfile.open(archive) as images:
            images.extractall(folder, filter="data")
    facades = presets.values("wenzel-2-facades", local_files=True)
    facades["data"]["source"] = str(folder / "cmp-facade-elements")
    usps = {"source": str(DATA / "usps" / "zip.train.gz"), "label": 0, "image_shape": [16, 16], **_ROWS}
    letter = {"source": str(DATA / "letter" / "letter-recognition.data"), "label": 0, **_ROWS}
    cifar = {"source": [str(DATA / "cifar-100" / f"dinov2-{part}.npz") for part in ("train", "test")], "test": 0.25}
    return {
        "USPS": ({"data": usps, "features": _COMPONENTS, "orders": {"increment": 2}}, 100),
        "facades": ({"data": facades["data"], "features": facades["features"] | _COMPONENTS}, 100),
        "letter": ({"data": letter, "orders": {"increment": 2}}, 260),
        "MNIST": (
            {
                "data": {"source": read_mnist("train", 10_000), **_ROWS},
                "features": _COMPONENTS,
                "orders": {"increment": 2},
            },
            100,
        ),
        "CIFAR-100": ({"data": cifar, "features": _COMPONENTS, "orders": {"increment": 10}}, 500),
    }
