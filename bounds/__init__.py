"""kNN errors of all class subsets, Bayes-error bounds and curricula, after Wenzel and Förstner (2009)."""

from bounds.bayes import bayes_bounds
from bounds.curricula import greedy_curricula, optimal_curriculum
from bounds.distribution import order_distribution
from bounds.labelled import search_curriculum, subset_errors

__all__ = [
    "bayes_bounds",
    "greedy_curricula",
    "optimal_curriculum",
    "order_distribution",
    "search_curriculum",
    "subset_errors",
]
