"""The rule for labels: numbers match and sort by value, and anything else is text as written."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from decimal import Decimal

import numpy as np
import pyarrow as pa

from sweeps.common.wording import counted
from sweeps.data.columns.cells import MISSING_NUMBER
from sweeps.data.table import RawColumn, folded, some
from sweeps.errors import InputError, did_you_mean
from sweeps.spec.section import Label

_NUMBER = re.compile(r"[-+]?(?:[0-9]{1,40}(?:\.[0-9]{0,60})?|\.[0-9]{1,60})(?:[eE][-+]?0?[0-9]{1,2})?")
_RARE_SHARE = 0.2


@dataclass(frozen=True)
class Coded:
    """A column as its distinct values, and each row's index into them (-1 where it has none)."""

    names: list[str]
    codes: np.ndarray

    @classmethod
    def of(cls, column: RawColumn) -> "Coded":
        """The values of a column as they are spelt. Accents take their composed form, as keyboards type them."""
        if isinstance(column, np.ndarray):
            values, codes = np.unique(column, return_inverse=True)
            names = ["" if value != value else str(value) for value in values]
        else:
            coded = column.cast(pa.large_string()).fill_null("").dictionary_encode()
            names = [unicodedata.normalize("NFC", name) for name in coded.dictionary.to_pylist()]
            codes = coded.indices.to_numpy()
        distinct = sorted(set(names) - {""})
        return cls(distinct, cls(names, codes).recoded(distinct))

    def recoded(self, names: list[str]) -> np.ndarray:
        """The rows' indices into other names; -1 for values that are not among them."""
        index = {name: i for i, name in enumerate(names)}
        return np.array([*(index.get(name, -1) for name in self.names), -1], np.int64)[self.codes]


def pool(files: list[Coded]) -> Coded:
    """The labels of several files as one sorted set.

    >>> pool([Coded(["10", "6.0000"], np.array([1, 0])), Coded(["6"], np.array([0]))])
    Coded(names=['6', '10'], codes=array([0, 1, 0]))
    """
    if all(_NUMBER.fullmatch(name) for file in files for name in file.names):
        twice = {value for file in files for value, names in _spellings(file.names).items() if len(names) > 1}
        files = [
            Coded([name if Decimal(name) in twice else _shown(Decimal(name)) for name in file.names], file.codes)
            for file in files
        ]
        names = sorted({name for file in files for name in file.names}, key=lambda name: (Decimal(name), name))
    else:
        names = sorted({name for file in files for name in file.names})
    return Coded(names, np.concatenate([file.recoded(names) for file in files]))


def find_class(classes: Sequence[str], label: Label, where: str, noun: str = "class") -> int:
    """The index of the class, or other `noun`, that a spec's label means. `where` is the spec key, for messages."""
    text = unicodedata.normalize("NFC", str(label))
    if text in classes:
        return classes.index(text)
    if _NUMBER.fullmatch(text) and all(map(_NUMBER.fullmatch, classes)):
        equal = _spellings(classes).get(Decimal(text), [])
        if len(equal) == 1:
            return classes.index(equal[0])
        if equal:
            raise InputError(f"{where}: {label!r} could be any of {some(equal)}. Write one as text.")
    raise InputError(f"{where}: the data has no {noun} {label!r}. {did_you_mean(text, classes)}")


def without_missing_markers(files: list[Coded], markers: Sequence[str]) -> list[Coded]:
    """Among numbers, a marker such as NA or ? is a missing value. Among words it may be a name."""
    names = {name for file in files for name in file.names}
    words = {name for name in names if not _NUMBER.fullmatch(name)}
    missing = words & set(markers)
    if len(names - words) > 1 and all(word.lower() in MISSING_NUMBER for word in words - missing):
        missing = words
    kept = [[name for name in file.names if name not in missing] for file in files]
    return [Coded(own, file.recoded(own)) for own, file in zip(kept, files, strict=True)]


def misspelt(coded: Coded) -> str:
    """Names that look like one name spelt in several ways, with their rows; or nothing.

    Single letters and numbers, such as a and A or 1.1 and 1.10, may well differ, unless one of them is rare.
    """
    n_rows = _count_rows(coded)
    for names in alike([name for name in coded.names if n_rows[name]]):
        counts = [n_rows[name] for name in names]
        if not _are_codes(names) or min(counts) < _RARE_SHARE * max(counts):
            return " and ".join(f"{name!r} ({counted(n_rows[name], 'row')})" for name in names[:3])
    return ""


def with_one_spelling(coded: Coded) -> tuple[Coded, list[list[str]]]:
    """Words that differ only in letter case or spaces as the commonest of them; and the sets of such words."""
    merged = [names for names in alike(coded.names) if not _are_codes(names)]
    if not merged:
        return coded, []
    n_rows = _count_rows(coded)
    usual = {name: max(names, key=lambda each: (n_rows[each], each)) for names in merged for name in names}
    respelt = Coded([usual.get(name, name) for name in coded.names], coded.codes)
    distinct = sorted(set(respelt.names))
    return Coded(distinct, respelt.recoded(distinct)), merged


def _are_codes(names: Sequence[str]) -> bool:
    return all(len(name) == 1 or _NUMBER.fullmatch(name) for name in names)


def _count_rows(coded: Coded) -> dict[str, int]:
    counts = np.bincount(coded.codes + 1, minlength=len(coded.names) + 1)[1:]
    return dict(zip(coded.names, counts.tolist(), strict=True))


def label_warnings(classes: Sequence[str]) -> list[str]:
    """Classes that may be one class spelt in two ways, or no class at all."""
    warnings = [
        f"The labels {some(names)} are separate classes, but may be spellings of one." for names in alike(classes)
    ]
    words = [name for name in classes if not _NUMBER.fullmatch(name)]
    if len(words) == 1 and len(classes) > 2:
        warnings.append(f"All labels but {words[0]!r} are numbers. It counts as a class, and labels sort as text.")
    return warnings


def alike(names: Sequence[str]) -> list[list[str]]:
    """Sets of names that are one number, or one word but for letter case, spaces and a full stop.

    >>> alike(["1", "01", "cat", "Cat.", "dog"])
    [['1', '01'], ['cat', 'Cat.']]
    """
    sets = defaultdict(list)
    for name in names:
        sets[Decimal(name) if _NUMBER.fullmatch(name) else folded(name).rstrip(".")].append(name)
    return [names for names in sets.values() if len(names) > 1]


def _spellings(names: Sequence[str]) -> dict[Decimal, list[str]]:
    by_value = defaultdict(list)
    for name in names:
        by_value[Decimal(name)].append(name)
    return by_value


def _shown(value: Decimal) -> str:
    return str(int(value)) if value == int(value) else format(value, "f").rstrip("0")
