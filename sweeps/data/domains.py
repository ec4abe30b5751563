"""Gives each row its domain, from a column or from the file that it lies in."""

import posixpath
from collections.abc import Sequence

import numpy as np

from sweeps.common.arrays import Ints
from sweeps.data import limits
from sweeps.data.columns.labels import Coded, misspelt
from sweeps.data.dataset import OF_NO_DOMAIN, Dataset, Domains
from sweeps.data.finding.files import File
from sweeps.data.table import some
from sweeps.errors import InputError, refuse_repeats
from sweeps.spec.section import Label


def domains_by_column(dataset: Dataset, names: Sequence[str], codes: Ints) -> None:
    if spellings := misspelt(Coded(list(names), codes)):
        raise InputError(
            f"data.domain has the values {spellings}, which may be spellings of one. "
            "Make them alike or, if they are separate domains, give one another name."
        )
    is_test = dataset.file_index < 0
    if is_test.any() and not np.intersect1d(codes[is_test], codes[~is_test]).size:
        codes = np.where(is_test, OF_NO_DOMAIN, codes)
    _assign(dataset, names, codes, "data.domain")


def domains_by_file(dataset: Dataset, sources: Sequence[File], tests: Sequence[File], files_of_rows: Ints) -> None:
    """`files_of_rows` counts through the sources and then the tests: one for all sources, or one for each in turn."""
    if len(sources) < 2:
        raise InputError("data.domain_by_file needs several files or folders in data.source, as a list or a glob.")
    if len(tests) not in (0, 1, len(sources)):
        raise InputError(
            f"With data.domain_by_file, data.test needs one file for each of the {len(sources)} in data.source, "
            f"or one for all, and it has {len(tests)}. A fraction splits each file instead."
        )
    names = _names(sources)
    codes = files_of_rows % len(sources)
    if len(tests) == 1:
        codes[files_of_rows == len(sources)] = OF_NO_DOMAIN
    _assign(dataset, names, codes, "data.domain_by_file")
    if len(tests) > 1:
        pairs = [f"{name}: {test}" for name, test in zip(names, _names(tests), strict=True)]
        dataset.notes.append(f"The domains are paired with the test files in their order: {some(pairs, 10)}.")


def named_domains(labels: Sequence[Label]) -> Domains:
    """Domains without rows."""
    names = list(map(str, labels))
    if len(names) < 2 or not all(map(str.strip, names)):
        raise InputError("data.domains needs two names or more, and none of them empty.")
    limits.check_limit("data.domains", len(names), limits.MAX_DOMAINS, "domains")
    refuse_repeats(names, "data.domains")
    return Domains(names, np.empty(0, np.int64))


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
    has_domain = codes != OF_NO_DOMAIN
    present, counts = np.unique(codes[has_domain], return_counts=True)
    of_row = np.where(has_domain, np.searchsorted(present, codes), OF_NO_DOMAIN)
    if len(present) < 2:
        raise InputError(f"{key} gives only one domain, {names[present[0]]!r}, and an order needs two.")
    limits.check_limit(key, len(present), limits.MAX_DOMAINS, "domains")
    dataset.domains = Domains([names[code] for code in present], of_row)
    sizes = [f"{name} ({count:,})" for name, count in zip(dataset.domains.names, counts, strict=True)]
    dataset.notes.append(
        f"{len(sizes):,} domains, with their rows: {', '.join(sizes[:20])}{', ...' * (len(sizes) > 20)}."
    )
    if dataset.domains.share_test_rows:
        dataset.notes.append(
            "The test rows belong to none of the domains, so every step is scored on them all. "
            "Forgetting and transfer need each domain's own test rows, and are not measured."
        )
