"""From a dataset's rows to the numbers that learners see: extraction, and then the fitted steps."""
