"""kNN errors of all class subsets, Bayes-error bounds and curricula, after Wenzel and Förstner (2009)."""

from bounds.bayes import bayes_bounds
from bounds.curricula import greedy_curricula, optimal_curriculum
from bounds.distribution import OrderDistribution, Percentile, order_distribution
from bounds.labelled import SubsetErrors, search_curriculum, subset_errors
from bounds.steps import Curriculum

__all__ = [
    "Curriculum",
    "OrderDistribution",
    "Percentile",
    "SubsetErrors",
    "bayes_bounds",
    "greedy_curricula",
    "optimal_curriculum",
    "order_distribution",
    "search_curriculum",
    "subset_errors",
]
