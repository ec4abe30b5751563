"""Stage 3, for tables: what each column is for, and what its cells mean."""
