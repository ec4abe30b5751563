"""The spec: what a sweep is asked to do, checked before anything runs."""
