"""Faults that are too slow for every test run. Run each with `python -m tests.drills.NAME`."""
