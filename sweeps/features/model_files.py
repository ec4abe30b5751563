"""The files of a Hugging Face model: fetched, identified, and sent to the workers."""

import hashlib
import importlib.util
import json
import tempfile
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar, Self

import numpy as np

from sweeps.common.identity import digest
from sweeps.errors import InputError

CONFIG = "config.json"
_WEIGHTS = ("model.safetensors", "model-*-of-*.safetensors")
_INDEX = "model.safetensors.index.json"
_loaded: dict[str, Any] = {}  # the one that this process used last

Fetch = Callable[[str], Path | None]  # a file of the model by its name, or None if it has none


@dataclass(frozen=True)
class ModelFiles(ABC):
    """A model's settings and weights. They travel to the workers, which so need neither the hub nor the folder."""

    name: str
    contents: dict[str, np.ndarray]  # as bytes, mapped from the disk
    key: str

    packages: ClassVar[Sequence[str]] = ("torch", "transformers")

    @classmethod
    def find(cls, name: str, base: Path) -> Self:
        """The folder of that name, or else the hub's model, which is fetched once."""
        for package in cls.packages:
            if not importlib.util.find_spec(package):
                raise InputError(f'features.network needs {package}. In a clone, run: pip install ".[pretrained]"')
        if not (folder := base / Path(name).expanduser()).is_dir():
            folder = cls._fetched(name)
        if not (folder / CONFIG).is_file():
            raise InputError(f"features.network: {name} has no {CONFIG}, which a model of transformers has.")
        settings = cls._other_files(name, lambda file: folder / file if (folder / file).is_file() else None)
        if not (weights := sorted(file for pattern in _WEIGHTS for file in folder.glob(pattern))):
            raise InputError(
                f"features.network: {name} has no model.safetensors. Other formats can run code, and are not loaded."
            )
        files = [folder / CONFIG, *settings, *folder.glob(_INDEX), *weights]
        if empty := [file.name for file in files if not file.stat().st_size]:
            raise InputError(f"features.network: the file {empty[0]} of {name} is empty.")
        contents = {file.relative_to(folder).as_posix(): np.asarray(np.memmap(file, mode="r")) for file in files}
        hashes = {file: hashlib.sha256(data.data).hexdigest() for file, data in contents.items()}
        return cls(name, contents, digest(hashes))

    @classmethod
    @abstractmethod
    def _other_files(cls, name: str, fetch: Fetch) -> list[Path]:
        """Those that it needs besides its config and its weights. Refuses a model of another kind."""

    @abstractmethod
    def _load(self, folder: str, on_gpu: bool) -> Any:
        """The model in memory, from a folder of its files."""

    def load(self, on_gpu: bool = False) -> Any:
        if (key := f"{self.key} {on_gpu}") not in _loaded:
            _loaded.clear()
            _loaded[key] = self.load_anew(on_gpu)
        return _loaded[key]

    def load_anew(self, on_gpu: bool = False) -> Any:
        with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder, _quiet():
            for name, content in self.contents.items():
                Path(folder, name).parent.mkdir(exist_ok=True)
                content.tofile(Path(folder, name))
            return self._load(folder, on_gpu)

    def settings(self, file: str) -> dict[str, Any]:
        try:
            return dict(json.loads(self.contents[file].tobytes())) if file in self.contents else {}
        except (ValueError, TypeError):
            raise InputError(f"features.network: the file {file} of {self.name} is damaged.") from None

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
        except InputError:
            raise
        except Exception as error:  # the hub's client has many classes, and those of its HTTP library besides
            raise InputError(
                f"features.network: {name!r} is no folder, and could not be fetched from Hugging Face "
                f"({str(error).strip().partition(chr(10))[0]:.200}). Check the name and the network, or name a folder."
            ) from error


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
