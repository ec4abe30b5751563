"""From a spec's learners to estimators that reach the workers, and to their scores along a sequence."""
