"""Which order should one use? Curricula and fixed orders among the random ones: the paper's experiment 3."""

import json
from collections.abc import Sequence
from functools import partial
from itertools import accumulate, pairwise

from matplotlib.figure import Figure

from sweeps.analysis import drawing, style
from sweeps.analysis.questions import as_given
from sweeps.analysis.statistics import TIE
from sweeps.analysis.study.cohorts import Cohort, NamedOrder
from sweeps.analysis.study.study import Study
from sweeps.analysis.study.verdicts import Basis, Choice
from sweeps.analysis.summary import WHICH_ORDER, Analysis, Cell
from sweeps.analysis.tabulation import tabulate
from sweeps.analysis.wording import CLASSES_IN_SENTENCE, capitalised, percent, share, step_list

TABLES = ("curves",)


def answer(study: Study) -> Analysis:
    sentences = {cohort: _sentences(study, cohort) for cohort in study.featured}
    first = None
    if study.leader and study.verdicts[study.leader].choice.basis is not Basis.SEARCH:
        first = sentences[study.leader].pop(0)
    rows = [_row(study, cohort, order) for cohort in study.originals for order in (*cohort.named, *cohort.extremes)]
    caption = (
        "The percentile is the share of random orders from the same start that do worse; a tie counts half. The best "
        "and the worst were picked by these very scores, so they will be less extreme on new data."
    )
    if any(row["Tasks"] for row in rows):
        caption += f" Tasks gives the steps as indices into the sweep's {'domains' if study.domains else 'classes'}."
    table = tabulate("named_orders", "The named, the best and the worst orders", rows, caption, unfolded=True)
    plots = drawing.of_few(
        study,
        "named_orders",
        "Curricula and fixed orders among the others",
        drawing.CUT_NOTE,
        [cohort for cohort in study.originals if study.marked(cohort)],
        partial(_draw, study),
    )
    return Analysis([each for rest in sentences.values() for each in rest], table, plots).under(WHICH_ORDER, first)


def _sentences(study: Study, cohort: Cohort) -> list[str]:
    """The most telling first. The question `search` speaks of a searched order."""
    given = as_given.findings(study, cohort)
    choice = study.verdicts[cohort].choice
    if choice.basis is Basis.SEARCH:
        return given
    sentence = _in_words(study, cohort, choice)
    return [sentence, *given] if choice.is_recommended or choice.basis is Basis.ALL_TIE else [*given, sentence]


def _in_words(study: Study, cohort: Cohort, choice: Choice) -> str:
    order = choice.candidate
    if choice.basis is Basis.ALL_TIE:
        return f"Any: all orders that ran give {cohort.label} the same {study.score_name}."
    if order and choice.basis is Basis.BEST_NAMED:
        if choice.is_recommended:
            return _recommendation(study, cohort, order, f"the order {order.name}")
        subject = (
            f"the best of {choice.n_competing} named ones, {order.name}," if choice.n_competing > 1 else order.name
        )
        return (
            f"No order is shown to be better than a random one for {cohort.label}: {subject} beats "
            f"{share(order.beats)} of {cohort.orders_in_words} in {study.score_name}, which could be luck."
        )
    if order and choice.is_recommended:
        name = f"{order.name}, the best of {cohort.orders_in_words} on these test rows"
        return _recommendation(study, cohort, order, name)
    if choice.basis is Basis.BEST_RUN:
        return (
            f"None is recommended for {cohort.label}: the best of {cohort.orders_in_words} could be luck, "
            'and orders.curricula = ["searched"] looks for one.'
        )
    if cohort.n_orders < 2:
        return f"Only one order has finished for {cohort.label}, so there is none to choose from."
    return f"A random one: no curriculum was tried for {cohort.label}, and orders.sample_curricula would add some."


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
