"""Several sweeps in one table of methods by datasets."""
