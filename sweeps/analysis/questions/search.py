"""Did the search find an order that is better than chance, and why that one?"""

from collections.abc import Sequence
from functools import partial
from itertools import accumulate, pairwise
from typing import Any

import pandas as pd
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle

from sweeps.analysis import drawing, style
from sweeps.analysis.questions.recommendation import change, steps
from sweeps.analysis.study.cohorts import Cohort, NamedOrder
from sweeps.analysis.study.confirmation import BEST, Confirmation
from sweeps.analysis.study.study import Study
from sweeps.analysis.summary import WHICH_ORDER, Analysis, Cell, Plot
from sweeps.analysis.tabulation import tabulate, with_interval
from sweeps.analysis.wording import capitalised, class_list, step_list
from sweeps.common.metrics import is_higher_better
from sweeps.common.wording import counted, task_name

TABLES = ("search",)
_MOST_DOTS = 1000


def answer(study: Study) -> Analysis:
    confirmations = study.confirmations
    if not confirmations:
        return Analysis()
    featured = [each for cohort in study.featured for each in confirmations if each.cohort is cohort]
    table = tabulate(
        "searched_orders",
        "Searched orders against random ones",
        [_row(study, each) for each in confirmations],
        "Gains on the test rows, under seeds and shuffles that the search never used, with 95% intervals. The search "
        f"aimed at {study.search_aim.title(study.objective)}.",
    )
    aim = study.search_aim
    side = "right" if is_higher_better(aim.score) else "left"
    height = "up" if is_higher_better(aim.final) else "down"
    scatter = drawing.of_few(
        study,
        "searched_orders",
        "Searched orders among random orders",
        f"{capitalised(aim.final_name)} against {aim.score_name}: better orders lie further {height} and to the "
        f"{side}. A small dot is one run on the test rows, and a large mark is a named order's mean. Each panel "
        "has its own scale.",
        list(dict.fromkeys(each.cohort for each in confirmations if aim.score != aim.final)),
        partial(_draw_among_random, study),
    )
    findings = [_finding(study, each) for each in featured]
    own = [each.cohort.config for each in featured if each.cohort.config in study.stored.manifest.own_training]
    if own:
        findings.append(
            f"The search for {class_list(list(dict.fromkeys(own)), 4)} had only the function's own scores. If those "
            "come from test rows, the order was chosen on them: expect a smaller gain on new data."
        )
    return Analysis(findings, table, [*scatter, *_model_plots(study, featured)]).under(WHICH_ORDER)


def _is_confirmed(study: Study, confirmation: Confirmation) -> bool:
    return study.verdicts[confirmation.cohort.label].confirms(confirmation)


def _finding(study: Study, confirmation: Confirmation) -> str:
    label, order = confirmation.cohort.label, confirmation.order
    if len(confirmation.found) < 2:
        return f"The order {order.name} for {label} is not confirmed yet: too few of its runs have finished."
    aim = study.search_aim.title(study.objective)
    changes = [change(confirmation.gain(each), confirmation.aim, each) for each in ("average", "final")]
    gains = (
        f"In {counted(len(confirmation.found), 'fresh run')} beside random orders, it "
        f"{', and '.join(dict.fromkeys(changes))}."
    )
    if not _is_confirmed(study, confirmation):
        side = "better" if order.name == BEST else "worse"
        return f"For {label}, the search's pick is not shown to be {side} than chance in {aim}. {gains}"
    if study.has_same_model(confirmation.cohort) and study.stored.has_tasks:
        return f"For {label}, the order {order.name} changes only which classes are scored early. {gains}"
    if not order.units:
        return f"For {label}, the search found an order of rows for {aim}. {gains}"
    if order.name == BEST:
        return f"For {label}, the best order found for {aim} is {steps(order)}. {gains}"
    return f"For {label}, the worst order found for {aim} is {steps(order)}. {gains}"


def _row(study: Study, confirmation: Confirmation) -> dict[str, Cell]:
    order = confirmation.order
    return {
        "Configuration": confirmation.cohort.label,
        "Order": order.name,
        "Confirmed": "yes" if _is_confirmed(study, confirmation) else "no",
        **with_interval(f"Gain in {confirmation.aim.score_name}", confirmation.gain("average").estimate),
        **with_interval(f"Gain in {confirmation.aim.final_name}", confirmation.gain("final").estimate),
        "Runs": len(confirmation.found),
        "Steps": step_list(order.units, order.task_sizes) if order.units else None,
    }


def _draw_among_random(study: Study, cohorts: Sequence[Cohort]) -> Figure:
    aim = study.search_aim
    figure, panels = drawing.cohort_panels(cohorts, capitalised(aim.score_name), capitalised(aim.final_name))
    handles = {}
    axes = [aim.score, aim.final]
    for panel, cohort in zip(panels, cohorts, strict=True):
        own = {each.order.name: each for each in study.confirmations if each.cohort is cohort}
        swept = [cohort.trials.head(_MOST_DOTS)[axes]] if cohort.is_random and not study.is_limited else []
        grey = pd.concat([next(iter(own.values())).fresh[axes], *swept]).to_numpy()
        [handles["random orders"]] = panel.plot(*grey.T, "o", color=style.GREY, markersize=3)
        for order in study.marked(cohort):
            look: dict[str, Any] = drawing.order_look(study, order.name) | {"linestyle": "none"}
            runs = own[order.name].found[axes] if order.name in own else pd.DataFrame([order.measures])[axes]
            panel.plot(*runs.to_numpy().T, **look, markersize=3, alpha=0.5)
            [handles[order.name]] = panel.plot(*runs.mean(), **look, markersize=9, markeredgecolor="white", zorder=3)
        if not study.has_plain_scores:
            panel.set_ylim(top=min(1.005, panel.get_ylim()[1]))
        style.percent_ticks(panel.xaxis)
        style.percent_ticks(panel.yaxis)
    style.legend_below(figure, list(handles.values()), list(handles))
    return figure


def _model_plots(study: Study, confirmations: Sequence[Confirmation]) -> list[Plot]:
    plots: dict[Cohort, Plot] = {}
    for each in confirmations:
        rows = study.of_order("search_model", each.order)
        if len(rows) and each.cohort not in plots:
            noun, title, caption = _model_texts(study, each.order)
            plots[each.cohort] = Plot(
                f"search_model_{len(plots) + 1}",
                f"{title}: {each.cohort.label}",
                caption,
                partial(_draw_losses, rows, noun, *_items(study, each.order)),
            )
    return list(plots.values())


def _model_texts(study: Study, order: NamedOrder) -> tuple[str, str, str]:
    """What the search arranged, and the title and the caption of its model's figure."""
    if study.domains:
        caption = (
            "The share of a domain's rows that were wrong in the search's runs just after another was taught. The "
            f"domains stand in the order {order.name}."
        )
        return "domain", "How each domain fares just after another is taught", caption
    noun, nouns = ("task", "tasks") if study.tasks else ("class", "classes")
    caption = (
        f"The share of an old {noun}'s rows that a new one takes in its own step, by the search's model. The {nouns} "
        f"stand in the order {order.name}. That order suffers only the losses above the boxes on the diagonal."
    )
    return noun, f"Which old {nouns} lose rows to which new ones", caption


def _items(study: Study, order: NamedOrder) -> tuple[list[str], list[int]]:
    """What the search arranged, in this order, and how many of them each step holds."""
    if not study.tasks:
        return order.units, order.task_sizes
    names = [task_name(order.units[start:end]) for start, end in pairwise(accumulate(order.task_sizes, initial=0))]
    return names, [1] * len(names)


def _draw_losses(rows: pd.DataFrame, noun: str, names: Sequence[str], sizes: Sequence[int]) -> Figure:
    shares = rows.pivot(index="old_label", columns="new_label", values="share").reindex(index=names, columns=names)
    titles = f"Share of the old {noun}'s rows", (f"New {noun}", f"Old {noun}")
    if noun == "domain":
        titles = "Share of rows wrong", ("Just taught", "Tested on")
    figure = drawing.class_heat_map(shares.to_numpy(), names, *titles)
    for corner, size in zip(accumulate(sizes, initial=-0.5), sizes, strict=False):
        figure.axes[0].add_patch(Rectangle((corner, corner), size, size, fill=False, linewidth=0.8, clip_on=False))
    return figure
