"""Incremental LDA on augmented PCA: the estimator, its kernels, and the eigenproblem that they solve at each row."""
