"""From a spec to the trials that it stands for: their plan, their cost, and how each is run and scored."""
