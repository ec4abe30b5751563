"""Which rows a sweep trained and tested on."""

import io
import zipfile
from contextlib import suppress

import numpy as np

from sweeps.common.arrays import Split
from sweeps.store.folder import Folder

_FILE = ".ordersweep-split.npz"


def write_split(folder: Folder, split: Split | None) -> None:
    stored = read_split(folder)
    if split and not (stored and all(map(np.array_equal, stored, split))):
        np.savez_compressed(content := io.BytesIO(), train=split.train, test=split.test)
        folder.write(_FILE, content.getvalue())


def read_split(folder: Folder) -> Split | None:
    with suppress(FileNotFoundError, zipfile.BadZipFile, ValueError, EOFError, KeyError):
        arrays = np.load(io.BytesIO(folder.read(_FILE)))
        return Split(arrays["train"], arrays["test"])
    return None
