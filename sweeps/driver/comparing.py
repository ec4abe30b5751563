"""`sweeps compare`, from the folders to the files."""

import logging
from collections.abc import Sequence

from sweeps.analysis.across.notes import notes_on
from sweeps.analysis.across.scoreboard import Scoreboard
from sweeps.analysis.study.study import Study
from sweeps.driver.places import Location, results_folder
from sweeps.errors import InputError
from sweeps.reports.comparison import check_folder, write_comparison
from sweeps.store.folder import Folder
from sweeps.store.reader import Stored

log = logging.getLogger(__name__)


def compare_sweeps(
    locations: Sequence[Location], out: Location | None, reference: str | None, measure: str | None
) -> tuple[Scoreboard, list[str]]:
    """Returns the scoreboard and the notes on it. The sweeps' own folders are only read."""
    if not locations:
        raise InputError("There are no sweeps to compare. Name their results folders.")
    target = None if out is None else results_folder(out, "")
    if target:
        with target.explaining_errors(InputError):
            check_folder(target)
    studies = []
    for folder in {folder.location: folder for folder in map(Folder.at, locations)}.values():
        with folder.explaining_errors(InputError):
            studies.append(Study(Stored(folder)))
    board = Scoreboard(studies, reference, measure)
    notes = notes_on(board)
    for note in notes:
        log.warning("%s", note)
    if target:
        with target.explaining_errors():
            write_comparison(board, notes, target)
    return board, notes
