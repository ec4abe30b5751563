"""Sources that bring their own split: a folder, or a file of arrays, with a training and a test part."""

import re
from collections.abc import Iterable, Mapping
from typing import TypeVar

from sweeps.data.files import File, is_hidden
from sweeps.data.table import some
from sweeps.spec.data import DataSpec

T = TypeVar("T")
_WORDS = {
    "train": "training|train|trn",
    "test": "testing|test|tst|t10k",
    "validation": "validation|valid|val|dev|evaluation|eval|holdout",
}
_EDGE = "(?<![a-z])|(?<=[a-z])(?=[A-Z])"
_PARTS = {
    part: re.compile(rf"(?:{_EDGE}|(?<=^[xy]))(?<![A-Z]{{2}})(?i:(?:{words})(?:sets?|data|ing)?)(?=[xy]$|[^a-z]|$)")
    for part, words in _WORDS.items()
}
_SHARDS = re.compile(r"(images[-.]idx3-ubyte|\.parquet|\.arrow)(\.gz|\.bz2|\.xz)?$", re.IGNORECASE)
_MOST_OTHER_FOLDERS = 3


def part_of(name: str) -> tuple[str | None, str]:
    """The part that a name stands for, and the rest of the name.

    >>> [part_of(name) for name in ("seg_train", "TestSet", "Xtrain", "val/images", "contest", "strain")]
    [('train', 'seg'), ('test', ''), ('train', 'X'), ('validation', 'images'), (None, 'contest'), (None, 'strain')]
    """
    found = [(part, pattern.sub("", name, count=1)) for part, pattern in _PARTS.items() if pattern.search(name)]
    return (found[0][0], found[0][1].strip("_-/. ")) if len(found) == 1 else (None, name)


def train_and_test(parts: Mapping[str | None, T]) -> dict[str, T]:
    """Those two, if there is a training part and another. Validation rows are for testing only if nothing else is."""
    other = next((name for name in ("test", "validation") if name in parts), None)
    return {"train": parts["train"], "test": parts[other]} if other and "train" in parts else {}


def role_of(part: str | None, is_test_file: bool, spec: DataSpec) -> bool | None:
    """Whether these rows are test rows; None if they are left out. A `test` in the spec overrides a file's split."""
    if part is None:
        return is_test_file
    if is_test_file:
        return True if part == "test" else None
    if "test" not in spec.model_fields_set:
        return part == "test"
    return None if part == "test" and (spec.has_own_test or spec.test == 0) else False


def split_note(origin: str, names: Iterable[str], spec: DataSpec) -> str:
    train, test = names
    use = {True: "for testing", False: "pooled with it, to be split by data.test", None: "left out"}
    return f"{origin} has its own split: {train} is for training, and {test} is {use[role_of('test', False, spec)]}."


def folder_parts(folder: File, spec: DataSpec) -> tuple[list[tuple[str | None, File]], list[str]]:
    """What a folder stands for, each with its part; and notes. Mostly that is itself: a folder of classes."""
    children = _visible(folder := _unwrapped(folder))
    by_part: dict[str | None, list[File]] = {}
    for child in children:
        # torchvision keeps each IDX file both packed and unpacked.
        is_twin = child.packing and any(other.name == child.name[: -len(child.packing)] for other in children)
        if child.is_folder or (_SHARDS.search(child.name) and not is_twin):
            by_part.setdefault(part_of(child.name)[0], []).append(_unwrapped(child))
    parts = train_and_test(by_part)
    if not parts or not _is_split(parts["train"][0], parts["test"][0], len(by_part.get(None, ()))):
        return [(None, folder)], []
    notes = [split_note(folder.name, (some([file.name for file in files], 2) for files in parts.values()), spec)]
    if others := [file.name for files in by_part.values() if files not in parts.values() for file in files]:
        notes.append(f"{folder.name}: left out {some(others)}.")
    return [(part, file) for part, files in parts.items() for file in files], notes


def _is_split(train: File, test: File, n_others: int) -> bool:
    """Classes may be called train and test tube too, but then they hold no folders of the same classes."""
    if not (train.is_folder or test.is_folder):
        return True
    names = [{each.name for each in _visible(side) if each.is_folder} for side in (train, test)]
    return len(names[0] & names[1]) > 0 and len(names[0]) > 1 and n_others <= _MOST_OTHER_FOLDERS


def _visible(folder: File) -> list[File]:
    return [child for child in folder.children() if not is_hidden(child.name)] if folder.is_folder else []


def _unwrapped(folder: File) -> File:
    """Unpacking an archive often leaves a folder of folders within a folder that holds no other."""
    inner = [child for child in _visible(folder) if child.is_folder]
    if len(inner) == 1 and (any(each.is_folder for each in _visible(inner[0])) or inner[0].name in ("raw", "data")):
        return _unwrapped(inner[0])
    return folder
