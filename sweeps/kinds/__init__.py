"""What each kind of experiment plans and runs."""
