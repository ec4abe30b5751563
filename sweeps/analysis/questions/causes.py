"""Is it really the order? Learner seeds, and the shuffled control of orders in steps."""

import math
from collections.abc import Sequence
from functools import partial

import numpy as np
from matplotlib.figure import Figure

from sweeps.analysis import drawing, statistics, style
from sweeps.analysis.study.cohorts import Cohort, paired
from sweeps.analysis.study.study import Study
from sweeps.analysis.summary import HOW_MUCH, Analysis, Cell
from sweeps.analysis.tabulation import tabulate, with_interval
from sweeps.analysis.wording import capitalised, points, share

TABLES = ("curves",)


def answer(study: Study) -> Analysis:
    repeated = [cohort for cohort in study.plain if not math.isnan(cohort.split_spread("score")[0])]
    controls = {
        cohort: control
        for cohort, control in study.variants("shuffled")
        if len(paired(cohort, control, "score")[0]) > 1
    }
    findings = _seed_findings(study, [cohort for cohort in study.featured if cohort in repeated])
    findings += [_control_finding(study, cohort, controls[cohort]) for cohort in study.featured if cohort in controls]
    own_training = study.stored.manifest.own_training
    controllable = [
        each for each in study.featured if each.config not in own_training and not study.has_same_model(each)
    ]
    has_control = study.spec["orders"].get("control") is not False
    allows_control = not (study.domains or study.is_limited or study.starts_from_a_model)
    if allows_control and not has_control and any(cohort.extremes for cohort in controllable):
        findings.append(
            "Class orders are scored on the classes taught so far, which rewards easy classes first whatever the "
            "learner. Set orders.control = true to tell that from a learner's own dependence on order."
        )

    seeds = tabulate(
        "order_or_seed",
        "Order or seed?",
        [_seed_row(study, cohort) for cohort in repeated],
        "Standard deviations. The squares of the order part and the seed part add up to the variance of one trial.",
    )
    shuffled = tabulate(
        "shuffled_control",
        "Easier test set, or a learner that depends on order?",
        [_control_row(study, cohort, control) for cohort, control in controls.items()],
        f"Learner and Control are the mean {study.score_name}. The control learns the same rows, shuffled, afresh at "
        "each step.",
        notes={
            "Explained": "Explained: the share of the learner's variance over orders that its control shares. That "
            "part comes from which rows are taught and tested early on."
        },
    )
    plots = drawing.of_few(
        study,
        "shuffled_control",
        "Each order against its shuffled control",
        f"{capitalised(study.score_name)}, a dot per order. Spread along the diagonal comes from easier and harder "
        "test sets. Distance from it comes from the sequence in which the learner met the rows.",
        list(controls),
        partial(_draw, controls),
    )
    return Analysis(findings, seeds + shuffled, plots).under(HOW_MUCH)


def _seed_findings(study: Study, cohorts: Sequence[Cohort]) -> list[str]:
    findings = [_split_finding(study, cohort) for cohort in cohorts if cohort.split_spread("score")[1]]
    if steady := [cohort.label for cohort in cohorts if not cohort.split_spread("score")[1]]:
        findings.append(f"The learner seed changes nothing for {' or '.join(steady)}: any spread comes from the order.")
    return findings


def _split_finding(study: Study, cohort: Cohort) -> str:
    order, seed = cohort.split_spread("score")
    return (
        f"Order explains {share(order**2 / (order**2 + seed**2))} of the variance in the {study.score_name} "
        f"of {cohort.label}, and the learner seed the rest: standard deviations of {points(order)} and {points(seed)}."
    )


def _seed_row(study: Study, cohort: Cohort) -> dict[str, Cell]:
    row: dict[str, Cell] = {"Configuration": cohort.label, "Seeds": cohort.trials["repeat"].nunique()}
    for measure, name in (("score", study.score_name), (study.aim.final, study.aim.final_name)):
        title = capitalised(name)
        row[f"{title}, order part"], row[f"{title}, seed part"] = cohort.split_spread(measure)
    return row


def _control_finding(study: Study, cohort: Cohort, control: Cohort) -> str:
    own, shuffled = paired(cohort, control, "score")
    if np.abs(own - shuffled).max() <= statistics.TIE:
        return (
            f"{cohort.label} does not itself depend on {'domain' if study.domains else 'class'} order: at every order "
            f"it has the same {study.score_name} as on the same rows shuffled. Any spread comes from "
            f"{_early_cause(study)}."
        )
    cost = study.leads.of_variant(control, cohort, study.score_column).lead
    price = "is not shown to do better or worse on average"
    if cost.is_clear:
        price = f"does {points(*cost.size)} {'worse' if cost.mean > 0 else 'better'}"
    finding = f"Taught step by step, {cohort.label} {price} in {study.score_name} than on the same rows shuffled."
    if (explained := statistics.share_explained(own, shuffled)) >= 0:
        finding += (
            f" {capitalised(_early_cause(study))} explains {explained:.0%} of its variance over orders, "
            "and its own dependence on order the rest."
        )
    return finding


def _early_cause(study: Study) -> str:
    return "which domains' rows it has early on" if study.domains else "an easier test set early on"


def _control_row(study: Study, cohort: Cohort, control: Cohort) -> dict[str, Cell]:
    own, shuffled = paired(cohort, control, "shown")
    cost = study.leads.of_variant(cohort, control, study.score_column)
    return {
        "Configuration": cohort.label,
        "Orders": cost.n_orders,
        "Learner": own.mean(),
        "Control": shuffled.mean(),
        **with_interval("Difference", cost.lead.estimate),
        "Learner's deviation": statistics.spread(own),
        "Control's deviation": statistics.spread(shuffled),
        "Explained": statistics.share_explained(own, shuffled),
    }


def _draw(controls: dict[Cohort, Cohort], cohorts: Sequence[Cohort]) -> Figure:
    figure, panels = drawing.cohort_panels(cohorts, "Shuffled control", "Taught step by step", sharex=True, sharey=True)
    for panel, cohort in zip(panels, cohorts, strict=True):
        own, shuffled = (scores[:1000] for scores in paired(cohort, controls[cohort], "shown"))
        ends = np.array([shuffled.min(), shuffled.max()])
        (diagonal,) = panel.plot(ends, ends, color=style.GREY, linewidth=1)
        (dots,) = panel.plot(shuffled, own, "o", color=style.BLUE, markersize=3, markeredgewidth=0, alpha=0.7)
        style.percent_ticks(panel.xaxis)
        style.percent_ticks(panel.yaxis)
    style.legend_below(figure, [dots, diagonal], ["one order", "equal accuracy"])
    return figure
