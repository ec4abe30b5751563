"""How does each fixed task or domain fare, wherever it stands in the order?"""

from collections.abc import Callable, Iterator, Sequence
from functools import partial

import numpy as np
from matplotlib.figure import Figure

from sweeps.analysis import drawing, style
from sweeps.analysis.statistics import TIE
from sweeps.analysis.study.cohorts import Cohort
from sweeps.analysis.study.study import Study
from sweeps.analysis.study.task_scores import TaskScores
from sweeps.analysis.summary import WHAT_IS_KEPT, Analysis, Cell
from sweeps.analysis.tabulation import tabulate
from sweeps.analysis.wording import capitalised, class_list, percent, points
from sweeps.common.arrays import Floats
from sweeps.common.wording import task_name

TABLES = ("curves",)
_MOST_IN_TABLE = 20
_MOST_NAMED = 10


def answer(study: Study) -> Analysis:
    if not study.tasks or study.domains_share_test_rows:
        return Analysis()
    noun, names, cohorts = (
        "domain" if study.domains else "task",
        list(map(task_name, study.tasks)),
        list(study.task_scores),
    )
    analysis = Analysis(
        [each for cohort in study.featured if cohort in cohorts for each in _findings(study, cohort, noun, names)]
    )
    analysis.tables += tabulate(
        f"{noun}s",
        f"Accuracy by {noun}",
        [row for cohort in cohorts for row in _rows(study, cohort, noun, names)],
        f"Means over the orders, wherever the {noun} stands in them.",
        notes={"Forgetting": "Forgetting is its best accuracy since it was taught, minus its last."},
    )
    analysis.plots += drawing.of_few(
        study,
        f"{noun}_by_step",
        f"Final accuracy of each {noun}, by the step that taught it",
        f"Each cell is a {noun}'s accuracy at the end of training, as a mean over the orders that taught it at that "
        "step. It is blank if none did.",
        cohorts,
        partial(_draw, study, lambda scores: scores.final_by_step, names, ("Taught at step", capitalised(noun)), None),
    )
    if study.domains:
        caption = "Mean accuracy on each domain just after each is taught, wherever that is in the order."
        rows = [row for cohort in cohorts if len(names) <= _MOST_IN_TABLE for row in _matrix_rows(study, cohort, names)]
        analysis.tables += tabulate("domain_matrix", "Accuracy matrix by domain", rows, caption)
        draw = partial(_draw, study, lambda scores: scores.after, names, ("Tested on", "Just taught"), names)
        analysis.plots += drawing.of_few(study, "domain_matrix", "Accuracy matrix by domain", caption, cohorts, draw)
    return analysis.under(WHAT_IS_KEPT)


def _findings(study: Study, cohort: Cohort, noun: str, names: Sequence[str]) -> Iterator[str]:
    course = study.task_scores[cohort].course
    if study.domains:
        before, after = float(np.nanmean(course["before"])), course["after"][np.isfinite(course["before"])].mean()
        hardest = int(np.nanargmin(course["before"]))
        yield (
            f"{cohort.label} scores {percent(before)} on a domain just before it is taught, and {percent(after)} just "
            f"after. Least carries over to {class_list([names[hardest]])}, with {percent(course['before'][hardest])}."
        )
    if cohort is not study.featured[0] or study.has_same_model(cohort):
        return
    if np.nanmax(losses := course["forgetting"]) - np.nanmin(losses) > TIE:
        most, least = int(np.nanargmax(losses)), int(np.nanargmin(losses))
        if losses[most] > TIE:
            yield (
                f"On these test rows, the {noun} that {cohort.label} forgets most is {class_list([names[most]])}, "
                f"which loses {points(losses[most])}; {class_list([names[least]])} loses "
                f"{points(losses[least]) if losses[least] > TIE else 'nothing'}."
            )


def _rows(study: Study, cohort: Cohort, noun: str, names: Sequence[str]) -> Iterator[dict[str, Cell]]:
    scores = study.task_scores[cohort]
    course, by_step = scores.course, scores.final_by_step
    for task, name in enumerate(names):
        yield {
            "Configuration": cohort.label,
            capitalised(noun): name,
            "Just before it is taught": course["before"][task] if study.domains else None,
            "Just after": course["after"][task],
            "At the end": course["end"][task],
            "At the end, if first": by_step[task, 0],
            "At the end, if last": by_step[task, -1],
            "Forgetting": course["forgetting"][task],
        }


def _matrix_rows(study: Study, cohort: Cohort, names: Sequence[str]) -> Iterator[dict[str, Cell]]:
    for name, accuracies in zip(names, study.task_scores[cohort].after.tolist(), strict=True):
        tested = {f"On {other}": accuracy for other, accuracy in zip(names, accuracies, strict=True)}
        yield {"Configuration": cohort.label, "Just taught": name, **tested}


def _draw(
    study: Study,
    matrix_of: Callable[[TaskScores], Floats],
    rows: Sequence[str],
    axis_names: tuple[str, str],
    columns: Sequence[str] | None,
    cohorts: Sequence[Cohort],
) -> Figure:
    figure = drawing.accuracy_matrices(cohorts, [matrix_of(study.task_scores[each]) for each in cohorts], *axis_names)
    named = np.arange(0, len(rows), -(-len(rows) // _MOST_NAMED))
    for panel in figure.axes[: len(cohorts)]:
        panel.set_yticks(named + 1, np.array(style.short_labels(rows, 14))[named])
        if columns:
            panel.set_xticks(named + 1, np.array(style.short_labels(columns, 14))[named], rotation=90)
    figure.set_figheight(figure.get_figheight() + 0.6 * drawing.grid_shape(figure)[0])
    return figure
