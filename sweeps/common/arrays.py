"""Short names for the two array types that all layers pass around."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

Ints = NDArray[np.int64]
Floats = NDArray[np.float64]


class Split(NamedTuple):
    """The ascending numbers of the training rows and of the test rows."""

    train: Ints
    test: Ints
