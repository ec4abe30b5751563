"""Whether compiled kernels can be kept."""

from numba import njit


def _can_cache() -> bool:
    """Numba refuses to, at import, if neither this folder, the home folder nor NUMBA_CACHE_DIR can be written."""
    try:
        njit(cache=True)(_can_cache)
    except RuntimeError:
        return False
    return True


CACHE = _can_cache()
