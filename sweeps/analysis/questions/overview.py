"""What opens the report, under the answers: the field's table, and every order's score as a dot."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from sweeps.analysis import drawing, style
from sweeps.analysis.study.aims import MEASURE_NAMES
from sweeps.analysis.study.cohorts import Cohort
from sweeps.analysis.study.frames import summarised_measures
from sweeps.analysis.study.study import Study
from sweeps.analysis.summary import Analysis, Cell, Plot
from sweeps.analysis.tabulation import tabulate, with_deviation
from sweeps.analysis.wording import capitalised

TABLES = ("class_scores",)
_MOST_ROWS = 20
_MOST_DOTS = 5000


def answer(study: Study) -> Analysis:
    ranked = [cohort for ranking in study.rankings for cohort in ranking]
    if not ranked:
        return Analysis()
    ranked += [cohort for cohort in study.cohorts if study.by_draw and cohort.variant]
    measures = summarised_measures(study)
    if "mean_error" in measures and (study.by_draw or ranked[0].task_sizes):
        measures.remove("mean_error")
    measures.sort(key=lambda name: name != study.score_column)
    seeds = " and seeds" if any(cohort.trials["repeat"].nunique() > 1 for cohort in ranked) else ""
    caption = f"Mean ± standard deviation over {_basis(study, ranked)}{seeds}, best first."
    if study.by_draw and any(cohort.variant for cohort in ranked):
        caption += " For reference, the ceiling is refitted on all rows so far, and the floor on the latest stage."
    if study.shared_points and "mean_error" in measures:
        caption += " The mean error is over the scoring points that all learners share."
    table = tabulate("summary", "Summary", [_row(cohort, measures) for cohort in ranked], caption, in_terminal=True)
    which = f" These are the first {_MOST_ROWS} rows of the summary." if len(ranked) > _MOST_ROWS else ""
    title = f"{capitalised(study.score_name)} of every {study.unit}"
    caption = (
        f"A band for each configuration. Each dot is the {study.score_name} of one {study.unit}, moved up or down so "
        f"that it shows. The wider the dots lie apart, the more the {study.unit}s differ on these "
        f"{study.scored_rows}.{which}"
    )
    return Analysis([], table, [Plot("scores", title, caption, partial(_draw, study, ranked[:_MOST_ROWS]))])


def _basis(study: Study, cohorts: Sequence[Cohort]) -> str:
    if study.by_draw or len({cohort.orders_in_words for cohort in cohorts}) > 1:
        return f"the {study.unit}s"
    return cohorts[0].orders_in_words


def _row(cohort: Cohort, measures: Sequence[str]) -> dict[str, Cell]:
    row: dict[str, Cell] = {"Configuration": cohort.label}
    for name in measures:
        row |= with_deviation(capitalised(MEASURE_NAMES[name]), *cohort.over_trials(name))
    return row


def _draw(study: Study, cohorts: Sequence[Cohort]) -> Figure:
    """Narrow enough for a telephone: each row has its name above it."""
    figure, (panel,) = style.panels(size=(style.NARROW_INCHES, 0.6 + 0.56 * len(cohorts)))
    handles, random = {}, np.random.default_rng(0)
    for row, (cohort, label) in enumerate(
        zip(cohorts, style.short_labels([c.label for c in cohorts], 60), strict=True)
    ):
        scores = cohort.orders["shown"].to_numpy()[:_MOST_DOTS]
        crowd = [order.measures["shown"] for order in cohort.named if order.name not in study.marked_names]
        scores = np.append(scores, crowd if cohort.is_random else [])
        handles[f"one {study.unit}"] = style.dots_in_band(panel, row, scores, random)
        [handles["mean"]] = panel.plot(cohort.mean("shown"), row, "|", color=style.BLACK, markersize=15, zorder=4)
        marked = study.marked(cohort)
        for offset, order in zip(np.linspace(-0.2, 0.2, len(marked) + 2)[1:], marked, strict=False):
            look: dict[str, Any] = drawing.order_look(study, order.name) | {"linestyle": "none", "markeredgecolor": "w"}
            [handles[order.name]] = panel.plot(
                study.usual_measures(order)["shown"], row + offset, **look, markersize=8, zorder=3
            )
        style.band(panel, row, label)
    panel.set_xlabel(capitalised(study.score_name))
    style.finish_bands(panel, len(cohorts))
    style.legend_below(figure, list(handles.values()), list(handles))
    return figure
