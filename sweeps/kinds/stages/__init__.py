"""The kind `stages`."""
