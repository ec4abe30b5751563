"""From stored trials to their kind's analysis and the report."""

from sweeps.analysis.summary import Summary
from sweeps.reports.saved import summary_if_current
from sweeps.store.reader import Stored


def rebuild_report(stored: Stored) -> Summary:
    from sweeps.analysis.questions import analyse  # these two load Matplotlib
    from sweeps.reports.build import write_report

    return write_report(stored, analyse(stored))


def current_summary(stored: Stored) -> Summary:
    """The saved summary, unless it is out of date or a file of the report is gone."""
    saved = summary_if_current(stored)
    if saved and all(map(stored.folder.has, saved.files)):
        return saved
    return rebuild_report(stored)
