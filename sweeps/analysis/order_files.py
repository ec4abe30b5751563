"""A recommended order as a table, which is written to the folder `orders` under its configuration's name."""

import re
from collections.abc import Sequence

from sweeps.analysis.summary import Cell, Column, OrderFile, Table
from sweeps.common.identity import digest

_UNSAFE = re.compile(r"[^\w ()=+,.-]|^[ .-]|[ .]$")
_DEVICE = re.compile(r"(con|prn|aux|nul|com\d|lpt\d)(\..*)?", re.IGNORECASE)  # no file on Windows has such a name
_MOST_BYTES = 120


def file_name(label: str, all_labels: Sequence[str] = ()) -> str:
    """The label itself, if every file system takes it and tells it from the others. Else it gets a hash.

    >>> file_name("er replay=20"), file_name("../er")
    ('er replay=20', '_._er-5df70d9b')
    """
    safe = _UNSAFE.sub("_", label).encode()[:_MOST_BYTES].decode(errors="ignore")
    has_double = any(other != label and other.casefold() == label.casefold() for other in all_labels)
    if safe == label and not has_double and not _DEVICE.fullmatch(label):
        return label
    return f"{safe.partition('.')[0] if _DEVICE.fullmatch(safe) else safe}-{digest(label)[:8]}"


def of_steps(name: str, config: str, labels: Sequence[str], sizes: Sequence[int]) -> OrderFile:
    steps = [step for step, size in enumerate(sizes, 1) for _ in range(size)]
    rows: list[list[Cell]] = [[step, label] for step, label in zip(steps, labels, strict=True)]
    return _order_file(name, config, ["step", "label"], rows)


def of_rows(name: str, config: str, positions: Sequence[int]) -> OrderFile:
    return _order_file(name, config, ["row"], [[position] for position in positions])


def _order_file(name: str, config: str, titles: Sequence[str], rows: list[list[Cell]]) -> OrderFile:
    columns = [Column(title=title) for title in titles]
    return OrderFile(config, Table(name=name, title=config, columns=columns, rows=rows))
