"""Sweeps over training orders."""
