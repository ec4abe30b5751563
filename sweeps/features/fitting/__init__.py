"""The feature steps that learn from training rows: imputing, one-hot encoding, scaling and PCA.

docs/reference/features.md says which rows each may see.
"""
