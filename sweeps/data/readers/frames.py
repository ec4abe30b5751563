"""Tables whose columns have types: Parquet, Arrow, JSON Lines and DataFrames."""

import io
import json
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from sweeps.data import limits
from sweeps.data.files import File
from sweeps.data.roles import LABEL_NAMES
from sweeps.data.table import RawColumn, RawTable, folded
from sweeps.errors import InputError
from sweeps.spec.data import DataSpec

_JSON_KEY = re.compile(r'"([^"]*)"\s*:')


def read_parquet(file: File, spec: DataSpec) -> RawTable:
    """A Parquet file. A column of equally long lists, such as embeddings, gives one column for each place."""
    import pyarrow.parquet as pq

    with file.open() as stream:
        try:
            reader = pq.ParquetFile(stream)
            about = reader.metadata
            groups = [about.row_group(i) for i in range(about.num_row_groups)]
            n_values = sum(group.column(i).num_values for group in groups for i in range(group.num_columns))
            limits.check_shape(str(file), about.num_rows, n_values // max(1, about.num_rows))
            n_bytes = sum(group.total_byte_size for group in groups)
            limits.check_limit(str(file), n_bytes, limits.MAX_BINARY_BYTES, "bytes when unpacked")
            schema = reader.schema_arrow
            table = pa.Table.from_batches(reader.iter_batches(4096, use_threads=False), schema)
        except pa.ArrowException as error:
            raise InputError(f"{file} is truncated, or is no Parquet file: {error}") from None
    return _from_arrow(file, table)


def read_arrow(file: File, spec: DataSpec) -> RawTable:
    """Feather, which is Arrow's file format; or Arrow's stream format, in which Hugging Face saves a dataset."""
    import pyarrow.dataset

    content, batches, n_bytes = pa.py_buffer(file.read()), [], 0
    try:
        if content[:6].to_pybytes() == b"ARROW1":
            fragment = pyarrow.dataset.IpcFileFormat().make_fragment(content)
            limits.check_shape(str(file), fragment.count_rows(), len(fragment.physical_schema))
            schema, reader = fragment.physical_schema, fragment.to_batches(batch_readahead=0)
        else:
            reader = pa.ipc.open_stream(content)
            schema = reader.schema
        for batch in reader:
            batch.validate(full=True)
            batches.append(batch)
            limits.check_limit(str(file), n_bytes := n_bytes + batch.nbytes, limits.MAX_BINARY_BYTES, "bytes")
    except (pa.ArrowException, OSError) as error:
        raise InputError(f"{file} is truncated, or is neither Arrow nor Feather 2: {error}") from None
    return _from_arrow(file, pa.Table.from_batches(batches, schema))


def read_json_lines(file: File, spec: DataSpec) -> RawTable:
    """One JSON object on each line. Their keys have no order, so the label is known by its name if it can be."""
    import pyarrow.json

    file.count_lines()
    content, keys, n_rows = io.BytesIO(), set[str](), 0
    with file.open_lines(spec.encoding) as lines:
        for line in lines:
            keys.update(_JSON_KEY.findall(line))
            limits.check_shape(str(file), n_rows := n_rows + bool(line.strip()), len(keys))
            content.write(line.encode())
    options = pyarrow.json.ReadOptions(block_size=4 * limits.MAX_LINE_LENGTH + 8)
    try:
        table = _from_arrow(file, pyarrow.json.read_json(pa.BufferReader(content.getbuffer()), options))
    except pa.ArrowException as error:
        raise InputError(f"{file} is not one JSON object a line, with one type for each key: {error}") from None
    if len(likely := [at for at, name in enumerate(table.names or ()) if folded(name) in LABEL_NAMES]) == 1:
        table.label = likely[0]
    return table


def _from_arrow(file: File, table: pa.Table) -> RawTable:
    # pandas stores its index last, where it would pass for the label.
    index = (table.schema.pandas_metadata or {}).get("index_columns", [])
    named = [
        pair for pair in zip(table.schema.names, table.columns, strict=True) if not pair[0].startswith("__index_level_")
    ]
    raw = from_columns(str(file), sorted(named, key=lambda pair: pair[0] not in index))
    limits.check_shape(str(file), raw.n_rows, len(raw.columns))
    raw.n_index_columns = sum(name in index for name, _ in named)
    if any(is_image(column) for column in raw.columns):
        with suppress(ValueError, KeyError, TypeError, AttributeError):
            declared = json.loads(table.schema.metadata[b"huggingface"])["info"]["features"]
            names = {at: declared.get(name, {}).get("names") for at, name in enumerate(raw.names or ())}
            raw.class_names = {at: list(map(str, each)) for at, each in names.items() if each}
        others = [at for at, column in enumerate(raw.columns) if not is_image(column)]
        raw.label = next(iter(raw.class_names)) if len(raw.class_names) == 1 else others[-1] if others else None
    return raw


def is_image(column: RawColumn) -> bool:
    """Whether it holds images as Hugging Face stores them."""
    return isinstance(column, pa.StructArray) and set(column.type.names) == {"bytes", "path"}


def from_frame(origin: str, frame: Any) -> RawTable:
    """A pandas DataFrame, without its index."""
    limits.check_shape(origin, *frame.shape)
    return from_columns(origin, ((str(name), series) for name, series in frame.items()))


def to_columns(values: Any) -> list[RawColumn]:
    """A sequence of any type as a column of numbers or of text; a sequence of vectors as several columns."""
    if isinstance(getattr(values, "dtype", None), np.dtype) and values.dtype.kind in "biuf":
        return [np.asarray(values)]
    if not isinstance(values, pa.Array | pa.ChunkedArray):
        try:
            values = pa.array(values, from_pandas=True)
        except (pa.ArrowException, OverflowError):  # of mixed types
            values = pa.array([None if _is_null(value) else str(value) for value in values], pa.large_string())
    if isinstance(values, pa.ChunkedArray):
        values = values.combine_chunks()
    kind = values.type
    if pa.types.is_list(kind) or pa.types.is_large_list(kind) or pa.types.is_fixed_size_list(kind):
        lengths = pc.list_value_length(values).unique().to_pylist()
        if len(lengths) == 1 and lengths[0] and _is_numeric(kind.value_type):
            return list(values.flatten().to_numpy(zero_copy_only=False).reshape(len(values), -1).T)
    if _is_numeric(kind):
        return [values.to_numpy(zero_copy_only=False)]
    if pa.types.is_boolean(kind):
        return [values.cast(pa.float32()).to_numpy(False) if values.null_count else values.to_numpy(False)]
    try:
        text = values.cast(pa.large_string())
    except pa.ArrowException:
        return [values]  # refused later, unless it is dropped
    return [text.dictionary_encode() if pa.types.is_dictionary(kind) else text]


def _is_numeric(kind: pa.DataType) -> bool:
    return pa.types.is_integer(kind) or pa.types.is_floating(kind)


def _is_null(value: Any) -> bool:
    return value is None or (isinstance(value, float) and value != value)


def from_columns(origin: str, named: Iterable[tuple[str, Any]]) -> RawTable:
    pairs = list(_expanded(named))
    return RawTable(origin, [column for _, column in pairs], [name for name, _ in pairs])


def _expanded(named: Iterable[tuple[str, Any]]) -> Iterator[tuple[str, RawColumn]]:
    for name, values in named:
        for column in to_columns(values):
            yield name, column
