"""From stored trials to their kind's analysis and the report."""

from collections.abc import Callable

from sweeps.analysis.summary import Summary
from sweeps.common.machine import usable_cpus
from sweeps.common.processes import importing
from sweeps.reports.painting import Painters
from sweeps.reports.saved import PAGE, order_files, replace_files, summary_if_current, write_summary
from sweeps.store.reader import Stored

OnAnswers = Callable[[Summary], None] | None


def rebuild_report(stored: Stored, on_answers: OnAnswers = None, cpus: int | None = None) -> Summary:
    with Painters((cpus or usable_cpus()) - 1) as painters:
        with importing():  # of Matplotlib, which the painters load meanwhile
            from sweeps.analysis.questions import analyse
            from sweeps.reports.build import write_report

        analysis = analyse(stored)
        if on_answers:
            on_answers(analysis.summary(stored.state, []))
        return write_report(stored, analysis, painters)


def current_summary(stored: Stored, on_answers: OnAnswers = None, cpus: int | None = None) -> Summary:
    """The saved summary, unless it is out of date or a file of the report is missing."""
    saved = summary_if_current(stored)
    if not (saved and PAGE in saved.files and all(map(stored.folder.has, saved.files))):
        return rebuild_report(stored, on_answers, cpus)
    if on_answers:
        on_answers(saved)
    return saved


def answers_alone(stored: Stored, on_answers: OnAnswers = None) -> Summary:
    """The summary and the orders, without a new report. An earlier report is removed if it describes other trials."""
    summary = summary_if_current(stored)
    if summary is None:
        with importing():
            from sweeps.analysis.questions import analyse

        analysis = analyse(stored)
        files = order_files(analysis)
        summary = analysis.summary(stored.state, list(files))
        replace_files(stored.folder, files)
        write_summary(stored.folder, summary)
    if on_answers:
        on_answers(summary)
    return summary
