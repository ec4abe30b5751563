"""Which order should one use? Curricula and fixed orders among the random ones: the paper's experiment 3."""

import json
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from itertools import accumulate, pairwise

from matplotlib.figure import Figure

from sweeps.analysis import drawing, style
from sweeps.analysis.questions import recommendation
from sweeps.analysis.statistics import share_beaten
from sweeps.analysis.study.candidates import Candidate
from sweeps.analysis.study.cohorts import Cohort, NamedOrder
from sweeps.analysis.study.study import MOST_LINES, Study
from sweeps.analysis.study.verdicts import Verdict
from sweeps.analysis.summary import WHICH_ORDER, Analysis, Cell
from sweeps.analysis.tabulation import tabulate, with_interval
from sweeps.analysis.wording import capitalised, first_lines, step_list

TABLES = ("curves",)


def answer(study: Study) -> Analysis:
    verdicts = [study.verdicts[cohort.label] for cohort in study.learners if cohort not in study.guessers]
    verdicts += [verdict for verdict in study.verdicts.values() if verdict.cohort is None]
    lines = first_lines(recommendation.lines(study, verdicts), MOST_LINES, "gains")
    others = [study.verdicts[cohort.label] for cohort in study.featured if cohort not in study.learners]
    by_rank = {verdict.label: verdict for verdict in sorted(verdicts, key=lambda each: each.has_same_model)}
    by_rank |= study.verdicts
    files = list(filter(None, (recommendation.order_file(study, verdict) for verdict in by_rank.values())))
    gains = tabulate(
        "gains",
        "The orders that might be recommended, and their gains",
        [_gain_row(verdict, each) for verdict in study.verdicts.values() for each in verdict.candidates],
        "A gain is over the mean of the other orders, with its 95% interval. An order that was picked among several is "
        f"picked on one half of the {study.scored_rows}, and its gain is measured on the other.",
        unfolded=True,
    )
    searched = "; for a searched order, the mean of the runs that confirm it" if study.confirmations else ""
    named = tabulate(
        "named_orders",
        "The named, the best and the worst orders",
        [_row(study, cohort, order) for cohort in study.originals for order in cohort.listed_orders],
        f"Scores on all {study.scored_rows}{searched}. The best and the worst "
        "were picked by these very scores, so they will be less extreme on new data.",
        notes={
            "Percentile": "Percentile: the share of random orders from the same start that do worse; a tie counts "
            "half.",
            "Tasks": f"Tasks: the steps as indices into the sweep's {'domains' if study.domains else 'classes'}.",
        },
        unfolded=True,
    )
    plots = drawing.of_few(
        study,
        "named_orders",
        "Curricula and fixed orders among the others",
        f"{study.axis_names[1]} as training goes on. Each coloured line is a named order, and each grey one another "
        f"order. {'' if study.has_plain_scores else drawing.CUT_NOTE}".rstrip(),
        [cohort for cohort in study.originals if study.marked(cohort)],
        partial(_draw, study),
    )
    analysis = Analysis(recommendation.lines(study, others), gains + named, orders=files)
    if not any(verdict.recommended and not verdict.recommended.order.units for verdict in verdicts):
        return replace(analysis, plots=plots).under(WHICH_ORDER, *lines)
    # An order of rows cannot be spelt out, so its curve opens the report.
    return replace(analysis.under(WHICH_ORDER, *lines), plots=plots)


def _gain_row(verdict: Verdict, candidate: Candidate) -> dict[str, Cell]:
    order = candidate.order
    return {
        "Configuration": verdict.label,
        "Order": order.name,
        "Recommended": "yes" if candidate is verdict.recommended else "no",
        **with_interval("Gain", candidate.gain.estimate),
        "Measure": candidate.title,
        "Picked among": candidate.n_competing if 1 < candidate.n_competing < 10**12 else None,
        "Steps": step_list(order.units, order.task_sizes) if order.units else None,
    }


def _row(study: Study, cohort: Cohort, order: NamedOrder) -> dict[str, Cell]:
    indices = [(study.domains or study.classes).index(unit) for unit in order.units]
    tasks = [indices[start:end] for start, end in pairwise(accumulate(order.task_sizes, initial=0))]
    measures = study.usual_measures(order)
    return {
        "Configuration": cohort.label,
        "Order": f"{order.name} ({order.role})" if order in cohort.extremes else order.name,
        capitalised(study.score_name): measures["shown"],
        capitalised(study.aim.final_name): measures[study.aim.final],
        "Percentile": share_beaten(measures["score"], cohort.of_orders("score")) if cohort.is_random else None,
        "Steps": step_list(order.units, order.task_sizes) if order.units else None,
        "Tasks": json.dumps(tasks) if order.units else None,
    }


def _draw(study: Study, cohorts: Sequence[Cohort]) -> Figure:
    figure, panels = drawing.cohort_panels(cohorts, *study.axis_names, sharex=True, sharey=True)
    handles, drawn = {}, []
    for panel, cohort in zip(panels, cohorts, strict=True):
        curves, marked = study.curves[cohort], study.marked(cohort)
        if cohort.is_random or len(marked) < len(cohort.named):
            handles["other orders"] = drawing.draw_grey(panel, curves.grey)
        for position, order in enumerate(marked):
            line = curves.of_order[order.order_id]
            look = drawing.order_look(study, order.name) | {"markevery": max(1, len(line.x) // 8)}
            # Curricula often coincide, so dashes let the one underneath show.
            if any(order.units and order.units == other.units for other in marked[:position]):
                look["linestyle"] = (2 * position, (3, 4))
            handles[order.name] = drawing.draw_line(panel, line, linewidth=1.2, **look)
            drawn += [*curves.grey, line]
    drawing.fit_curves(panels[0], drawn)
    style.legend_below(figure, list(handles.values()), list(handles))
    return figure
