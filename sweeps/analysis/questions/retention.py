"""What is kept of each class? The field's metrics, the accuracy matrix and per-class accuracy."""

from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np
from matplotlib.figure import Figure

from sweeps.analysis import drawing, style
from sweeps.analysis.statistics import TIE
from sweeps.analysis.study.cohorts import Cohort
from sweeps.analysis.study.study import Study
from sweeps.analysis.summary import WHAT_IS_KEPT, Analysis, Cell
from sweeps.analysis.tabulation import tabulate
from sweeps.analysis.wording import class_list, points
from sweeps.common.arrays import Floats
from sweeps.common.metrics import LOSSES, METRICS

TABLES = ("class_scores",)
_DISPARITY = (
    "Order disparity is the range of a class's final accuracy over orders; its maximum and mean are over classes. "
    "It grows with the number of orders."
)
_LEARNT = 0.8  # of the best learner's accuracy on a task just after it is taught
_MAX_TASKS_IN_TABLE = 20


def answer(study: Study) -> Analysis:
    if study.has_plain_scores:
        return Analysis()
    stepped, scored = list(study.task_scores), [cohort for cohort in study.plain if cohort in study.class_scores]
    with_matrix = [] if study.domains_share_test_rows else stepped
    task = f"Task j is {'the domain' if study.domains else 'the classes'} that step j taught"
    tables = [
        *tabulate(
            "metrics",
            "Continual-learning metrics",
            [_metric_row(study, cohort) for cohort in study.cohorts],
            f"Each measure's mean over the {study.unit}s.",
            notes={"Order disparity, max": _DISPARITY},
        ),
        *tabulate(
            "accuracy_matrix",
            "Accuracy matrix",
            [row for c in with_matrix if len(c.task_sizes) <= _MAX_TASKS_IN_TABLE for row in _matrix_rows(study, c)],
            f"Mean accuracy after each step. {task}.",
        ),
        *tabulate(
            "class_accuracy",
            "Final accuracy by class",
            [row for cohort in scored for row in _class_rows(study, cohort)],
            f"Each class's accuracy at the end: the mean, the lowest and the highest over the {study.unit}s.",
        ),
    ]
    plots = drawing.of_few(
        study,
        "accuracy_by_task",
        "Accuracy against tasks",
        "The mean accuracy after each step, on the test rows of all tasks so far. Bands are one standard deviation "
        f"over {study.unit}s.",
        [] if study.by_draw else stepped,
        partial(_draw_by_task, study),
    )
    plots += drawing.of_few(
        study,
        "accuracy_matrix",
        "Accuracy matrix",
        f"The mean accuracy on each task after each step. {task}: read down a column to see it fade.",
        with_matrix,
        partial(_draw_matrices, study),
    ) + drawing.of_few(
        study,
        "class_accuracy",
        "Final accuracy by class",
        f"Each class's accuracy at the end of training. The dot is its mean over the {study.unit}s, and the bar runs "
        f"from the lowest to the highest: a long bar marks a class whose fate depends on the {study.unit}.",
        scored,
        partial(_draw_classes, study),
    )
    return Analysis(list(_findings(study)), tables, plots).under(WHAT_IS_KEPT)


def disparity(study: Study, cohort: Cohort) -> tuple[float, float]:
    """The maximum and the mean over classes."""
    if cohort.n_orders < 2 or study.by_draw or cohort not in study.class_scores:
        return np.nan, np.nan
    ranges = study.class_scores[cohort].disparity
    return float(np.nanmax(ranges)), float(np.nanmean(ranges))


def _findings(study: Study) -> Iterator[str]:
    refitted = list(dict.fromkeys(c.config for c in study.plain if c.config in study.stored.manifest.refitted))
    if refitted:
        yield (
            f"Without partial_fit, {class_list(refitted, 4)} {'is' if len(refitted) == 1 else 'are'} refitted on "
            "all rows so far at each score. That is a ceiling for incremental learners, and says nothing of forgetting."
        )
    incremental = [
        cohort
        for cohort in study.plain
        if np.isfinite(cohort.mean("forgetting"))
        and not (cohort.config in refitted or cohort in study.guessers or study.has_same_model(cohort))
    ]
    most = max(incremental, key=lambda cohort: cohort.mean("forgetting"), default=None)
    if most is None or not most.mean("forgetting") > TIE or study.leads.mean(most, "forgetting").low <= 0:
        return
    finding = (
        f"{most.label} forgets: by the end, earlier {'domains' if study.domains else 'tasks'} have lost "
        f"{points(most.mean('forgetting'))} of their best accuracy."
    )
    least = min(_learning(study, incremental), key=lambda cohort: cohort.mean("forgetting"), default=most)
    if least is not most and study.leads.compare(least, most, "forgetting").lead.is_ahead:
        loss = points(least.mean("forgetting")) if least.mean("forgetting") > TIE else "nothing"
        finding += f" {least.label} learns the new ones too, and loses {loss}."
    yield finding


def _learning(study: Study, cohorts: Sequence[Cohort]) -> list[Cohort]:
    """Those that take in the later tasks. One that learns nothing new has nothing to forget."""
    scored = [cohort for cohort in cohorts if cohort in study.task_scores]
    just_after = {cohort: np.diag(study.task_scores[cohort].matrix)[1:].mean() for cohort in scored}
    return [cohort for cohort in scored if just_after[cohort] >= _LEARNT * max(just_after.values())]


def _metric_row(study: Study, cohort: Cohort) -> dict[str, Cell]:
    largest, mean = disparity(study, cohort)
    return {
        "Configuration": cohort.label,
        **{metric.title: cohort.mean(name) for name, metric in METRICS.items() if name not in LOSSES.values()},
        "Order disparity, max": largest,
        "Order disparity, mean": mean,
        f"{study.unit.title()}s": cohort.n_orders,
    }


def _matrix(study: Study, cohort: Cohort) -> Floats:
    """A class is never credited before it is taught, whereas a domain may be known from others."""
    matrix = study.task_scores[cohort].matrix
    return matrix if study.domains else np.where(np.tri(len(matrix), dtype=bool), matrix, np.nan)


def _matrix_rows(study: Study, cohort: Cohort) -> Iterator[dict[str, Cell]]:
    for step, accuracies in enumerate(_matrix(study, cohort).tolist(), 1):
        tasks = {f"Task {task}": accuracy for task, accuracy in enumerate(accuracies, 1)}
        yield {"Configuration": cohort.label, "After step": step, **tasks}


def _class_rows(study: Study, cohort: Cohort) -> Iterator[dict[str, Cell]]:
    scores = study.class_scores[cohort]
    for label, mean, lowest, highest in zip(study.classes, scores.final, scores.lowest, scores.highest, strict=True):
        yield {"Configuration": cohort.label, "Class": label, "Accuracy": mean, "Lowest": lowest, "Highest": highest}


def _draw_by_task(study: Study, cohorts: Sequence[Cohort]) -> Figure:
    figure, (panel,) = style.panels()
    handles = []
    for cohort in cohorts:
        mean, deviation = study.task_scores[cohort].taught
        steps, look = np.arange(1, len(mean) + 1), style.series(study.series_of(cohort), marker=True)
        handles += panel.plot(steps, mean, **look, markevery=1 + len(steps) // 25)
        edges = np.clip([mean - deviation, mean + deviation], 0, 1)
        panel.fill_between(steps, *edges, color=look["color"], alpha=0.18, linewidth=0)
    panel.set(xlabel=f"{'Domains' if study.domains else 'Tasks'} taught", ylabel="Accuracy")
    style.whole_ticks(panel.xaxis)
    style.percent_ticks(panel.yaxis)
    style.legend_below(figure, handles, [cohort.label for cohort in cohorts])
    return figure


def _draw_matrices(study: Study, cohorts: Sequence[Cohort]) -> Figure:
    return drawing.accuracy_matrices(cohorts, [_matrix(study, cohort) for cohort in cohorts], "Task", "After step")


def _draw_classes(study: Study, cohorts: Sequence[Cohort]) -> Figure:
    figure, panels = drawing.cohort_panels(cohorts, "Class", "Final accuracy", sharey=True)
    positions = np.arange(len(study.classes))
    columns = drawing.grid_shape(figure)[1]
    inches = figure.get_figwidth() / columns - 0.7
    named = positions[:: -(-len(positions) // int(6 * inches))]
    labels = np.array(style.short_labels(study.classes, 14))[named].tolist()
    upright = style.widest(labels) * len(labels) <= 9 * inches
    if not upright:
        figure.set_figheight(figure.get_figheight() + 0.06 * style.widest(labels))
    width = min(7.0, 45 * inches / len(positions))
    for panel, cohort in zip(panels, cohorts, strict=True):
        scores = study.class_scores[cohort]
        span = panel.vlines(positions, scores.lowest, scores.highest, color=style.GREY, linewidth=width)
        [dot] = panel.plot(positions, scores.final, "o", color=style.RED, markersize=min(4.0, 1 + width / 2))
        if upright or panel in panels[-columns:]:
            panel.set_xticks(named, labels, rotation=0 if upright else 90)
        else:
            panel.set_xticks([])
        panel.set_xlim(-0.7, len(positions) - 0.3)
        panel.grid(False, axis="x")
        style.percent_ticks(panel.yaxis)
    style.legend_below(figure, [dot, span], ["mean", "lowest to highest"])
    return figure
