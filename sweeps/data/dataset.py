"""Labelled rows, as read and before anything is fitted."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from sweeps.common.arrays import Split
from sweeps.common.identity import digest
from sweeps.data.columns.labels import find_class
from sweeps.data.copies import find_copies
from sweeps.data.finding.files import File
from sweeps.data.groups import renumbered
from sweeps.data.images.tones import USUAL_TONES, Tones
from sweeps.data.row_format import RowFormat
from sweeps.data.targets import Targets
from sweeps.spec.section import Label

COMMON_IMAGE_SHAPE = (32, 32)
OF_NO_DOMAIN = -1  # a test row that all domains are scored on
_BY_ROW = ("y", "file_index", "numbers", "categories", "texts", "images", "source_rows", "image_files", "colours")
_BLOCK_VALUES = 1 << 20
_MANY_COPIES = 0.01  # as a share of the rows


class Domains(NamedTuple):
    """The sites, batches or months that rows come from."""

    names: Sequence[str]
    of_row: np.ndarray

    @property
    def share_test_rows(self) -> bool:
        return bool((self.of_row == OF_NO_DOMAIN).any())

    def take(self, rows: np.ndarray) -> "Domains":
        return Domains(self.names, self.of_row[rows])


@dataclass(eq=False)
class Dataset:
    """All rows of a spec's source, followed by those of its test files; or all in the order of data.time."""

    name: str
    classes: tuple[str, ...]
    y: np.ndarray
    groups: np.ndarray | None
    file_index: np.ndarray  # the position of each row's file in data.source, with globs expanded; -1 for test files
    numbers: np.ndarray  # rows by number columns or pixels, with NaN for missing
    categories: np.ndarray  # rows by text columns, as codes
    texts: np.ndarray | None = None  # a string for each row
    images: list[np.ndarray] | None = None  # of a folder, each of its own size; thumbnails if only networks look
    image_shape: tuple[int, ...] | None = None  # of a row of `numbers`, or the default size for `images`
    pixel_range: float = 1.0  # what pixels are divided by, unless features.divide says otherwise
    domains: Domains | None = None
    source_rows: np.ndarray | None = None  # each row's number before any were left out or sorted
    image_files: list[File] | None = None  # a network reads them again, in colour and at full size
    size_of_files: tuple[int, ...] | None = None  # their height and width, if they are all of one small size
    colours: np.ndarray | None = None  # for a network, the images that `numbers` holds in grey
    hog_in_colour: bool = False  # else HOG takes grey, even where other features take the colours
    tones: Tones = USUAL_TONES  # of image files that have more than 8 bits
    content: str = ""  # the hash of a folder's rows, taken as its images are read
    has_own_test: bool = False  # its test rows came apart from the others, and are not split from them
    targets: Targets = field(default_factory=lambda: Targets.of_labels(()))
    row_format: RowFormat = field(default_factory=RowFormat)
    notes: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    extractions: dict[str, np.ndarray] = field(default_factory=dict, repr=False)  # the latest setting's features
    image_digests: dict[float, np.ndarray] = field(default_factory=dict, repr=False)  # by the pixels' divisor

    @property
    def n_features(self) -> int:
        """Feature columns before one-hot encoding, or pixel values of an image."""
        if self.image_shape:
            return int(np.prod(self.image_shape))
        return self.numbers.shape[1] + self.categories.shape[1] + len(self.row_format.sentences)

    @cached_property
    def originals(self) -> np.ndarray | None:
        """For each row, the first of which it is a copy, or itself. None if the data has no copies."""
        return find_copies(self.y, [self.numbers, self.categories], self.images, self.texts)

    @cached_property
    def inseparable(self) -> np.ndarray | None:
        """Numbers for the sets of rows that no fold may divide: the groups or, if there are many, the copies."""
        if self.groups is not None or self.originals is None:
            return self.groups
        sets = renumbered(self.originals)
        return sets if sets.max() < (1 - _MANY_COPIES) * len(sets) else None

    def take(self, rows: np.ndarray) -> "Dataset":
        """These rows alone, without groups and domains."""
        changes: dict[str, Any] = {"groups": None, "domains": None, "extractions": {}, "image_digests": {}}
        for name in _BY_ROW:
            if (values := getattr(self, name)) is not None:
                changes[name] = values[rows] if isinstance(values, np.ndarray) else [values[row] for row in rows]
        return replace(self, **changes)

    def count_copied(self, split: Split) -> int:
        """The test rows that have a copy among the training rows."""
        if self.originals is None:
            return 0
        return int(np.isin(self.originals[split.test], self.originals[split.train]).sum())

    def in_source(self, split: Split) -> Split:
        """The same rows, by their numbers in the source and then in its test files."""
        return split if self.source_rows is None else Split(*(np.sort(self.source_rows[rows]) for rows in split))

    def strata(self) -> np.ndarray:
        """Each row's class or, with domains, a number for its class within its domain."""
        if self.domains is None:
            return self.y
        return np.unique(self.domains.of_row * len(self.classes) + self.y, return_inverse=True)[1]

    def class_index(self, label: Label, where: str) -> int:
        """The index of the class that a label in the spec key `where` means."""
        return find_class(self.classes, label, where)

    @cached_property
    def fingerprint(self) -> str:
        """An id of the values, labels, groups and domains. File names, formats and column names do not enter it."""
        shapes, content = (self.numbers.shape, self.categories.shape), self.content or self.row_hash().hexdigest()
        domains = [(self.domains.names, self.domains.of_row.tolist())] if self.domains else []
        return digest(self.classes, *shapes, self.image_shape, content, *domains)

    def row_hash(self) -> "hashlib._Hash":
        """Of all that the rows hold but a folder's images."""
        content = hashlib.sha256()
        for codes in (self.y, self.file_index, self.categories, self.groups):
            content.update(b"" if codes is None else np.ascontiguousarray(codes, "<i8").tobytes())
        step = max(1, _BLOCK_VALUES // max(1, self.numbers.shape[1]))
        for start in range(0, len(self.numbers), step):
            block = np.add(self.numbers[start : start + step], 0.0, dtype="<f8")  # adding zero turns -0.0 into 0.0
            block[np.isnan(block)] = np.nan
            content.update(block.tobytes())
        if self.texts is not None:
            content.update("\n".join(self.texts).encode())
        return content
