"""The kind `bounds`, which trains no learner."""
