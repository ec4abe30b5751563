"""A scenario for each kind that trains learners: which rows its trials learn at each step, and how they are scored."""
