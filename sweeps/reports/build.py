"""Write all of a sweep's report: figures, tables, the page and the summary."""

from sweeps.analysis.summary import Analysis, Summary
from sweeps.reports.figures import render
from sweeps.reports.latex import as_latex
from sweeps.reports.page import as_html
from sweeps.reports.painting import Painters
from sweeps.reports.saved import PAGE, order_files, replace_files, write_summary
from sweeps.reports.spreadsheet import as_csv
from sweeps.store.reader import Stored


def write_report(stored: Stored, analysis: Analysis, painters: Painters | None = None) -> Summary:
    """Replace the report in the results folder. Files that an earlier report did not write are left alone."""
    pictures = render(analysis.plots, painters)

    files = order_files(analysis)
    for picture in pictures:
        files[f"figures/{picture.plot.name}.png"] = picture.png
        files[f"figures/{picture.plot.name}.pdf"] = picture.pdf
    for table in analysis.tables:
        files[f"tables/{table.name}.csv"] = as_csv(table)
        files[f"tables/{table.name}.tex"] = as_latex(table)
    files = {PAGE: as_html(stored, analysis, pictures, files), **files}

    replace_files(stored.folder, files)
    summary = analysis.summary(stored.state, list(files))
    write_summary(stored.folder, summary)
    return summary
