"""Stage 4: which rows are for training, and which for testing."""
