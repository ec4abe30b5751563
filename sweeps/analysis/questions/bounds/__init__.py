"""How hard are the classes to tell apart, and in which order should they be taught? By kNN bounds."""

from sweeps.analysis.questions.bounds.estimates import read_estimates
from sweeps.analysis.questions.bounds.findings import findings
from sweeps.analysis.questions.bounds.plots import plots
from sweeps.analysis.questions.bounds.runs import runs
from sweeps.analysis.questions.bounds.tables import tables
from sweeps.analysis.study.study import Study
from sweeps.analysis.summary import Analysis

TABLES = ("subsets", "curricula", "sample_bounds")


def answer(study: Study) -> Analysis:
    estimates = read_estimates(study.stored)
    if not estimates.configs:
        return Analysis()
    return Analysis(findings(estimates), tables(estimates), plots(estimates), runs(estimates, study.stored.trials))
