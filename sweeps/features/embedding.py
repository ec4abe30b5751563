"""A pretrained network's features of a dataset's images or texts. Each is computed once, and kept for all sweeps."""

import hashlib
import logging
import math
import os
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import ClassVar

import numpy as np
from platformdirs import user_cache_path

from learners.pretrained.files import ModelError, ModelFiles
from sweeps.common.arrays import Ints
from sweeps.common.identity import digest
from sweeps.common.wording import counted
from sweeps.errors import InputError, RunError
from sweeps.execution.cached_map import Arrays, CachedMap, MapFunction, Span, spans, stored_results
from sweeps.execution.gpus import require_cuda
from sweeps.store.folder import Folder

log = logging.getLogger(__name__)
VERSION = 1  # raise it when a change alters the features
_BYTES_PER_ROUND = 2**27  # of rows that the driver holds at once
_CACHE_ADVICE = " ORDERSWEEP_CACHE names another folder for the features."

# The digests and the features of some rows, from their bytes. It runs on a worker.
Embed = Callable[[list[np.ndarray]], tuple[list[bytes], np.ndarray]]


def cache_folder(*key: object) -> Folder:
    root = Path(os.environ.get("ORDERSWEEP_CACHE") or user_cache_path("ordersweep"))
    return Folder.at(root / "features" / digest(*key))


@contextmanager
def naming(key: str) -> Iterator[None]:
    """A pretrained model's refusal becomes one of this key of the spec."""
    try:
        yield
    except ModelError as error:
        raise InputError(f"{key}: {error}") from error.__cause__


def row_digest(content: bytes, shape: tuple[int, ...] | None = None) -> bytes:
    return hashlib.sha256(f"{shape}".encode() + content).hexdigest()[:32].encode()


@dataclass(frozen=True, eq=False)
class Embedding(ABC):
    """One model on one dataset."""

    model: ModelFiles
    gpus: float
    cache: Folder

    noun: ClassVar[str]
    rows_per_block: ClassVar[int]
    rows_timed: ClassVar[int]

    @property
    def device(self) -> str:
        return "cuda" if self.gpus else "cpu"

    @property
    @abstractmethod
    def identity(self) -> str:
        """What it adds to a trial's id."""

    @abstractmethod
    def _tried_width(self) -> int:
        """From loading the model, which checks it."""

    @abstractmethod
    def _digests(self) -> np.ndarray:
        """The `row_digest` of each row."""

    @abstractmethod
    def _content(self, row: int) -> bytes: ...

    @abstractmethod
    def _sizes(self, rows: Ints) -> Ints:
        """About the bytes of their contents."""

    @abstractmethod
    def _embedder(self) -> Embed: ...

    def _in_sequence(self, rows: Ints) -> Ints:
        """As they are best computed."""
        return np.sort(rows)

    def width(self) -> int:
        """The number of features."""
        with self.cache.explaining_errors(InputError, _CACHE_ADVICE):
            stored = next(stored_results(self.cache), None)
        return self._tried_width() if stored is None else stored["features"].shape[1]

    def missing_rows(self) -> Ints:
        """Those whose features the cache lacks, without their copies."""
        digests, first_rows = np.unique(self._digests(), return_index=True)
        is_known = np.zeros(len(digests), bool)
        with self.cache.explaining_errors(InputError, _CACHE_ADVICE):
            for block in stored_results(self.cache):
                is_known[np.searchsorted(digests, np.intersect1d(digests, block["digests"]))] = True
                if is_known.all():
                    break
        return first_rows[~is_known]

    def seconds_per_row(self, rows: Ints) -> float:
        """As timed on a few of these."""
        timed = rows[:: math.ceil(len(rows) / self.rows_timed)]
        contents = [np.frombuffer(self._content(row), np.uint8) for row in timed]
        embed = self._embedder()
        embed(contents[:1])  # loads the model
        start = time.process_time()
        embed(contents)
        return (time.process_time() - start) / len(contents)

    def features(self, width: int, cached_map: CachedMap) -> np.ndarray:
        """A row for each row of the data."""
        digests, first_rows, position_of_row = np.unique(self._digests(), return_index=True, return_inverse=True)
        features, is_known = np.empty((len(digests), width), np.float32), np.zeros(len(digests), bool)

        def take(block: Arrays) -> None:
            at = np.searchsorted(digests, block["digests"]) % len(digests)
            wanted = digests[at] == block["digests"]
            features[at[wanted]], is_known[at[wanted]] = block["features"][wanted], True

        lasting = replace(cached_map, folder=self.cache, versions=None, only_reads=False)
        with self.cache.explaining_errors(RunError, _CACHE_ADVICE):
            for block in stored_results(self.cache):
                take(block)
                if is_known.all():
                    break
            if len(missing := self._in_sequence(first_rows[~is_known])):
                names = self.model.name, counted(len(missing), self.noun), self.cache.location
                log.info("Running %s on %s. Their features are kept in %s.", *names)
            for rows in self._rounds(missing):
                for block in self._computed(rows, lasting):
                    take(block)
        return features[position_of_row]

    def map_blocks(
        self, cached_map: CachedMap, key: str | None, function: Callable[[Span], Arrays], n_rows: int
    ) -> list[Arrays]:
        """The function's result for each block of rows, from workers that have loaded the model on its device."""
        resources = cached_map.resources.model_copy(update={"gpus": self.gpus})
        task = MapFunction(key, function, partial(_load, self.model, self.device))
        calls = [(task, spans(n_rows, self.rows_per_block))]
        return replace(cached_map, resources=resources).compute("Network features", calls)[0]

    def _rounds(self, rows: Ints) -> Iterator[Ints]:
        rounds = np.cumsum(self._sizes(rows), dtype=np.int64) // _BYTES_PER_ROUND
        return (rows[rounds == number] for number in np.unique(rounds))

    def _computed(self, rows: Ints, cached_map: CachedMap) -> list[Arrays]:
        contents = [self._content(row) for row in rows]
        ends = np.cumsum([0, *map(len, contents)])
        joined = np.frombuffer(b"".join(contents), np.uint8)  # an array is shared between a node's workers
        contents.clear()
        block = partial(_embed_block, self._embedder(), self.model.name, joined, ends)
        key = hashlib.sha256(self._digests()[rows].tobytes()).hexdigest()
        return self.map_blocks(cached_map, key, block, len(rows))


def _load(model: ModelFiles, device: str) -> None:
    if device != "cpu":
        require_cuda()
    model.load(device)


def _embed_block(embed: Embed, model: str, joined: np.ndarray, ends: Ints, span: Span) -> Arrays:
    digests, features = embed([joined[ends[at] : ends[at + 1]] for at in range(*span)])
    if not np.isfinite(features).all():
        raise ValueError(f"{model} gave features that are not finite.")
    return {"digests": np.array(digests), "features": features}
