"""The same number of threads wherever a trial runs, since BLAS rounds differently with another."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache
from typing import Any


@contextmanager
def limited_threads(count: int) -> Iterator[None]:
    import numba
    import scipy.linalg  # noqa: F401  (loads SciPy's BLAS; a limit reaches loaded libraries only)

    previous = numba.get_num_threads()
    numba.set_num_threads(min(count, numba.config.NUMBA_NUM_THREADS))
    try:
        with _thread_pools(tuple(sys.modules)).limit(limits=count):
            yield
    finally:
        numba.set_num_threads(previous)


@lru_cache(maxsize=1)
def _thread_pools(_loaded_modules: tuple[str, ...]) -> Any:
    """The search for libraries takes milliseconds, so it is repeated only after an import."""
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController()
