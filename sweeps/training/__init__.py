"""Learners: how they are built, seeded and identified, and the one loop that teaches and scores them."""
