"""How hard are the classes to tell apart, and in which order should they be taught? By kNN bounds."""

from dataclasses import replace

from sweeps.analysis import order_files
from sweeps.analysis.questions.bounds import findings, plots, tables
from sweeps.analysis.questions.bounds.estimates import read_estimates
from sweeps.analysis.questions.bounds.mlflow_bounds import runs
from sweeps.analysis.study.study import Study
from sweeps.analysis.summary import HOW_MUCH, WHICH_ORDER, Analysis

TABLES = ("subsets", "curricula", "sample_bounds")
_HOW_HARD = "How hard are the classes to tell apart?"


def answer(study: Study) -> Analysis:
    estimates = read_estimates(study.stored)
    if not estimates.configs:
        return Analysis()
    analysis = Analysis([], tables.settings(estimates), plots.by_step(estimates), runs(estimates, study.stored.trials))
    analysis.cautions += filter(None, [findings.caution(estimates)])
    analysis.extend(Analysis().under(HOW_MUCH, findings.how_much(estimates)))
    orders = Analysis(findings.on_orders(estimates), tables.orders(estimates))
    if (best := estimates.lead.best) and len(best.step_bounds) > 1:
        config = estimates.lead.name
        orders.orders.append(order_files.of_steps(order_files.file_name(config), config, best.classes, best.task_sizes))
    analysis.extend(orders.under(WHICH_ORDER, findings.best_order(estimates)))
    classes = Analysis(findings.on_classes(estimates), tables.classes(estimates), plots.of_classes(estimates))
    if verdict := findings.best_setting(estimates):
        analysis.extend(Analysis(plots=plots.by_setting(estimates)).under("Which features are better?", verdict))
        classes = replace(classes, findings=[*filter(None, [findings.how_hard(estimates)]), *classes.findings])
    analysis.extend(classes.under(_HOW_HARD, None if verdict else findings.how_hard(estimates)))
    return analysis
