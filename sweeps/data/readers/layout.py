"""What the first lines of a delimited file tell: its separator, its width, any title, and whether it has a header."""

import csv
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from sweeps.data.columns.cells import MISSING_NUMBER, is_number
from sweeps.data.table import RawTable, folded
from sweeps.errors import InputError
from sweeps.spec.data import DataSpec

SEPARATORS = {"\t": "tabs", ";": "semicolons", ",": "commas", "|": "bars", " ": "spaces"}  # earlier ones win ties
_HARD_SEPARATOR = re.compile(r"[\t;|]|,(?! )")  # in a sentence, a space follows a comma
_MOST_TITLE_ROWS = 30
_CELLS_JUDGED = 40  # of each row, in choosing the separator

Row = tuple[int, list[str]]  # a line number and its cells


def split_lines(lines: Iterable[str], separator: str, strict: bool = True) -> Iterator[Row]:
    """The rows that are not empty, each with the number of its first line. Any run of blanks is one space."""
    if separator == " ":
        lines = (line.replace("\t", " ").strip() + "\n" for line in lines)
    # A space after a closing quote is harmless, but strict mode, which catches unclosed quotes, refuses it.
    padded_quote = re.compile(f'" +(?={re.escape(separator)}|$)')
    lines = (padded_quote.sub('"', line) if '" ' in line and separator != " " else line for line in lines)
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=strict)
    line = 1
    try:
        for cells in reader:
            if any(map(str.strip, cells)):
                yield line, cells
            line = reader.line_num + 1
    except csv.Error as error:
        if strict:
            raise csv.Error(line, error) from None


def find_separator(lines: list[str]) -> str | None:
    """The separator that gives rows of one width, with most numbers and fewest other separators inside cells.

    >>> find_separator(["1,5;2,5;a", "3,5;4,5;b"]), find_separator(["red oak,1,2", "elm,3,4"])
    (';', ',')
    """
    regular: dict[str, float] = {}
    scores: dict[str, float] = {}
    for separator in SEPARATORS:
        if separator != " " and not any(separator in line for line in lines):
            continue
        rows = [cells for _, cells in split_lines(lines, separator, strict=False)]
        if not rows or (width := _usual_width(rows)) < 2:
            continue
        usual = [cells for cells in rows if len(cells) == width]
        filled = [cell.strip() for cells in usual for cell in cells[:_CELLS_JUDGED] if cell.strip()]
        merit = sum(1 if is_number(cell) else -bool(_HARD_SEPARATOR.search(cell)) for cell in filled)
        regular[separator] = len(usual) / len(rows)
        splits_sentences = separator == " " and 2 * sum(map(is_number, filled)) < len(filled)
        if not (splits_sentences and any(regular[other] >= regular[" "] for other in scores)):
            scores[separator] = regular[separator] + merit / max(1, len(filled))
    if regular.get("\t", 0) >= regular.get(" ", 0) / 2:  # then spaces are inside cells, as in "class 1"
        scores.pop(" ", None)
    return max(scores, key=lambda separator: scores[separator], default=None)


class ShortHeader(NamedTuple):
    """A header with one name too few."""

    row: int
    unnamed: int | None  # the column that it does not name, if the rows show which
    name: str  # that this column gets


@dataclass(frozen=True)
class Layout:
    """The shape of the table in a file's first rows."""

    width: int
    used_width: int  # without the empty cells that end every row
    number_columns: list[int]

    @classmethod
    def of(cls, rows: list[list[str]]) -> "Layout":
        width = _usual_width(rows)
        usual = [cells for cells in rows if len(cells) == width]
        columns = list(zip(*usual, strict=True))
        used_width = max(index + 1 for index, column in enumerate(columns) if any(column))
        number_columns = []
        for index, column in enumerate(columns):
            # The later rows speak for a column, because the first may be titles and names.
            values = [cell for cell in column[1:] if cell.lower() not in MISSING_NUMBER][-20:]
            if values and 2 * sum(map(is_number, values)) >= len(values):
                number_columns.append(index)
        return cls(width, used_width, number_columns)

    def fits(self, cells: list[str]) -> bool:
        """Whether a row is as wide as the table, give or take empty cells at its end."""
        return len(cells) >= self.used_width and not any(map(str.strip, cells[self.width :]))

    def count_titles(self, rows: list[list[str]]) -> int:
        """How many rows stand above the table: all those above a full row of names, else lone remarks."""
        for index, cells in enumerate(rows[:_MOST_TITLE_ROWS] if self.number_columns else ()):
            if self.fits(cells) and all(cells[1 : self.used_width]):
                if not self._numbers(cells) and self._words(cells):
                    return index
                if len(self._numbers(cells)) == len(self.number_columns):
                    break
        for index, cells in enumerate(rows):
            filled = [cell for cell in cells if cell]
            comment = cells[0].startswith("#") and not self.fits(cells)
            if not comment and (len(filled) > 1 or is_number(filled[0])):
                return index
        return 0

    def short_header(self, rows: list[list[str]]) -> ShortHeader | None:
        """A header that lacks one name: that of the rows' own names, as R leaves it, or that of the label."""
        start = next((index for index, cells in enumerate(rows) if self.fits(cells)), 0)
        if not 0 < start <= _MOST_TITLE_ROWS or (self.number_columns and not self._numbers(rows[start])):
            return None
        header, names = rows[start - 1], [cells[0] for cells in rows[start:]]
        is_short = len(header) == self.used_width - 1 > 1 and all(header) and not all(map(is_number, header))
        if not is_short or header[0].startswith("#"):
            return None
        if len(set(names)) == len(names) and all(name.isdecimal() or not is_number(name) for name in names):
            return ShortHeader(start - 1, unnamed=0, name="")
        if not self.number_columns or any(map(is_number, header)):
            return None
        texts = sorted(set(range(self.used_width)) - set(self.number_columns))
        is_clear = texts in ([0], [self.used_width - 1])
        return ShortHeader(start - 1, texts[0] if is_clear else None, name="label")

    def has_header(self, table: RawTable, spec: DataSpec) -> bool:
        """Whether the first row of a table holds names. Where the evidence conflicts, data.header must say."""
        first = [column[0].as_py() for column in table.columns]
        if isinstance(spec.label, str) and not is_number(spec.label) and folded(spec.label) in map(folded, first):
            return True
        words, numbers = self._words(first), self._numbers(first)
        others = sorted(set(range(len(first))) - set(self.number_columns))
        texts = [index for index in others if first[index].lower() not in MISSING_NUMBER]
        recurring = [index for index in texts if pc.index(table.columns[index][1:], first[index]).as_py() >= 0]
        lone = [index for index in texts if index not in recurring and _repeats(table.columns[index][1:])]
        counts = len(numbers) > 1 and [first[i] for i in numbers] in (
            [str(start + i) for i in range(len(numbers))] for start in (0, 1)
        )
        if not self.number_columns:
            if not recurring or not lone:
                return not recurring
        elif not recurring and (len(words) > len(numbers) or (counts and (words or lone or not first[0]))):
            return True
        elif not recurring and lone and self.number_columns == [0] and not first[0]:
            return True  # texts and labels, after an index without a name
        elif recurring and len(words) > max(1, len(numbers)):
            return True  # a header that repeats below is reported there, as a word among numbers
        elif not words and (recurring or not (lone or (counts and len(numbers) > 2 and first[numbers[0]] == "0"))):
            return False
        odd = next(iter(words + lone), None)
        cause = "counts from 0" if odd is None else f"has {first[odd]!r} in column {odd}, unlike the rows below"
        raise InputError(
            f"{table.place(0)} may be a header or data: it {cause}. Set data.header to true or false, "
            "or data.skip_rows for lines above the table."
        )

    def _numbers(self, cells: list[str]) -> list[int]:
        return [i for i in self.number_columns if i < len(cells) and is_number(cells[i])]

    def _words(self, cells: list[str]) -> list[int]:
        present = (i for i in self.number_columns if i < len(cells))
        return [i for i in present if not is_number(cells[i]) and cells[i].lower() not in MISSING_NUMBER]


def _usual_width(rows: list[list[str]]) -> int:
    """The commonest width; of two equally common, the greater."""
    return max((count, width) for width, count in Counter(map(len, rows)).items())[1]


def _repeats(column: pa.Array) -> bool:
    return len(column.unique()) < len(column) / 1.5
