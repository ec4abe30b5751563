"""kNN errors of all class subsets, Bayes-error bounds and curricula."""
