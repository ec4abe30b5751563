"""From a spec's `[[learners]]` to learners that have an id, travel to the workers, and leave no trace there."""
