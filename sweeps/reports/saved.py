"""summary.json, and which files of a folder belong to its report.

The page is written first and names every figure, table and order, so it vouches for them after a crash. The summary is
written last, so it vouches that the report is complete.
"""

import json
import re
from collections.abc import Iterable, Mapping
from contextlib import suppress
from typing import TYPE_CHECKING

from pydantic import ValidationError

from sweeps.analysis.summary import RULES, Analysis, Summary
from sweeps.reports.spreadsheet import as_csv

if TYPE_CHECKING:
    from sweeps.store.folder import Folder
    from sweeps.store.reader import Stored

FILE = "summary.json"
PAGE = "report.html"
_PAGE_MARK = b": ordersweep report</title>"
_PART = r"figures/[\w.-]+\.(?:png|pdf)|tables/[\w.-]+\.(?:csv|tex)|orders/[\w ()=+,.-]+\.csv"


def read_summary(folder: "Folder") -> Summary | None:
    """The saved summary, or None where it is absent or unreadable: the report can always be built again."""
    try:
        return Summary.model_validate_json(folder.read(FILE))
    except (OSError, ValidationError):
        return None


def summary_if_current(stored: "Stored") -> Summary | None:
    """The saved summary, unless the trials have changed since or it was drawn up under other rules."""
    saved = read_summary(stored.folder)
    return saved if saved and saved.state == stored.state and saved.rules == RULES else None


def write_summary(folder: "Folder", summary: Summary) -> None:
    if folder.has(FILE) and read_summary(folder) is None:
        folder.quarantine(FILE)
    folder.write(FILE, summary.model_dump_json().encode())


def replace_files(folder: "Folder", files: Mapping[str, bytes]) -> None:
    """Write these files, and delete all others that earlier reports wrote."""
    # Without a page, nothing vouches for an order's file after a crash. One that is as it should be needs no claim.
    wanted = [name for name in files if not (name.startswith("orders/") and _holds(folder, name, files[name]))]
    for name in claim_files(folder, wanted) - files.keys():
        folder.delete(name)
    for name, content in files.items():
        folder.write(name, content)


def _holds(folder: "Folder", name: str, content: bytes) -> bool:
    return folder.has(name) and folder.read(name) == content


def order_files(analysis: Analysis) -> dict[str, bytes]:
    return {order.path: as_csv(order.table) for order in analysis.orders}


def loading_line(location: str, summary: Summary) -> str | None:
    """A line of Python that prints the first recommended order."""
    for config in summary.orders.values():
        place, name = (json.dumps(text, ensure_ascii=False) for text in (location, config))
        return f"import sweeps; print(sweeps.load({place}).easiest_order({name}))"
    return None


def claim_files(folder: "Folder", wanted: Iterable[str] = (PAGE,)) -> set[str]:
    """The files that earlier reports wrote. Refuses if anyone else's has a wanted name, or the summary's."""
    ours, page = set(), folder.read(PAGE) if folder.has(PAGE) else b""
    if _PAGE_MARK in page:
        ours = {PAGE, *re.findall(f' (?:href|data-file)="({_PART})"', page.decode(errors="replace"))}
    listing = None
    with suppress(FileNotFoundError, ValueError):  # absent or damaged
        listing = json.loads(folder.read(FILE))
    if isinstance(listing, dict) and listing.keys() >= {"state", "findings", "files"}:
        ours |= {name for name in listing["files"] if re.fullmatch(_PART, name) or (name == PAGE and not page)}
    elif listing is not None:
        folder.refuse(FILE)
    for name in wanted:
        if name not in ours and folder.has(name):
            folder.refuse(name)
    return ours


def without_links(page: bytes) -> bytes:
    """The page for a frame such as MLflow's, in which no link works. Users' text holds no tag, since it is escaped."""
    return re.sub(rb'(?s)<nav>.*?</nav>|<span class="files">.*?</span>|</?a\b[^>]*>', b"", page)
