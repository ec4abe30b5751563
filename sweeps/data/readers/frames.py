"""Tables whose columns have types: Parquet, Arrow, JSON Lines and DataFrames."""

import io
import json
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from sweeps.data import limits
from sweeps.data.columns.roles import LABEL_NAMES
from sweeps.data.finding.files import File
from sweeps.data.table import RawColumn, RawTable, folded
from sweeps.errors import InputError
from sweeps.spec.data import DataSpec

_LEAST_ROUNDED = 2**53  # from here on, a float cannot hold every integer
_SMALLEST_PARQUET_ITEM = 4  # bytes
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
            limits.check_array(str(file), about.num_rows, n_values // max(1, about.num_rows), _SMALLEST_PARQUET_ITEM)
            n_bytes = sum(group.total_byte_size for group in groups)
            limits.check_bytes(str(file), n_bytes, "bytes when unpacked")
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
            limits.check_array(str(file), fragment.count_rows(), len(fragment.physical_schema), 1)
            schema, reader = fragment.physical_schema, fragment.to_batches(batch_readahead=0)
        else:
            reader = pa.ipc.open_stream(content)
            schema = reader.schema
        for batch in reader:
            batch.validate(full=True)
            batches.append(batch)
            n_bytes += batch.nbytes
            limits.check_bytes(str(file), n_bytes)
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
        parsed = pyarrow.json.read_json(pa.BufferReader(content.getbuffer()), options)
        table = _from_arrow(file, _with_long_integers(parsed, content))
    except (pa.ArrowException, json.JSONDecodeError) as error:
        raise InputError(f"{file} is not one JSON object a line, with one type for each key: {error}") from None
    if len(likely := [at for at, name in enumerate(table.names or ()) if folded(name) in LABEL_NAMES]) == 1:
        table.label = likely[0]
    return table


def _with_long_integers(table: pa.Table, content: io.BytesIO) -> pa.Table:
    """Arrow rounds integers beyond 64 bits. Such a column is read again, as text, which keeps ids apart."""
    rounded = [
        name
        for name, column in zip(table.column_names, table.columns, strict=True)
        if pa.types.is_floating(column.type) and (pc.max(pc.abs(column)).as_py() or 0) >= _LEAST_ROUNDED
    ]
    if not rounded:
        return table
    rows = [json.loads(line, parse_int=str, parse_float=str, parse_constant=str) for line in _lines(content)]
    for name in rounded:
        texts = pa.array([row.get(name) for row in rows], pa.large_string())
        table = table.set_column(table.column_names.index(name), name, texts)
    return table


def _lines(content: io.BytesIO) -> Iterator[bytes]:
    content.seek(0)
    return (line for line in content if line.strip())


def _from_arrow(file: File, table: pa.Table) -> RawTable:
    # pandas stores its index last, where it would pass for the label.
    index = (table.schema.pandas_metadata or {}).get("index_columns", [])
    named = [
        pair for pair in zip(table.schema.names, table.columns, strict=True) if not pair[0].startswith("__index_level_")
    ]
    raw = from_columns(str(file), sorted(named, key=lambda pair: pair[0] not in index))
    limits.check_array(str(file), raw.n_rows, len(raw.columns), 1)
    raw.n_index_columns = sum(name in index for name, _ in named)
    _name_classes(raw, table.schema)
    raw.label = _declared_label(raw)
    return raw


def _name_classes(table: RawTable, schema: pa.Schema) -> None:
    """Hugging Face stores a ClassLabel as numbers, with their names in the schema, and -1 for a row without one."""
    try:
        features = json.loads(schema.metadata[b"huggingface"])["info"]["features"]
        declared = {at: features.get(name, {}).get("names") for at, name in enumerate(table.names or ())}
    except (ValueError, KeyError, TypeError, AttributeError):
        return
    for at, names in declared.items():
        numbers = table.columns[at]
        if not names or not isinstance(numbers, np.ndarray):
            continue
        counts = Counter(map(str, names))
        # ImageNet has two classes that are called crane.
        distinct = [f"{name} ({code})" if counts[str(name)] > 1 else str(name) for code, name in enumerate(names)]
        is_named = (numbers >= 0) & (numbers < len(names))
        codes = pa.array(np.where(is_named, numbers, 0).astype(np.int32), mask=~is_named)
        table.columns[at] = pa.DictionaryArray.from_arrays(codes, pa.array(distinct, pa.large_string()))
        table.class_names[at] = distinct


def _declared_label(table: RawTable) -> int | None:
    """The one ClassLabel, or the one that is called the label; or else the one column beside the images."""
    names = table.names or []
    others = [at for at, column in enumerate(table.columns) if not is_image(column)]
    called = [at for at in others if folded(names[at]) in LABEL_NAMES]
    declared = list(table.class_names)
    if both := [at for at in declared if at in called]:
        return both[0] if len(both) == 1 else None
    if declared:
        return declared[0] if len(declared) == 1 and not called else None
    return others[0] if len(others) == 1 < len(table.columns) else None


def is_image(column: RawColumn) -> bool:
    """Whether it holds images as Hugging Face stores them."""
    return isinstance(column, pa.StructArray) and set(column.type.names) == {"bytes", "path"}


def from_frame(origin: str, frame: Any) -> RawTable:
    """A pandas DataFrame, without its index."""
    limits.check_array(origin, len(frame), frame.shape[1], 1)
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
    if _is_numeric(kind) and not _would_be_rounded(values):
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


def _would_be_rounded(values: pa.Array) -> bool:
    """NumPy holds integers that have gaps as floats."""
    if not (pa.types.is_integer(values.type) and 0 < values.null_count < len(values)):
        return False
    return max(abs(extreme) for extreme in pc.min_max(values).as_py().values()) >= _LEAST_ROUNDED


def _is_null(value: Any) -> bool:
    return value is None or (isinstance(value, float) and value != value)


def from_columns(origin: str, named: Iterable[tuple[str, Any]]) -> RawTable:
    pairs = list(_expanded(named))
    return RawTable(origin, [column for _, column in pairs], [name for name, _ in pairs])


def _expanded(named: Iterable[tuple[str, Any]]) -> Iterator[tuple[str, RawColumn]]:
    for name, values in named:
        for column in to_columns(values):
            yield name, column
