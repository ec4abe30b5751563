"""What a `stages` sweep shows: how well each learner takes in new classes and keeps the old, after Erdem et al."""

from sweeps.analysis.stages.findings import findings
from sweeps.analysis.stages.plots import plots
from sweeps.analysis.stages.runs import runs
from sweeps.analysis.stages.scores import read_scores
from sweeps.analysis.stages.tables import tables
from sweeps.analysis.summary import Analysis
from sweeps.store.reader import Stored


def analyse(stored: Stored) -> Analysis:
    scores = read_scores(stored)
    if not scores.configs:
        return Analysis()
    return Analysis(findings(scores), tables(scores), plots(scores), runs(scores, stored))
