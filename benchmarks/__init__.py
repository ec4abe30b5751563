"""Speed and memory targets, each a ratio to a peer timed in the same run."""
