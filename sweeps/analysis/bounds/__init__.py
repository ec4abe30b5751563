"""What a `bounds` sweep shows: how hard the classes are to tell apart, and in which order to teach them."""

from sweeps.analysis.bounds.estimates import read_estimates
from sweeps.analysis.bounds.findings import findings
from sweeps.analysis.bounds.plots import plots
from sweeps.analysis.bounds.runs import runs
from sweeps.analysis.bounds.tables import tables
from sweeps.analysis.summary import Analysis
from sweeps.store.reader import Stored


def analyse(stored: Stored) -> Analysis:
    estimates = read_estimates(stored)
    if not estimates.configs:
        return Analysis()
    return Analysis(findings(estimates), tables(estimates), plots(estimates), runs(estimates, stored.trials))
