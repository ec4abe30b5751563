"""The search for a learner's own best class order. docs/search.md gives the method.

`error_model`, `annealing` and `procedure` work on arrays alone. The others connect them to a sweep.
"""
