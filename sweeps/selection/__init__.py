"""Choosing by training: a learner's settings (docs/methods/tuning.md), and its best order (docs/methods/search.md).

Tuning and both searches train through `evaluator`, and decide among their candidates by `halving`.
"""
