"""A part of CIFAR-100 (Krizhevsky 2009): 40 images of each class, and DINOv2's features of 200."""

import tarfile
from pathlib import Path

from benchmarks.harness import DATA

STORED_FEATURES = DATA / "cifar-100" / "dinov2-train.npz", DATA / "cifar-100" / "dinov2-test.npz"


def cifar_images(scratch: Path) -> Path:
    """Unpacks them, and returns the folder that holds train/ and test/."""
    with tarfile.open(DATA / "cifar-100" / "images.tar.gz") as archive:
        archive.extractall(scratch, filter="data")
    return scratch / "cifar-100"
