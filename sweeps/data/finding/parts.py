"""Sources that bring their own split: a folder, or a file of arrays, with a training and a test part."""

import re
from collections.abc import Callable, Iterable, Mapping
from typing import TypeVar

from sweeps.data.finding.files import File, is_hidden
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


def folder_parts(
    folder: File, spec: DataSpec, has_labels: Callable[[File, DataSpec], bool]
) -> tuple[list[tuple[str | None, File]], list[str]]:
    """What a folder stands for, each with its part; and notes. Mostly that is itself: a folder of classes."""
    children = _visible(folder := _unwrapped(folder))
    by_part: dict[str | None, list[File]] = {}
    for child in children:
        # torchvision keeps each IDX file both packed and unpacked.
        is_twin = child.packing and any(other.name == child.name[: -len(child.packing)] for other in children)
        if child.is_folder or (_is_shard(child) and not is_twin):
            by_part.setdefault(part_of(child.name)[0], []).extend(_shards(child) or [_unwrapped(child)])
    whole: list[tuple[str | None, File]] = [(None, file) for file in _saved_shards(folder) or [folder]]
    if "train" not in by_part or not _holds_rows(by_part["train"][0]):
        return whole, []
    unlabelled = [part for part in ("test", "validation") if part in by_part and not has_labels(by_part[part][0], spec)]
    notes = [f"{folder.name}: left out the {part} part, which has no labels." for part in unlabelled]
    by_part = {part: files for part, files in by_part.items() if part not in unlabelled}
    if set(by_part) == {"train"}:
        return [("train", file) for file in by_part["train"]], notes
    parts = train_and_test(by_part)
    if not parts or not _is_split(parts["train"][0], parts["test"][0], len(by_part.get(None, ()))):
        return whole, []
    shown = {
        part: some(list(dict.fromkeys(_name_within(folder, file) for file in files)), 2)
        for part, files in parts.items()
    }
    notes.append(split_note(folder.name, shown.values(), spec))
    others = [file for files in by_part.values() if files not in parts.values() for file in files]
    if others:
        notes.append(f"{folder.name}: left out {some([_name_within(folder, file) for file in others])}.")
    return [(part, file) for part, files in parts.items() for file in files], notes


def _name_within(folder: File, file: File) -> str:
    return file.name if file.is_folder else file.path.removeprefix(folder.path).strip("/")


def _is_shard(file: File) -> bool:
    """Hugging Face leaves the results of `map` beside a saved dataset's own files."""
    return not file.is_folder and bool(_SHARDS.search(file.name)) and not file.name.startswith("cache-")


def _shards(folder: File) -> list[File]:
    """The files of one table, if the folder holds nothing else but their description."""
    children = _visible(folder)
    return [] if any(child.is_folder for child in children) else [child for child in children if _is_shard(child)]


def _saved_shards(folder: File) -> list[File]:
    """Those of a dataset without parts, as Hugging Face's `save_to_disk` leaves it."""
    return _shards(folder) if any(child.name == "state.json" for child in _visible(folder)) else []


def _holds_rows(part: File) -> bool:
    """A folder that holds images and no folders is a class, whatever its name."""
    return not part.is_folder or any(child.is_folder for child in _visible(part))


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
