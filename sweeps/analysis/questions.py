"""The questions that an analysis answers."""

from sweeps.analysis import bounds, orders, stages
from sweeps.analysis.summary import Analysis
from sweeps.store.reader import Stored


def analyse(stored: Stored) -> Analysis:
    needs = {"curves": orders, "stages": stages, "subsets": bounds}
    return next(module for table, module in needs.items() if table in stored.manifest.tables).analyse(stored)
