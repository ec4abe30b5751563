"""ARFF, as Weka, MOA and KEEL write it."""

import itertools
import re

import pyarrow as pa

from sweeps.data import limits
from sweeps.data.finding.files import File
from sweeps.data.readers.frames import from_columns
from sweeps.data.table import RawTable
from sweeps.errors import InputError
from sweeps.spec.data import DataSpec

_BATCH_CELLS = 1 << 18
_ARFF_WORD = r"""(?:'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*"|[^\s,{}'"]+)"""
_ATTRIBUTE = re.compile(rf"(?i)@attribute +({_ARFF_WORD})(?: +|(?=\{{))(\S.*)")
_NOMINAL = re.compile(rf"\{{ *{_ARFF_WORD}(?: *, *{_ARFF_WORD})* *\}}")
_PLAIN_KINDS = {"integer": "numeric", "date": "string"}
_START = re.compile(rb"(?i)(?:\xef\xbb\xbf)?(?:\s|%[^\n]*\n)*+@relation\s")
_WEIGHT = re.compile(r",\s*\{\s*[-+0-9.eE]+\s*\}\s*$")
_KEEL_ROLES = re.compile(r"(?i)\s*@(in|out)puts?\s+(.*\S)")


def looks_like_arff(file: File) -> bool:
    return _START.match(file.head()) is not None


def read_arff(file: File, spec: DataSpec) -> RawTable:
    """An ARFF file, dense or sparse. Nominal attributes are categories even where they look like numbers."""
    import arff

    n_lines = file.count_lines()
    numbers = itertools.count(1)  # liac-arff does not say which data line failed
    outputs: list[str] = []

    def plain(line: str) -> str:
        if roles := _KEEL_ROLES.match(line):
            outputs.extend(roles[2].split(",") if roles[1].lower() == "out" else ())
            return ""
        if _WEIGHT.search(line) and not line.lstrip().startswith(("@", "%")):
            raise InputError(
                f"{file}, line {next(numbers) - 1}: the row ends with a weight in braces, and a sweep counts all rows "
                "alike. Delete the weights, each with its comma, or repeat a row as often as it should count."
            )
        # MOA ends each row with a comma, and KEEL has its own word for a missing value.
        return (
            _plain_declaration(line)
            if line.lstrip().startswith("@")
            else line.rstrip().removesuffix(",").replace("<null>", "?")
        )

    with file.open_lines(spec.encoding) as lines:
        try:
            content = arff.load(
                (plain(line) for line, _ in zip(lines, numbers, strict=False)), return_type=arff.DENSE_GEN
            )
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
    columns = [
        pa.chunked_array(chunk, arrow_type).combine_chunks() for chunk, arrow_type in zip(chunks, types, strict=True)
    ]
    columns = [c.dictionary_encode() if isinstance(kind, list) else c for c, kind in zip(columns, kinds, strict=True)]
    table = from_columns(str(file), zip(names, columns, strict=True))
    table.label = table.find_one(outputs[0].strip("'\""), "@outputs") if len(outputs) == 1 else None
    return table


def _plain_declaration(line: str) -> str:
    """A header line as liac-arff needs it: it splits at spaces only, truncates integers and knows no dates."""
    line = line.replace("\t", " ").strip()
    if not (declared := _ATTRIBUTE.fullmatch(line)):
        return line
    name, kind = declared.groups()
    if kind.startswith("{"):
        if not (values := _NOMINAL.match(kind)):  # liac-arff takes exponential time to find that out
            raise ValueError(f"The values of {name} need a closing brace, and quotes where they hold spaces.")
        return f"@attribute {name} {values[0]}"
    kind = re.split(r"[ \[]", kind)[0].lower()  # KEEL adds a range
    return f"@attribute {name} {_PLAIN_KINDS.get(kind, kind)}"


def _arff_reason(error: Exception) -> str:
    """liac-arff formats its messages late, which fails on a line with a per cent sign."""
    message = getattr(error, "message", None) or str(error)
    return re.sub(r",? (?:at|in) line %d", "", message)[:300]
