"""The kind `bounds`."""

from sweeps.kinds.bounds.kind import BayesBounds

KIND = BayesBounds
