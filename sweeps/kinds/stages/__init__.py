"""The kind `stages`."""

from sweeps.kinds.stages.kind import Stages

KIND = Stages
