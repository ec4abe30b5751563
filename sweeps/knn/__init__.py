"""The `bounds` library put to work: its tables and lattices in blocks, and its curricula as rows."""
