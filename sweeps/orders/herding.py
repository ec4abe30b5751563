"""An order of rows in which every prefix resembles the whole: kernel herding (Chen, Welling and Smola 2010).

We herd without replacement, within each class, and let the classes take turns by their size.

>>> herd(np.array([[0.0], [1.0], [2.0], [10.0], [11.0]])).tolist()
[2, 3, 0, 4, 1]
"""

from collections.abc import Sequence

import numpy as np

from sweeps.common.arrays import Floats, Ints

BLOCK_ROWS = 2000  # the most rows whose kernel matrix is held
_ROUNDING = 1e-9  # of the rows' mean squared distance from their centre, below which two rows are duplicates
_ROWS_FOR_MEDIAN = 500
_DECIMALS = 9  # to which costs are compared, so that a tie goes to the earlier row on any machine


def herd(X: Floats, width: float = 1.0, block_rows: int = BLOCK_ROWS) -> Ints:
    """The positions of all rows of one class, in herding order.

    The kernel is exp(-d² / (`width` × the median d²)). A large class is dealt into blocks, which are herded one by one
    and take turns. The first rows of that order resemble the class, and are herded once more among themselves.
    """
    if len(X) <= block_rows:
        return _greedy(kernel_matrix(X, width))
    n_blocks = -(-len(X) // block_rows)
    blocks = [np.arange(first, len(X), n_blocks) for first in range(n_blocks)]
    herded = [block[herd(X[block], width)] for block in blocks]
    order = np.argsort(progress_of(herded, len(X)), kind="stable")
    head = np.sort(order[:block_rows])
    order[:block_rows] = head[herd(X[head], width)]
    return order


def progress_of(orders: Sequence[Ints], n_rows: int) -> Floats:
    """For each row, the share of its own order that comes before it. Sorting by that lets the orders take turns.

    >>> progress_of([np.array([2, 0]), np.array([1])], n_rows=3).tolist()
    [0.5, 0.0, 0.0]
    """
    progress = np.empty(n_rows)
    for order in orders:
        progress[order] = np.arange(len(order)) / len(order)
    return progress


def kernel_matrix(X: Floats, width: float) -> Floats:
    centred = X - X.mean(axis=0)
    lengths = np.vecdot(centred, centred)
    distances = centred @ centred.T
    distances *= -2
    distances += lengths
    distances += lengths[:, None]
    stride = -(-len(X) // _ROWS_FOR_MEDIAN)
    sample = distances[::stride]
    apart = sample[sample > _ROUNDING * lengths.mean()]
    if not len(apart):
        return np.ones(distances.shape)
    distances /= -width * np.median(apart)
    return np.exp(distances, out=distances)


def _greedy(kernel: Floats) -> Ints:
    """Take next the row that brings the prefix's mean embedding nearest to that of all rows."""
    likeness_to_all = kernel.mean(axis=1)
    costs = np.zeros(len(kernel))  # each row's likeness to the prefix, less what that should be with one row more
    order = np.empty(len(kernel), np.int64)
    for position in range(len(kernel)):
        costs -= likeness_to_all
        row = costs.round(_DECIMALS).argmin()
        order[position] = row
        costs += kernel[row]
        costs[row] = np.inf
    return order
