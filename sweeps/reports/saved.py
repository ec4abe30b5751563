"""summary.json. It is written last, so it vouches for the report's other files."""

from typing import TYPE_CHECKING

from pydantic import ValidationError

from sweeps.summary import Summary

if TYPE_CHECKING:
    from sweeps.store.folder import Folder

FILE = "summary.json"


def read_summary(folder: "Folder") -> Summary | None:
    """None where it is absent or unreadable: the report can always be built again."""
    try:
        return Summary.model_validate_json(folder.read(FILE))
    except (OSError, ValidationError):
        return None


def write_summary(folder: "Folder", summary: Summary) -> None:
    folder.write(FILE, summary.model_dump_json().encode())
