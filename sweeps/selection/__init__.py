"""Choosing by training: a learner's settings (docs/tuning.md), and its best order (docs/search.md).

Tuning and both searches train through `evaluator`, and decide among their candidates by `halving`.
"""
