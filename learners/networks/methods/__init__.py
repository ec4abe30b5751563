"""A file for each method. They use tensors' own methods, so that they can be imported without torch."""
