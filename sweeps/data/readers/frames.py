"""Tables whose columns have types: Parquet, ARFF and DataFrames."""

import itertools
import re
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from sweeps.data import limits
from sweeps.data.files import File
from sweeps.data.table import RawColumn, RawTable
from sweeps.errors import InputError
from sweeps.spec.data import DataSpec

_BATCH_CELLS = 1 << 18
_ARFF_WORD = r"""(?:'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*"|[^\s,{}'"]+)"""
_ATTRIBUTE = re.compile(rf"(?i)@attribute +({_ARFF_WORD})(?: +|(?=\{{))(\S.*)")
_NOMINAL = re.compile(rf"\{{ *{_ARFF_WORD}(?: *, *{_ARFF_WORD})* *\}}")
_PLAIN_KINDS = {"integer": "numeric", "date": "string"}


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
    # pandas stores its index last, where it would pass for the label.
    index = (schema.pandas_metadata or {}).get("index_columns", [])
    named = [pair for pair in zip(schema.names, table.columns, strict=True) if not pair[0].startswith("__index_level_")]
    return _table(str(file), sorted(named, key=lambda pair: pair[0] not in index))


def read_arff(file: File, spec: DataSpec) -> RawTable:
    """An ARFF file, dense or sparse. Nominal attributes are categories even where they look like numbers."""
    import arff

    n_lines = file.count_lines()
    numbers = itertools.count(1)  # liac-arff does not say which data line failed
    with file.open_lines(spec.encoding) as lines:
        try:
            plain = (_plain_declaration(line) for line, _ in zip(lines, numbers, strict=False))
            content = arff.load(plain, return_type=arff.DENSE_GEN)
            names, kinds = zip(*content["attributes"], strict=True)
            limits.check_shape(str(file), n_lines - len(names) - 2, len(names))
            types = [pa.float64() if kind in ("NUMERIC", "REAL") else pa.large_string() for kind in kinds]
            chunks: list[list[pa.Array]] = [[] for _ in names]
            while rows := list(itertools.islice(content["data"], max(256, _BATCH_CELLS // len(names)))):
                for chunk, values, arrow_type in zip(chunks, zip(*rows, strict=True), types, strict=True):
                    chunk.append(pa.array(values, arrow_type))
        except (InputError, UnicodeError):
            raise
        except (arff.ArffException, ValueError, TypeError) as error:
            raise InputError(
                f"{file} is truncated or not ARFF, at line {next(numbers) - 1}: {_arff_reason(error)}"
            ) from None
    columns = [pa.chunked_array(chunk, arrow_type) for chunk, arrow_type in zip(chunks, types, strict=True)]
    columns = [c.dictionary_encode() if isinstance(kind, list) else c for c, kind in zip(columns, kinds, strict=True)]
    return _table(str(file), zip(names, columns, strict=True))


def _plain_declaration(line: str) -> str:
    """A header line as liac-arff needs it: it splits at spaces only, truncates integers and knows no dates."""
    if not line.lstrip().startswith("@"):
        return line
    line = line.replace("\t", " ").strip()
    if not (declared := _ATTRIBUTE.fullmatch(line)):
        return line
    name, kind = declared.groups()
    if kind.startswith("{"):
        if not (values := _NOMINAL.match(kind)):  # liac-arff takes exponential time to find that out
            raise ValueError(f"The values of {name} need a closing brace, and quotes where they hold spaces.")
        return f"@attribute {name} {values[0]}"
    kind = kind.split()[0].lower()
    return f"@attribute {name} {_PLAIN_KINDS.get(kind, kind)}"


def _arff_reason(error: Exception) -> str:
    """liac-arff formats its messages late, which fails on a line with a per cent sign."""
    message = getattr(error, "message", None) or str(error)
    return re.sub(r",? (?:at|in) line %d", "", message)[:300]


def from_frame(origin: str, frame: Any) -> RawTable:
    """A pandas DataFrame, without its index."""
    limits.check_shape(origin, *frame.shape)
    return _table(origin, ((str(name), series) for name, series in frame.items()))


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


def _table(origin: str, named: Iterable[tuple[str, Any]]) -> RawTable:
    pairs = list(_expanded(named))
    return RawTable(origin, [column for _, column in pairs], [name for name, _ in pairs])


def _expanded(named: Iterable[tuple[str, Any]]) -> Iterator[tuple[str, RawColumn]]:
    for name, values in named:
        for column in to_columns(values):
            yield name, column
