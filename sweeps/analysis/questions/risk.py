"""What can a release break? The deployed class that loses most in one step, and the new class that takes its rows."""

from typing import NamedTuple

import pandas as pd

from sweeps.analysis.statistics import TIE
from sweeps.analysis.study.cohorts import Cohort, NamedOrder
from sweeps.analysis.study.study import Study
from sweeps.analysis.summary import Analysis
from sweeps.analysis.wording import class_list, percent

TABLES = ("class_scores",)
RISK = "Which deployed class is most at risk?"
_MOST_COHORTS = 3
_MOST_TRIALS = 100


class _Loss(NamedTuple):
    label: str
    step: int
    before: float
    after: float
    lost_to: str | None

    @property
    def size(self) -> float:
        return self.before - self.after

    def __str__(self) -> str:
        if self.size <= TIE:
            return "none loses anything"
        taker = f", mostly to {class_list([self.lost_to])}" if self.lost_to else ""
        fall = f"falls from {percent(self.before)} to {percent(self.after)} at step {self.step}"
        return f"{class_list([self.label])} {fall}{taker}"


def answer(study: Study) -> Analysis:
    started = [cohort for cohort in study.featured if cohort.start is not None and len(cohort.task_sizes) > 1]
    lines = (_line(study, cohort) for cohort in started[:_MOST_COHORTS] if cohort not in study.guessers)
    return Analysis().under(RISK, *filter(None, lines))


def _line(study: Study, cohort: Cohort) -> str | None:
    verdict = study.verdicts.get(cohort.label)
    advised = _runs_of(study, verdict.recommended.order) if verdict and verdict.recommended else study.trials[:0]
    random = cohort.trials.head(_MOST_TRIALS if cohort.is_sample or cohort.is_population else 0)
    runs = pd.concat([advised, random])
    scores = study.stored.rows_of("class_scores", runs["trial_id"])
    scores = scores[scores["label"].isin(cohort.initial) & (scores["n_test"] > 0)]
    if scores["step"].nunique() < 2:
        return None
    clauses = []
    if len(advised):
        clauses.append(
            f"in the recommended order, {_largest_loss(scores[scores['trial_id'].isin(advised['trial_id'])])}"
        )
    if len(random):
        by_trial = scores[scores["trial_id"].isin(random["trial_id"])].groupby("trial_id", observed=True)
        # Equal losses go by their description, and not by which trial happened to be stored first.
        losses = sorted((_largest_loss(own) for _, own in by_trial), key=lambda loss: (round(loss.size, 12), str(loss)))
        clauses.append(f"in a typical order, {losses[len(losses) // 2]}")
    return f"For {cohort.label}, on these test rows: {'; '.join(clauses)}."


def _runs_of(study: Study, order: NamedOrder) -> pd.DataFrame:
    """With those that confirm it."""
    confirming = [each.found for each in study.confirmations if each.order is order]
    return pd.concat([study.trials.loc[order.rows], *confirming]).drop_duplicates("trial_id")


def _largest_loss(scores: pd.DataFrame) -> _Loss:
    """In the mean of these runs of one order."""
    accuracy = scores.pivot_table("accuracy", "step", "label", observed=True)
    step, label = accuracy.diff().stack().idxmin()
    takers = scores["lost_to"][(scores["step"] == step) & (scores["label"] == label)].mode()
    return _Loss(label, step, accuracy[label][step - 1], accuracy[label][step], next(iter(takers), None))
