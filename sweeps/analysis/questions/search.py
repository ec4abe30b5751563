"""Did the search find an order that is better than chance, and why that one?"""

from collections.abc import Sequence
from functools import partial
from itertools import accumulate, pairwise
from typing import Any

import pandas as pd
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle

from sweeps.analysis import drawing, style
from sweeps.analysis.statistics import Difference
from sweeps.analysis.study.cohorts import Cohort, NamedOrder
from sweeps.analysis.study.confirmation import BEST, Confirmation, accuracies
from sweeps.analysis.study.study import Study
from sweeps.analysis.summary import WHICH_ORDER, Analysis, Cell, Plot
from sweeps.analysis.tabulation import tabulate, with_interval
from sweeps.analysis.wording import CLASSES_IN_SENTENCE, class_list, percent, points, step_list
from sweeps.common.objectives import OBJECTIVES
from sweeps.common.wording import counted, task_name

TABLES = ("search",)
_MOST_DOTS = 1000


def answer(study: Study) -> Analysis:
    if not (confirmations := study.confirmations):
        return Analysis()
    featured = [each for cohort in study.featured for each in confirmations if each.cohort is cohort]
    table = tabulate(
        "searched_orders",
        "Searched orders against random ones",
        map(_row, confirmations),
        "Gains on the test rows, under seeds and shuffles that the search never used, with 95% intervals. The search "
        f"aimed at {OBJECTIVES[confirmations[0].objective].title}.",
    )
    scatter = drawing.of_few(
        study,
        "searched_orders",
        "Searched orders among random orders",
        "A small dot is one run on the test rows. A large mark is a named order's mean. Each panel has its own scale.",
        list(dict.fromkeys(each.cohort for each in confirmations)),
        partial(_draw_among_random, study),
    )
    findings = [_verdict(each) for each in featured]
    leading = [each for each in featured if each.cohort is study.leader and each.order.name == BEST]
    if own := {
        each.cohort.config: None for each in featured if each.cohort.config in study.stored.manifest.own_training
    }:
        findings.append(
            f"The search for {class_list(list(own), 4)} had only the function's own scores. If those come from test "
            "rows, the order was chosen on them: expect a smaller gain on new data."
        )
    return Analysis(findings, table, [*scatter, *_model_plots(study, featured)]).under(
        WHICH_ORDER, _answer(study, *leading) if leading else None
    )


def _answer(study: Study, confirmation: Confirmation) -> str:
    label, order, aim = confirmation.cohort.label, confirmation.order, OBJECTIVES[confirmation.objective].title
    if len(confirmation.found) < 2:
        return f"The searched order for {label} is not confirmed yet: too few of its runs have finished."
    if not confirmation.is_confirmed:
        return f"For {label}, no order was found to be better than chance in {aim}, so none is recommended."
    average, final = (confirmation.gain(name) for name in ("average", "final"))
    joint = "but" if min(average.mean, final.mean) < 0 else "and"
    is_own = confirmation.cohort.config in study.stored.manifest.own_training
    return (
        f"For {label}, use the searched order {step_list(order.units, order.task_sizes, CLASSES_IN_SENTENCE)}: "
        f"against random orders, it {_change(average)} in average incremental accuracy {joint} {_change(final)} in "
        f"final accuracy{', on the very scores that it was chosen by' if is_own else ''}."
    )


def _change(gain: Difference) -> str:
    size = points(abs(gain.mean)) if gain.mean else "nothing"
    doubt = "" if gain.is_clear or not gain.mean else ", perhaps by chance,"
    return f"{'loses' if gain.mean < 0 else 'gains'} {size}{doubt}"


def _verdict(confirmation: Confirmation) -> str:
    label, order, n_pairs = confirmation.cohort.label, confirmation.order, len(confirmation.found)
    aim, is_best = OBJECTIVES[confirmation.objective].title, order.name == BEST
    if n_pairs < 2:
        return f"The order {order.name} for {label} is not confirmed yet: too few of its runs have finished."
    average, final = (
        f"{percent(confirmation.found[name].mean())}, a gain of {points(*confirmation.gain(name).estimate)}"
        for name in ("average", "final")
    )
    gains = (
        f"in {counted(n_pairs, 'fresh run')} beside random orders: an average incremental accuracy of {average}, "
        f"and a final accuracy of {final}."
    )
    if not confirmation.is_confirmed:
        side, advice = ("better", ", so none is recommended") if is_best else ("worse", "")
        return (
            f"For {label}, no order was found to be {side} than chance in {aim}{advice}. The search's pick had, {gains}"
        )
    steps = step_list(order.units, order.task_sizes, CLASSES_IN_SENTENCE)
    if is_best:
        return f"For {label}, the searched order {steps} is the best found for {aim}. It had, {gains}"
    return f"For {label}, the worst order found for {aim} is {steps}. It had, {gains}"


def _row(confirmation: Confirmation) -> dict[str, Cell]:
    order = confirmation.order
    return {
        "Configuration": confirmation.cohort.label,
        "Order": order.name,
        "Confirmed": "yes" if confirmation.is_confirmed else "no",
        **with_interval("Gain in average accuracy", confirmation.gain("average").estimate),
        **with_interval("Gain in final accuracy", confirmation.gain("final").estimate),
        "Runs": len(confirmation.found),
        "Steps": step_list(order.units, order.task_sizes),
    }


def _draw_among_random(study: Study, cohorts: Sequence[Cohort]) -> Figure:
    figure, panels = drawing.cohort_panels(cohorts, "Average incremental accuracy", "Final accuracy")
    handles = {}
    for panel, cohort in zip(panels, cohorts, strict=True):
        own = {each.order.name: each for each in study.confirmations if each.cohort is cohort}
        swept = [accuracies(cohort.trials.head(_MOST_DOTS))] if cohort.is_random else []
        grey = pd.concat([next(iter(own.values())).fresh, *swept])
        [handles["random orders"]] = panel.plot(grey["average"], grey["final"], "o", color=style.GREY, markersize=3)
        for order in study.marked(cohort):
            look: dict[str, Any] = drawing.order_look(study, order.name) | {"linestyle": "none"}
            runs = own[order.name].found if order.name in own else accuracies(pd.DataFrame([order.measures]))
            panel.plot(runs["average"], runs["final"], **look, markersize=3, alpha=0.5)
            mean = runs.mean()
            [handles[order.name]] = panel.plot(
                mean["average"], mean["final"], **look, markersize=9, markeredgecolor="white", zorder=3
            )
        style.percent_ticks(panel.xaxis)
        style.percent_ticks(panel.yaxis)
    style.legend_below(figure, list(handles.values()), list(handles))
    return figure


def _model_plots(study: Study, confirmations: Sequence[Confirmation]) -> list[Plot]:
    losses, trial_ids = study.stored.frame("search_model"), study.stored.trials["trial_id"]
    plots: dict[Cohort, Plot] = {}
    for each in confirmations:
        rows = losses[losses["trial_id"].isin(trial_ids[each.order.rows])]
        if len(rows) and each.cohort not in plots:
            noun, nouns = (
                ("domain", "domains") if study.domains else ("task", "tasks") if study.tasks else ("class", "classes")
            )
            loss = "are wrong just after a new one" if study.domains else "a new one takes in its own step"
            plots[each.cohort] = Plot(
                f"search_model_{len(plots) + 1}",
                f"Which old {nouns} lose rows to which new ones: {each.cohort.label}",
                f"The search's model of the share of an old {noun}'s rows that {loss}. The {nouns} stand in the order "
                f"{each.order.name}, which meets only the losses to a later step: those above the diagonal's boxes.",
                partial(_draw_losses, rows, noun, *_items(study, each.order)),
            )
    return list(plots.values())


def _items(study: Study, order: NamedOrder) -> tuple[list[str], list[int]]:
    """What the search arranged, in this order, and how many of them each step holds."""
    if not study.tasks:
        return order.units, order.task_sizes
    names = [task_name(order.units[start:end]) for start, end in pairwise(accumulate(order.task_sizes, initial=0))]
    return names, [1] * len(names)


def _draw_losses(rows: pd.DataFrame, noun: str, names: Sequence[str], sizes: Sequence[int]) -> Figure:
    shares = rows.pivot(index="old_label", columns="new_label", values="share").reindex(index=names, columns=names)
    titles = f"Share of the old {noun}'s rows", (f"New {noun}", f"Old {noun}")
    figure = drawing.class_heat_map(shares.to_numpy(), names, *titles)
    for corner, size in zip(accumulate(sizes, initial=-0.5), sizes, strict=False):
        figure.axes[0].add_patch(Rectangle((corner, corner), size, size, fill=False, linewidth=0.8, clip_on=False))
    return figure
