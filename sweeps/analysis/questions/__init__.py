"""The questions that a sweep answers. Each module names the `TABLES` that it needs, and has an `answer` function."""

from sweeps.analysis.questions import (
    as_given,
    bounds,
    causes,
    choice,
    comparison,
    early_stop,
    ensembles,
    exhaustive,
    retention,
    runs,
    search,
    sensitivity,
    stages,
    tasks,
    timing,
    tuning,
)
from sweeps.analysis.study.study import Study
from sweeps.analysis.summary import Analysis
from sweeps.store.reader import Stored

__all__ = ["analyse"]

# The most important first.
_QUESTIONS = (
    *(bounds, sensitivity, as_given, search, choice, exhaustive, comparison, stages),
    *(causes, early_stop, ensembles, tuning, retention, tasks, timing, runs),
)


def analyse(stored: Stored) -> Analysis:
    """The answers to every question whose tables the sweep has."""
    study, analysis = Study(stored), Analysis()
    for question in _QUESTIONS:
        if study.has(*question.TABLES):
            analysis.extend(question.answer(study))
    if not analysis.findings:
        analysis.findings.append("Too few trials have finished to conclude anything yet.")
    return analysis
