"""Answers and tables on stdout. A table that is too wide for the window wraps its text, and never cuts a number."""

from rich import box
from rich.cells import cell_len
from rich.console import Console
from rich.table import Table as Grid
from rich.text import Text

from sweeps.analysis.summary import Summary, Table
from sweeps.reports.cells import RIGHT_TO_LEFT, printable, shown_columns, text_rows

_PIPE_WIDTH = 160
_MOST_ROWS = 12
_GAP = 2
_NARROWEST_TEXT = 16
_LONGEST_WORD = 32


def print_summary(summary: Summary) -> None:
    """The answers, and the head of the table under them. All else is left to the report."""
    console = _console()
    for question, answer in summary.answers.items():
        _print_paragraph(console, question, style="bold")
        lines = answer.split("\n")
        for line in lines:
            _print_paragraph(console, line, bullet="  " if len(lines) == 1 else "  - ")
    for caution in summary.cautions:
        _print_paragraph(console, caution, bullet="! ")
    console.line()
    for table in summary.tables:
        if table.in_terminal:
            print_table(table, _MOST_ROWS)


def print_table(table: Table, most_rows: int | None = None) -> None:
    console, columns = _console(), shown_columns(table)
    titles = [_encodable(console, printable(column.title)) for column in columns]
    rows = [[_encodable(console, cell) for cell in row] for row in text_rows(table, most_rows)]
    is_text = [column.style == "text" for column in columns]
    # The least width of each column that breaks no number and no ordinary word.
    widths = [_least_width(titles[at], [row[at] for row in rows], is_text[at]) for at in range(len(titles))]

    _print_paragraph(console, table.title, style="bold")
    grid = Grid(box=box.SIMPLE_HEAD, show_edge=False, padding=(0, _GAP - 1, 0, 0), pad_edge=False)
    for at, title in enumerate(titles):
        if is_text[at]:
            grid.add_column(Text(title), overflow="fold")
        else:
            grid.add_column(Text(title, no_wrap=False), justify="right", width=widths[at], no_wrap=True)
    for row in rows:
        grid.add_row(*map(Text, row))
    # A line that is still too long is left to the terminal to wrap, since rich would cut it.
    _console(least=sum(widths) + _GAP * len(widths)).print(grid)  # rich 13 counts a gap after the last column too
    if n_left := len(table.rows) - len(rows):
        _print_paragraph(console, f"{n_left:,} more in the report's tables/{table.name}.csv.")
    if table.caption:
        _print_paragraph(console, table.caption, style="dim")
    console.line()


def _console(least: int = 0) -> Console:
    console = Console()
    console.width = max(least, console.width if console.is_terminal else _PIPE_WIDTH)
    return console


def _encodable(console: Console, text: str) -> str:
    return text.encode(console.encoding, "backslashreplace").decode(console.encoding)


def _print_paragraph(console: Console, words: str, *, style: str = "", bullet: str = "") -> None:
    """Print text wrapped in a terminal, and as one line in a pipe, where it may be searched."""
    words = printable(words)
    if console.is_terminal:
        words = RIGHT_TO_LEFT.sub("\\1\N{LEFT-TO-RIGHT MARK}", words)
    text = Text(_encodable(console, words), style=style)
    lines = text.wrap(console, max(console.width - len(bullet), _LONGEST_WORD))
    for position, line in enumerate(lines if console.is_terminal else [text]):
        line.rstrip()
        console.print(Text(" " * len(bullet) if position else bullet) + line, soft_wrap=True)


def _least_width(title: str, cells: list[str], is_text: bool) -> int:
    widest = max(map(cell_len, cells), default=0)
    word = max((cell_len(word) for text in (title, *cells) for word in text.split()), default=1)
    return max(min(word, _LONGEST_WORD), min(widest, _NARROWEST_TEXT) if is_text else widest)
