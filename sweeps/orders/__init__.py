"""Orders as data: schedules, and the sources that they come from."""
