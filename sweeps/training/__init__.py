"""Training a learner on an order: one loop, with an adapter for each protocol that estimators follow."""
