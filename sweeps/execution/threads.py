"""The same number of threads wherever a trial runs, since BLAS rounds differently with another."""

from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def limited_threads(count: int) -> Iterator[None]:
    import numba
    import scipy.linalg  # noqa: F401  (loads SciPy's BLAS; a limit reaches loaded libraries only)
    from threadpoolctl import threadpool_limits

    previous = numba.get_num_threads()
    numba.set_num_threads(min(count, numba.config.NUMBA_NUM_THREADS))
    try:
        with threadpool_limits(count):
            yield
    finally:
        numba.set_num_threads(previous)
