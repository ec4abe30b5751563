"""Gives each row its domain, from a column or from the file that it lies in."""

import posixpath
from collections.abc import Sequence

import numpy as np

from sweeps.common.arrays import Ints
from sweeps.data import limits
from sweeps.data.dataset import Dataset, Domains
from sweeps.data.files import File
from sweeps.data.labels import alike
from sweeps.data.table import some
from sweeps.errors import InputError


def domains_by_column(dataset: Dataset, names: Sequence[str], codes: Ints) -> None:
    _assign(dataset, names, codes, "data.domain")
    dataset.warnings += [
        f"The domains {some(spellings)} are separate, but may be spellings of one." for spellings in alike(names)
    ]


def domains_by_file(dataset: Dataset, sources: Sequence[File], tests: Sequence[File], files_of_rows: Ints) -> None:
    """`files_of_rows` counts through the sources and then the tests, which pair up in that order."""
    if len(sources) < 2:
        raise InputError("data.domain_by_file needs several files or folders in data.source, as a list or a glob.")
    if len(tests) not in (0, len(sources)):
        raise InputError(
            f"With data.domain_by_file, data.test needs one file for each of the {len(sources)} in data.source, "
            f"and it has {len(tests)}. A fraction splits each file instead."
        )
    names = _names(sources)
    _assign(dataset, names, files_of_rows % len(sources), "data.domain_by_file")
    if tests:
        pairs = [f"{name}: {test}" for name, test in zip(names, _names(tests), strict=True)]
        dataset.notes.append(f"The domains take their test files in turn: {some(pairs, 10)}.")


def _names(files: Sequence[File]) -> list[str]:
    """The files' names without their extensions, or else the parts of their paths in which they differ."""
    stems = [
        file.name if file.is_folder else file.name[: len(file.name) - len(file.extension + file.packing)]
        for file in files
    ]
    if len(set(stems)) == len(files):
        return stems
    paths = [file.path.rstrip("/").split("/") for file in files]
    if len(set(map(tuple, paths))) < len(files):
        raise InputError("A file is named twice, and so cannot be one domain of data.domain_by_file.")
    head, tail = (len(posixpath.commonprefix([parts[::way] for parts in paths])) for way in (1, -1))
    names = ["/".join(parts[head : len(parts) - tail]) for parts in paths]
    return names if all(names) else ["/".join(parts[head:]) for parts in paths]


def _assign(dataset: Dataset, names: Sequence[str], codes: Ints, key: str) -> None:
    present, of_row, counts = np.unique(codes, return_inverse=True, return_counts=True)
    if len(present) < 2:
        raise InputError(f"{key} gives only one domain, {names[present[0]]!r}, and an order needs two.")
    limits.check_limit(key, len(present), limits.MAX_DOMAINS, "domains")
    dataset.domains = Domains([names[code] for code in present], of_row)
    sizes = [f"{name} ({count:,})" for name, count in zip(dataset.domains.names, counts, strict=True)]
    dataset.notes.append(
        f"{len(sizes):,} domains, with their rows: {', '.join(sizes[:20])}{', ...' * (len(sizes) > 20)}."
    )
