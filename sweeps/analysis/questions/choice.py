"""Which order should one use? Curricula and fixed orders among the random ones: the paper's experiment 3."""

import json
from collections.abc import Sequence
from functools import partial
from itertools import accumulate, pairwise

from matplotlib.figure import Figure

from sweeps.analysis import drawing, statistics, style
from sweeps.analysis.questions import as_given
from sweeps.analysis.statistics import TIE
from sweeps.analysis.study.cohorts import Cohort, NamedOrder
from sweeps.analysis.study.confirmation import BEST, WORST
from sweeps.analysis.study.study import Study
from sweeps.analysis.summary import WHICH_ORDER, Analysis, Cell
from sweeps.analysis.tabulation import tabulate
from sweeps.analysis.wording import CLASSES_IN_SENTENCE, capitalised, percent, share, step_list
from sweeps.store.trial import AS_GIVEN

TABLES = ("curves",)
_SIGNIFICANT = 0.05
_NOT_MEANT_TO_WIN = ("worst", "worst-cv", WORST, AS_GIVEN)


def answer(study: Study) -> Analysis:
    # Where a search has run, its confirmation alone says which order to use.
    searched = {each.cohort for each in study.confirmations if each.order.name == BEST}
    sentences = {cohort: _sentences(study, cohort, cohort in searched) for cohort in study.featured}
    first = sentences[study.leader].pop(0) if study.leader and study.leader not in searched else None
    rows = [_row(study, cohort, order) for cohort in study.originals for order in (*cohort.named, *cohort.extremes)]
    of_tasks = f" Tasks gives the steps as indices into the sweep's {'domains' if study.domains else 'classes'}."
    table = tabulate(
        "named_orders",
        "The named, the best and the worst orders",
        rows,
        "The percentile is the share of random orders from the same start that do worse; a tie counts half. The best "
        "and the worst were picked by these very scores, so they will be less extreme on new data."
        + of_tasks
        * any(row["Tasks"] for row in rows),
        unfolded=True,
    )
    plots = drawing.of_few(
        study,
        "named_orders",
        "Curricula and fixed orders among the others",
        drawing.CUT_NOTE,
        [cohort for cohort in study.originals if study.marked(cohort)],
        partial(_draw, study),
    )
    return Analysis([each for rest in sentences.values() for each in rest], table, plots).under(WHICH_ORDER, first)


def _sentences(study: Study, cohort: Cohort, is_searched: bool) -> list[str]:
    """The most telling first."""
    given = as_given.findings(study, cohort)
    if is_searched:
        return given
    scores = [*cohort.orders["score"], *(order.score for order in cohort.named)]
    if len(scores) > 1 and max(scores) - min(scores) <= TIE:
        return [f"Any: all orders that ran give {cohort.label} the same {study.score_name}.", *given]
    is_best, verdict = _verdict(study, cohort)
    return [verdict, *given] if is_best else [*given, verdict]


def _verdict(study: Study, cohort: Cohort) -> tuple[bool, str]:
    """Whether an order stands out, and the sentence that says so or says why not."""
    hint = ', and orders.curricula = ["searched"] looks for one' if cohort.task_sizes else ""
    candidates = [order for order in cohort.named if order.name not in _NOT_MEANT_TO_WIN] if cohort.is_sample else []
    if candidates:
        best = min(candidates, key=lambda order: round(order.score, 12))
        n_competing = len({tuple(order.units) or order.name for order in candidates})
        luck = statistics.luck((cohort.orders["score"] <= best.score + TIE).sum(), cohort.n_orders, n_competing)
        if luck <= _SIGNIFICANT:
            return True, _recommendation(study, cohort, best, f"the order {best.name}")
        subject = f"the best of {n_competing} named ones, {best.name}," if n_competing > 1 else best.name
        return False, (
            f"No order is shown to be better than a random one for {cohort.label}: {subject} beats "
            f"{share(best.beats)} of {cohort.orders_in_words} in {study.score_name}, which could be luck."
        )
    if cohort.n_orders < 2:
        return False, f"Only one order has finished for {cohort.label}, so there is none to choose from."
    if not cohort.task_sizes:
        return False, (
            f"A random one: no curriculum was tried for {cohort.label}, and orders.sample_curricula would add some."
        )
    if cohort in study.chance and study.chance[cohort].best_stands_out:
        name = f"{cohort.extremes[0].name}, the best of {cohort.orders_in_words} on these test rows"
        return True, _recommendation(study, cohort, cohort.extremes[0], name)
    return False, f"None is recommended for {cohort.label}: the best of {cohort.orders_in_words} could be luck{hint}."


def _recommendation(study: Study, cohort: Cohort, order: NamedOrder, name: str) -> str:
    steps = f", {step_list(order.units, order.task_sizes, CLASSES_IN_SENTENCE)}" if order.units else ""
    scores = f"{percent(order.measures['shown'])}, against a mean of {percent(cohort.mean('shown'))}"
    final, usual = order.measures["final_accuracy"], cohort.mean("final_accuracy")
    rivals = [
        (usual, "the mean"),
        *((other.measures["final_accuracy"], f"the order {other.name}") for other in cohort.named),
    ]
    higher, rival = max(rivals, key=lambda each: each[0]) if final >= usual - TIE else rivals[0]
    if final < higher - TIE:
        return (
            f"The measures disagree for {cohort.label}: {name}{steps}, is best in {study.score_name} ({scores}), but "
            f"ends at a final accuracy of {percent(final)}, below {rival} at {percent(higher)}."
        )
    return f"For {cohort.label}, use {name}{steps}: its {study.score_name} is {scores}."


def _row(study: Study, cohort: Cohort, order: NamedOrder) -> dict[str, Cell]:
    indices = [(study.domains or study.classes).index(unit) for unit in order.units]
    tasks = [indices[start:end] for start, end in pairwise(accumulate(order.task_sizes, initial=0))]
    return {
        "Configuration": cohort.label,
        "Order": f"{order.name} ({order.role})" if order in cohort.extremes else order.name,
        capitalised(study.score_name): order.measures["shown"],
        "Final accuracy": order.measures["final_accuracy"],
        "Percentile": order.beats,
        "Steps": step_list(order.units, order.task_sizes) if order.units else None,
        "Tasks": json.dumps(tasks) if order.units else None,
    }


def _draw(study: Study, cohorts: Sequence[Cohort]) -> Figure:
    figure, panels = drawing.cohort_panels(cohorts, *study.axis_names, sharex=True, sharey=True)
    handles, drawn = {}, []
    for panel, cohort in zip(panels, cohorts, strict=True):
        curves, marked = study.curves[cohort], study.marked(cohort)
        if cohort.is_random or len(marked) < len(cohort.named):
            handles["other orders"] = drawing.draw_grey(panel, curves)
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
