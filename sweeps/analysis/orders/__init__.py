"""The answers of the kinds `sample-order` and `class-order`. Each question has a module with an `answer` function."""

from sweeps.analysis.orders import (
    causes,
    choice,
    comparison,
    early_stop,
    exhaustive,
    retention,
    runs,
    sensitivity,
    timing,
)
from sweeps.analysis.orders.study import Study
from sweeps.analysis.summary import Analysis
from sweeps.store.reader import Stored

__all__ = ["analyse"]

# The most important first.
_QUESTIONS = (sensitivity, choice, exhaustive, comparison, causes, early_stop, retention, timing, runs)


def analyse(stored: Stored) -> Analysis:
    study = Study(stored)
    analysis = Analysis()
    for question in _QUESTIONS:
        part = question.answer(study)
        analysis.findings += part.findings
        analysis.tables += part.tables
        analysis.plots += part.plots
        analysis.runs += part.runs
    if not analysis.findings:
        analysis.findings.append("No order has finished, so there is nothing to conclude yet.")
    return analysis
