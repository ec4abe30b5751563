"""A dataset's texts, as a pretrained network takes them."""

from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from typing import Self

import numpy as np

from sweeps.common.arrays import Ints
from sweeps.common.identity import digest
from sweeps.common.machine import usable_memory
from sweeps.features.embedding import VERSION, Embed, Embedding, cache_folder, row_digest
from sweeps.features.text_model import TextModel


@dataclass(frozen=True, eq=False)
class TextEmbedding(Embedding):
    model: TextModel
    texts: np.ndarray

    noun = "text"
    rows_per_block = 512
    rows_timed = 256

    @classmethod
    def of(cls, texts: np.ndarray, name: str, base: Path, gpus: float) -> Self:
        model = TextModel.find(name, base, usable_memory())
        return cls(model, gpus, cache_folder(model.key, VERSION, bool(gpus)), texts)

    @property
    def identity(self) -> str:
        return digest(self.model.key, VERSION, bool(self.gpus))

    def _tried_width(self) -> int:
        return self.model.width()

    def _digests(self) -> np.ndarray:
        return self._digests_of_texts

    @cached_property
    def _digests_of_texts(self) -> np.ndarray:
        return np.array([row_digest(text.encode()) for text in self.texts])

    def _content(self, row: int) -> bytes:
        return str(self.texts[row]).encode()

    def _sizes(self, rows: Ints) -> Ints:
        return np.array([len(text) for text in self.texts[rows]], np.int64)

    def _in_sequence(self, rows: Ints) -> Ints:
        """Texts of like length fill a batch."""
        return rows[np.argsort(self._sizes(rows), kind="stable")]

    def _embedder(self) -> Embed:
        return partial(_embed, self.model, self.device)


def _embed(model: TextModel, device: str, contents: list[np.ndarray]) -> tuple[list[bytes], np.ndarray]:
    encoded = [content.tobytes() for content in contents]
    return list(map(row_digest, encoded)), model.features([each.decode() for each in encoded], device)
