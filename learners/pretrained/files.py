"""The files of a Hugging Face model: fetched, identified, and sent to the workers."""

import hashlib
import importlib.util
import json
import math
import tempfile
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar, Self

import numpy as np
import psutil

CONFIG = "config.json"
_WEIGHTS = ("model.safetensors", "model-*-of-*.safetensors")
_INDEX = "model.safetensors.index.json"
_LONGEST_HEADER = 100_000_000  # as the format has it
_COPIES_WHILE_LOADING = 2
_loaded: dict[str, Any] = {}  # the one that this process used last

Fetch = Callable[[str], Path | None]  # a file of the model by its name, or None if it has none


class ModelError(ValueError):
    """A pretrained model that cannot be used. The message names the cause."""


def require_packages(user: str, packages: Sequence[str]) -> None:
    for package in packages:
        if not importlib.util.find_spec(package):
            raise ModelError(f'{user} needs {package}. In a clone, run: pip install ".[pretrained]"')


@dataclass(frozen=True)
class ModelFiles(ABC):
    """A model's settings and weights. They travel to the workers, which so need neither the hub nor the folder."""

    name: str
    contents: dict[str, np.ndarray]  # as bytes, mapped from the disk
    key: str

    packages: ClassVar[Sequence[str]] = ("torch", "transformers")

    @classmethod
    def find(cls, name: str, base: Path, memory: int | None = None) -> Self:
        """The folder of that name, or else the hub's model, which is fetched once.

        `memory` is the bytes that there are to load it in; by default this machine's.
        """
        require_packages(name, cls.packages)
        if not (folder := base / Path(name).expanduser()).is_dir():
            folder = cls._fetched(name)
        if not (folder / CONFIG).is_file():
            raise ModelError(f"{name} has no {CONFIG}, which a model of transformers has.")
        settings = cls._other_files(name, lambda file: folder / file if (folder / file).is_file() else None)
        if not (weights := sorted(file for pattern in _WEIGHTS for file in folder.glob(pattern))):
            raise ModelError(f"{name} has no model.safetensors. Other formats can run code, and are not loaded.")
        files = [folder / CONFIG, *settings, *folder.glob(_INDEX), *weights]
        if empty := [file.name for file in files if not file.stat().st_size]:
            raise ModelError(f"the file {empty[0]} of {name} is empty.")
        contents = {file.relative_to(folder).as_posix(): np.asarray(np.memmap(file, mode="r")) for file in files}
        memory = memory or psutil.virtual_memory().total
        if (n_bytes := _loaded_bytes(name, contents)) > memory // _COPIES_WHILE_LOADING:
            raise ModelError(
                f"{name} is too large for the memory. Its weights take {n_bytes / 1e9:,.1f} GB, and twice that while "
                f"they are loaded. There are {memory / 1e9:,.1f} GB. Choose a smaller model."
            )
        hashes = {file: hashlib.sha256(data.data).hexdigest() for file, data in contents.items()}
        listing = json.dumps([hashes], sort_keys=True, separators=(",", ":"))
        return cls(name, contents, hashlib.sha256(listing.encode()).hexdigest()[:20])

    @property
    def loaded_bytes(self) -> int:
        """The memory that its weights take."""
        return _loaded_bytes(self.name, self.contents)

    @classmethod
    @abstractmethod
    def _other_files(cls, name: str, fetch: Fetch) -> list[Path]:
        """Those that it needs besides its config and its weights. Refuses a model of another kind."""

    @abstractmethod
    def _load(self, folder: str, device: str) -> Any:
        """The model in memory, from a folder of its files."""

    def load(self, device: str = "cpu") -> Any:
        """The process keeps the last model that it loaded, for all callers."""
        if (key := f"{self.key} {device.removesuffix(':0')}") not in _loaded:
            _loaded.clear()
            _loaded[key] = self.load_anew(device)
        return _loaded[key]

    def load_anew(self, device: str = "cpu") -> Any:
        import torch

        with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder, _quiet():
            for name, content in self.contents.items():
                Path(folder, name).parent.mkdir(exist_ok=True)
                content.tofile(Path(folder, name))
            with torch.random.fork_rng([]):  # a run's random numbers must not depend on whether it had to load
                torch.default_generator.seed()  # so that a weight which the files lack shows, by differing each time
                return self._load(folder, device)

    def __deepcopy__(self, _memo: dict[int, Any]) -> Self:
        return self

    def settings(self, file: str) -> dict[str, Any]:
        try:
            return dict(json.loads(self.contents[file].tobytes())) if file in self.contents else {}
        except (ValueError, TypeError):
            raise ModelError(f"the file {file} of {self.name} is damaged.") from None

    @classmethod
    def _fetched(cls, name: str) -> Path:
        """File by file, since a mirror of the hub may not list a model's files."""
        from huggingface_hub import hf_hub_download
        from huggingface_hub.errors import EntryNotFoundError

        def fetch(file: str) -> Path | None:
            with suppress(EntryNotFoundError):
                return Path(hf_hub_download(name, file))
            return None

        try:
            folder = Path(hf_hub_download(name, CONFIG)).parent
            cls._other_files(name, fetch)
            if not fetch(_WEIGHTS[0]) and (index := fetch(_INDEX)):
                for shard in sorted(set(json.loads(index.read_bytes())["weight_map"].values())):
                    hf_hub_download(name, shard)
            return folder
        except ModelError:
            raise
        except Exception as error:  # the hub's client has many classes, and those of its HTTP library besides
            raise ModelError(
                f"{name!r} is no folder, and could not be fetched from Hugging Face "
                f"({str(error).strip().partition(chr(10))[0]:.200}). Check the name and the network, or name a folder."
            ) from error


def _loaded_bytes(name: str, contents: dict[str, np.ndarray]) -> int:
    """In 32 bits. A safetensors file begins with the length of a header, which lists its tensors in JSON."""
    n_values = 0
    for file, data in contents.items():
        if file.endswith(".safetensors"):
            try:
                length = min(int.from_bytes(data[:8].tobytes(), "little"), _LONGEST_HEADER)
                tensors = json.loads(data[8 : 8 + length].tobytes())
                n_values += sum(math.prod(each["shape"]) for key, each in tensors.items() if key != "__metadata__")
            except (ValueError, LookupError, TypeError, AttributeError):
                raise ModelError(f"the file {file} of {name} is damaged, or holds no safetensors.") from None
    return 4 * n_values


@contextmanager
def _quiet() -> Iterator[None]:
    """transformers reports each unused weight, and draws progress bars."""
    from transformers.utils import logging

    level, has_bars = logging.get_verbosity(), logging.is_progress_bar_enabled()
    logging.set_verbosity_error()
    logging.disable_progress_bar()
    try:
        yield
    finally:
        logging.set_verbosity(level)
        if has_bars:
            logging.enable_progress_bar()
