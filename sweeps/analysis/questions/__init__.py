"""The questions that a sweep answers. Each module names the `TABLES` that it needs, and has an `answer` function."""

from sweeps.analysis.questions import (
    as_given,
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
    grids,
    logged,
    luck,
    mlflow_runs,
    overview,
    retention,
    risk,
    search,
    sensitivity,
    spread,
    stages,
    tasks,
    timing,
    tuning,
    why,
)
from sweeps.analysis.scale import showing_scores
from sweeps.analysis.study.leads import by_learner
from sweeps.analysis.study.study import Study
from sweeps.analysis.summary import GIVEN_ORDER, HOW_MUCH, WHICH_LEARNER, WHICH_ORDER, Analysis
from sweeps.analysis.wording import name_list
from sweeps.common.progress import with_progress
from sweeps.store.reader import Stored

__all__ = ["analyse"]

# In the order of the report.
_QUESTIONS = (
    *(overview, as_given, bounds, spread, sensitivity, causes, choice, search, risk, why, exhaustive, stages),
    *(ensembles, comparison, grids, luck, fitted_features, tuning, retention, tasks, early_stop, logged, timing),
    *(class_images, mlflow_runs, completeness),
)
_FEWEST_TO_RANK = 3


def analyse(stored: Stored) -> Analysis:
    """The answers to every question whose tables the sweep has."""
    study, analysis = Study(stored), Analysis()
    with showing_scores(plainly=study.has_plain_scores):
        for question in with_progress("Analysis", _QUESTIONS):
            if study.has(*question.TABLES):
                analysis.extend(question.answer(study))
    if not analysis.answers:
        analysis.cautions.append("Too few trials have finished to conclude anything yet.")
    own = _own_question(study)
    analysis.answers = dict(sorted(analysis.answers.items(), key=lambda item: item[0] != own))
    on_orders = [question for question in analysis.answers if question in (GIVEN_ORDER, HOW_MUCH, WHICH_ORDER)]
    if on_orders and study.verdicts and (note := _note_on_grids(study)):
        analysis.answers[on_orders[0]] += f"\n{note}"
    answers = [answer.replace("\n", " ") for answer in analysis.answers.values()]
    analysis.findings = [*answers, *analysis.cautions, *analysis.findings]
    return analysis


def _own_question(study: Study) -> str | None:
    """What the spec asks above all, if that is not how much order matters."""
    if study.confirmations and study.is_limited:
        return WHICH_ORDER
    if any(cohort.given_order for cohort in study.plain):
        return GIVEN_ORDER
    if study.confirmations:
        return WHICH_ORDER
    has_named_orders = any(cohort.named for cohort in study.plain if cohort.is_random)
    if len({cohort.learner for cohort in study.plain}) >= _FEWEST_TO_RANK and study.verdicts and not has_named_orders:
        return WHICH_LEARNER
    return None


def _note_on_grids(study: Study) -> str | None:
    grids = [settings for ranking in study.rankings[:1] for settings in by_learner(ranking) if len(settings) > 1]
    if not grids:
        return None
    counts = name_list([f"the {len(settings):,} settings of {settings[0].learner}" for settings in grids])
    return f"These answers describe the best of {counts} alone. The report's tables have the others.".replace(
        "\n", "\\n"
    )
