"""From folders of classes to a dataset."""

import numpy as np
import pyarrow as pa

from sweeps.common.arrays import Ints
from sweeps.data.classes import choose_classes
from sweeps.data.columns.labels import Coded, pool
from sweeps.data.columns.roles import ASIDE
from sweeps.data.dataset import Dataset
from sweeps.data.groups import groups_by_name
from sweeps.data.images.pixels import ImagesWanted, add_images
from sweeps.data.readers import Input, images
from sweeps.data.targets import Targets
from sweeps.errors import InputError
from sweeps.spec.data import DataSpec

_TABLE_KEYS = (
    "label",
    "one_hot_labels",
    "label_file",
    *ASIDE,
    "columns",
    "drop",
    "text_columns",
    "image_shape",
    "channels",
    "sheet",
)


def from_folders(name: str, folders: list[Input], spec: DataSpec, wanted: ImagesWanted) -> tuple[Dataset, Ints]:
    by_top_folder = str(spec.label) == "0"
    for key in _TABLE_KEYS:
        if getattr(spec, key) not in (None, []) and not (key == "label" and by_top_folder):
            raise InputError(f"data.{key} does not apply to an image folder, whose sub-folders are the classes.")
    listings = [images.list_images(folder.file, by_top_folder) for folder in folders]
    labels = pool([Coded.of(pa.array(listing.labels)) for listing in listings])
    classes, y = choose_classes(name, labels, spec, "Each sub-folder is a class.")
    files = [file for listing in listings for file in listing.files]
    files = [files[row] for row in np.flatnonzero(y >= 0)]
    groups = None if spec.group_pattern is None else groups_by_name(files, spec.group_pattern)
    sizes = [len(listing.files) for listing in listings]
    files_of_rows = np.repeat([folder.position for folder in folders], sizes)[y >= 0]
    is_test = np.repeat([folder.is_test for folder in folders], sizes)[y >= 0]
    folder_of = dict(zip(labels.codes[::-1], [label for each in listings for label in each.labels][::-1], strict=True))
    dataset = Dataset(
        name,
        classes,
        y[y >= 0],
        groups,
        np.where(is_test, -1, files_of_rows),
        numbers=np.empty((len(files), 0)),
        categories=np.empty((len(files), 0), np.int32),
        source_rows=np.flatnonzero(y >= 0),
        has_own_test=any(folder.is_test for folder in folders),
        targets=Targets.of_folders({labels.names[code]: name for code, name in folder_of.items()}, listings[0].folders),
        notes=[note for listing in listings for note in listing.notes],
    )
    add_images(dataset, files, wanted)
    return dataset, files_of_rows
