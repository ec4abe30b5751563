"""The files and folders to read for a spec, each known to hold training or test rows."""

from collections import Counter

from sweeps.data.finding.files import File
from sweeps.data.finding.parts import folder_parts, role_of
from sweeps.data.readers import Input, has_labels
from sweeps.errors import InputError
from sweeps.spec.data import DataSpec


def list_inputs(files: list[File], n_sources: int, spec: DataSpec) -> tuple[list[Input], list[str]]:
    """The files, with a folder's training and test parts in its place; and notes on those."""
    inputs, notes = [], []
    for position, file in enumerate(files):
        parts, found = folder_parts(file, spec, has_labels) if file.is_folder else ([(None, file)], [])
        roles = ((each, role_of(part, position >= n_sources, spec)) for part, each in parts)
        inputs += [Input(each, position, is_test) for each, is_test in roles if is_test is not None]
        notes += found if position < n_sources else []
    if len(files) > n_sources and not any(each.is_test for each in inputs):
        raise InputError(f"data.test: the test rows in {files[-1]} have no labels. Name others, or a fraction.")
    return inputs, notes


def refuse_repeated_files(sources: list[File], tests: list[File]) -> None:
    """A file that is pooled twice, or a glob that takes in the test file, puts training rows among the test rows."""
    source_places = Counter(map(str, sources))
    for place, count in source_places.items():
        if count > 1:
            raise InputError(f"data.source names {place} {count} times. Name it once.")
    shared = [file for file in tests if str(file) in source_places]
    if shared and len(set(map(str, shared))) < len(sources):
        raise InputError(
            f"data.source includes the test file {shared[0]}, whose rows would be trained on. "
            "List the training files alone, or narrow the glob."
        )


def folders_beside_tables(inputs: list[Input], n_sources: int) -> str:
    folder = next(each for each in inputs if each.file.is_folder)
    others = [each for each in inputs if not each.file.is_folder]
    if others and (others[0].position < n_sources) == (folder.position < n_sources):
        return (
            f"{folder.file} is a folder and {others[0].file} is a file, and the two cannot be pooled. "
            'List only folders or only files. A glob that ends with a slash, as "images/*/" does, matches only folders.'
        )
    return (
        f"{folder.file} is a folder of images, so data.source and data.test must both be such folders. "
        "Move the other images into one sub-folder for each class, and name their folder."
    )
