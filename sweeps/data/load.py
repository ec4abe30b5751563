"""From a spec's `[data]` to a checked dataset."""

from collections import Counter

import numpy as np
import pyarrow as pa

from sweeps.common.wording import counted
from sweeps.data.classes import refuse_repeated
from sweeps.data.columns.assembling import from_tables
from sweeps.data.columns.labels import label_warnings
from sweeps.data.dataset import Dataset
from sweeps.data.domains import domains_by_file, named_domains
from sweeps.data.finding.files import File, find_files
from sweeps.data.images.folders import from_folders
from sweeps.data.images.pixels import ImagesWanted
from sweeps.data.inputs import folders_beside_tables, list_inputs, refuse_repeated_files
from sweeps.data.readers import images, read_tables
from sweeps.data.splitting.latest import latest_note
from sweeps.data.targets import Targets
from sweeps.errors import InputError
from sweeps.spec.data import DataSpec, InMemory, is_named_source
from sweeps.spec.features import FeatureSpec, Share


def load_dataset(spec: DataSpec, features: FeatureSpec | None = None, backbones: Share = "none") -> Dataset:
    """Read and check the rows that a spec names. Its paths must be located already.

    It keeps what the features need, and the learners with pretrained `backbones`.
    """
    networks = features.networks if features else "none"
    images_wanted = ImagesWanted.of(spec, features or FeatureSpec(), backbones)
    if spec.source is None:
        return _without_rows(spec)
    is_files = not spec.in_memory and not (isinstance(spec.source, str) and is_named_source(spec.source))
    sources = find_files(spec.source, "data.source") if is_files else []
    tests = find_files(spec.test_files, "data.test")
    name = _name(spec, sources)
    refuse_repeated_files(sources, tests)
    files = sources + tests
    inputs, notes = list_inputs(files, len(sources), spec)
    if not any(each.file.is_folder for each in inputs):
        dataset, files_of_rows = from_tables(name, read_tables(spec, inputs, len(sources)), spec, images_wanted)
        pa.default_memory_pool().release_unused()
    elif sources and all(each.file.is_folder for each in inputs) and not isinstance(spec.test, InMemory):
        dataset, files_of_rows = from_folders(name, inputs, spec, images_wanted)
    else:
        raise InputError(folders_beside_tables(inputs, len(sources)))
    if spec.text and dataset.texts is None:
        raise InputError(f"data.text names a column of a table, and {name} holds images.")
    dataset.notes[:0] = notes
    if spec.class_names and len(spec.class_names) == len(dataset.targets.of_label):
        dataset.targets = dataset.targets.renamed(spec.class_names)
    dataset.hog_in_colour = bool(spec.color)
    if networks == backbones == "none":
        dataset.colours = None
    if images_wanted.as_thumbnails:  # they see no grey
        dataset.notes = [note for note in dataset.notes if note != images.GREY_NOTE]
    if spec.domain_by_file and isinstance(spec.test, InMemory):
        raise InputError("With data.domain_by_file, data.test must be a fraction, or a file for each domain.")
    if spec.domain_by_file:
        domains_by_file(dataset, sources, tests, files_of_rows)
    dataset.notes += latest_note(dataset, spec)
    dataset.warnings += label_warnings(dataset.classes)
    dataset.warnings += [
        f"{place} is named {count} times in data.source and data.test, so its rows repeat."
        for place, count in Counter(map(str, files)).items()
        if count > 1
    ]
    return dataset


def _without_rows(spec: DataSpec) -> Dataset:
    """The classes or the domains alone, for training code that loads its own data."""
    classes = tuple(map(str, spec.classes or ()))
    refuse_repeated(classes)
    none = np.empty((0, 0), np.int64)
    name = "the training code's own data"
    dataset = Dataset(
        name, classes, none.ravel(), None, none.ravel(), none * 1.0, none, targets=Targets.of_names(classes)
    )
    if spec.domains is not None:
        dataset.domains = named_domains(spec.domains)
    return dataset


def _name(spec: DataSpec, sources: list[File]) -> str:
    if not sources:
        return "data in memory" if spec.in_memory else spec.source
    return sources[0].name + (f" and {counted(len(sources) - 1, 'more file')}" if len(sources) > 1 else "")
