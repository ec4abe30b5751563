"""A learner's `tune`: its settings race on held-out training rows. docs/tuning.md gives the method."""
