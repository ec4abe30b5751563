"""Why is one order better? What each class, task or domain does to the others, and what should come late."""

from functools import partial

import numpy as np
from matplotlib.figure import Figure

from sweeps.analysis import drawing
from sweeps.analysis.study.cohorts import Cohort
from sweeps.analysis.study.effects import Effects
from sweeps.analysis.study.study import Study
from sweeps.analysis.summary import Analysis, Plot
from sweeps.analysis.wording import class_list, points

TABLES = ("curves",)
WHY = "Why is one order better than another?"
_MOST_EXPLAINED = 3
_CLEAR_LATENESS = 0.2


def answer(study: Study) -> Analysis:
    cohorts = [cohort for cohort in study.featured if cohort in study.learners][:_MOST_EXPLAINED]
    found = {cohort: effects for cohort in cohorts if (effects := study.effects(cohort))}
    lines = list(filter(None, (_sentences(cohort, effects) for cohort, effects in found.items())))
    plots = [_plot(study, number, *pair) for number, pair in enumerate(found.items(), 1)]
    if study.stored.manifest.own_training or study.is_limited:  # where runs are dear, the reason is part of the answer
        return Analysis(plots=plots).under(WHY, *lines)
    return Analysis(lines, plots=plots).under(WHY)


def _sentences(cohort: Cohort, effects: Effects) -> str | None:
    clauses = [
        f"teaching {class_list([pair.taught])} {verb} {class_list([pair.affected])} most, by {points(abs(pair.effect))}"
        for verb, pair in (("harms", effects.strongest(-1)), ("helps", effects.strongest(1)))
        if pair
    ]
    lateness = np.nan_to_num(effects.lateness)
    places = [
        f"{class_list([effects.items[item]])} {place}"
        for place, item in (("late", int(lateness.argmax())), ("early", int(lateness.argmin())))
        if abs(lateness[item]) >= _CLEAR_LATENESS
    ]
    sentences = []
    if clauses:
        sentences.append(f"For {cohort.label}, {', and '.join(clauses)}.")
    if places:
        subject = "it" if clauses else cohort.label
        sentences.append(f"On average, {subject} does better with {' and '.join(places)}.")
    return " ".join(sentences) or None


def _plot(study: Study, number: int, cohort: Cohort, effects: Effects) -> Plot:
    noun = "task" if study.stored.manifest.tasks or study.has_plain_scores else "domain" if study.domains else "class"
    caption = (
        f"How far the score on each column's {noun} moves when the row's is taught. Blue helps, and red harms. Rows "
        "further down are better taught late. This comes from a model of one step, whose predictions for "
        f"{effects.n_orders:,} orders that it was not fitted on correlate {effects.correlation:.2f} with their scores."
    )
    name = "effects" if number == 1 else f"effects_{number}"
    return Plot(name, f"What each {noun} does to the others: {cohort.label}", caption, partial(_draw, effects))


def _draw(effects: Effects) -> Figure:
    rows = np.argsort(np.nan_to_num(effects.lateness, nan=-1), kind="stable")
    columns = [*rows, *range(len(rows), len(effects.names))]
    columns = [column for column in columns if not np.isnan(effects.matrix[:, column]).all()]
    return drawing.class_heat_map(
        effects.matrix[np.ix_(rows, columns)],
        [effects.items[row] for row in rows],
        "Effect: more is better",
        ("Affected", "Taught"),
        columns=[effects.names[column] for column in columns],
        is_signed=True,
    )
