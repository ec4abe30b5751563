"""Incremental classifiers as scikit-learn estimators."""
