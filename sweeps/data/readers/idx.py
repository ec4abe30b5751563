"""IDX files, as MNIST and its relatives are published: images in one, and their labels in another beside it."""

import math
import re

import numpy as np

from sweeps.data import limits
from sweeps.data.finding.files import File
from sweeps.data.readers.arrays import features_table, from_arrays
from sweeps.data.table import RawTable
from sweeps.errors import InputError
from sweeps.spec.data import DataSpec

_NAME = re.compile(r"(images|labels)([-.]idx)[0-9](?=-ubyte(?:\.gz|\.bz2|\.xz)?$)")


def is_idx(file: File) -> bool:
    return _NAME.search(file.name) is not None or re.match(rb"\0\0\x08[\1-\4]", file.head(4)) is not None


def read_idx(file: File, spec: DataSpec) -> RawTable:
    if spec.label_file:
        return features_table(str(file), idx_array(file))
    if not _NAME.search(file.name):
        raise InputError(f"{file} is an IDX file. Name the file of its labels in data.label_file.")
    images, labels = (_NAME.sub(rf"{part}\g<2>{rank}", file.path) for part, rank in (("images", 3), ("labels", 1)))
    if file.path == labels:
        raise InputError(f"{file} holds labels. Name the images instead: {images.rpartition('/')[2]}.")
    unpacked = labels.removesuffix(file.packing)
    if not (label_file := file.at(labels) or file.at(unpacked) or file.at(f"{unpacked}.gz")):
        raise InputError(f"{file} needs its labels beside it, in {labels.rpartition('/')[2]}, or in data.label_file.")
    table = from_arrays(str(file), idx_array(file), idx_array(label_file), spec)
    table.how_read = "IDX images, with the labels beside them"
    return table


def idx_array(file: File) -> np.ndarray:
    with file.open() as stream:
        head = stream.read(4)
        if len(head) < 4 or head[:3] != b"\0\0\x08" or not head[3]:
            raise InputError(f"{file} is no IDX file of bytes.")
        shape = [int.from_bytes(stream.read(4)) for _ in range(head[3])]
        limits.check_array(str(file), shape[0], math.prod(shape[1:]), 1)
        if len(content := stream.read(math.prod(shape) + 1)) != math.prod(shape):
            raise InputError(f"{file} is truncated or damaged: its size does not fit its shape of {tuple(shape)}.")
    return np.frombuffer(content, np.uint8).reshape(shape)
