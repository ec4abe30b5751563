"""The kind `bounds`."""
