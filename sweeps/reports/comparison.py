"""The files of `sweeps compare`: the table as CSV and LaTeX, and a page."""

from sweeps.analysis.across import showing
from sweeps.analysis.across.scoreboard import Scoreboard
from sweeps.analysis.summary import Analysis, Cell
from sweeps.analysis.tabulation import tabulate
from sweeps.errors import InputError
from sweeps.reports.figures import render
from sweeps.reports.glossary import explanations
from sweeps.reports.latex import as_latex
from sweeps.reports.page import data_link, from_template
from sweeps.reports.saved import PAGE
from sweeps.reports.spreadsheet import as_csv
from sweeps.store import manifest
from sweeps.store.folder import Folder

_PAGE_MARK = b"<title>ordersweep comparison</title>"
_CSV = "table.csv"
_LATEX = "table.tex"


def check_folder(folder: Folder) -> None:
    """Only an earlier comparison is replaced. Its page is written first, and so vouches for the other two files."""
    if folder.has(manifest.FILE):
        raise InputError(f"{folder.location} holds a sweep, whose report would be replaced. Choose another --out.")
    if not (folder.has(PAGE) and _PAGE_MARK in folder.read(PAGE)):
        for name in filter(folder.has, (PAGE, _CSV, _LATEX)):
            folder.refuse(name)


def write_comparison(board: Scoreboard, notes: list[str], folder: Folder) -> None:
    table = showing.shown_table(board)
    [picture] = render([showing.plot(board)])
    [sweeps] = tabulate("sweeps", "The sweeps", _sweep_rows(board), "")
    terms = explanations(Analysis(cautions=[table.title]))[""]
    with_notes = table.model_copy(update={"caption": " ".join([table.caption, *notes])})
    files = {_CSV: as_csv(showing.exact_table(board)), _LATEX: as_latex(with_notes)}
    page = from_template(
        "comparison.html",
        board=board,
        notes=notes,
        table=table,
        picture=picture,
        sweeps=sweeps,
        terms=terms,
        latex=files[_LATEX].decode(),
        links={name: data_link(name, content) for name, content in files.items()},
    )
    folder.create()
    for name, content in {PAGE: page.encode(), **files}.items():
        folder.write(name, content)


def _sweep_rows(board: Scoreboard) -> list[dict[str, Cell]]:
    rows: list[dict[str, Cell]] = []
    for column in board.columns:
        for study in column.studies:
            about = study.stored.manifest
            rows.append(
                {
                    "Column": column.name,
                    "Kind": about.kind,
                    "Data": about.data.name,
                    "Rows": about.data.n_rows or None,
                    "Classes": len(about.classes) or None,
                    "Results": study.stored.folder.location,
                }
            )
    return rows
