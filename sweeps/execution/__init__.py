"""Runs items in batches, on Ray or in this process. Nothing here knows what an item is."""
