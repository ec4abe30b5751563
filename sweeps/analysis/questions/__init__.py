"""The questions that a sweep answers. Each module names the `TABLES` that it needs, and has an `answer` function."""

from sweeps.analysis.questions import (
    bounds,
    causes,
    choice,
    class_images,
    comparison,
    completeness,
    early_stop,
    ensembles,
    exhaustive,
    fitted_features,
    logged,
    luck,
    mlflow_runs,
    overview,
    retention,
    search,
    sensitivity,
    spread,
    stages,
    tasks,
    timing,
    tuning,
)
from sweeps.analysis.study.study import Study
from sweeps.analysis.summary import Analysis
from sweeps.common.progress import with_progress
from sweeps.store.reader import Stored

__all__ = ["analyse"]

# In the order of the report.
_QUESTIONS = (
    *(overview, bounds, spread, sensitivity, causes, choice, search, exhaustive, stages, ensembles, comparison),
    *(luck, fitted_features, tuning, retention, tasks, early_stop, logged, timing, class_images, mlflow_runs),
    completeness,
)


def analyse(stored: Stored) -> Analysis:
    """The answers to every question whose tables the sweep has."""
    study, analysis = Study(stored), Analysis()
    for question in with_progress("Analysis", _QUESTIONS):
        if study.has(*question.TABLES):
            analysis.extend(question.answer(study))
    if not analysis.answers:
        analysis.cautions.append("Too few trials have finished to conclude anything yet.")
    answers = [answer.replace("\n", " ") for answer in analysis.answers.values()]
    analysis.findings = [*answers, *analysis.cautions, *analysis.findings]
    return analysis
