"""Public datasets that are too large, or not ours, to keep in the repository."""

import os
from pathlib import Path

import pytest

ROOT = Path(os.environ.get("ORDERSWEEP_DATA", Path(__file__).parents[2] / "shared" / "data"))


def shared_path(relative):
    """The path of a dataset; skips the calling test where it is absent."""
    path = ROOT / relative
    if not path.exists():
        pytest.skip(f"dataset {relative} is absent; ORDERSWEEP_DATA names the folder that holds it")
    return path
