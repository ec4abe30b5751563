"""Limits on size. Readers check them before they allocate, so that a small packed file cannot exhaust memory."""

import psutil

from sweeps.errors import InputError

MAX_ROWS = 5_000_000
MAX_COLUMNS = 100_000
MAX_VALUES = 200_000_000  # of what is read cell by cell, or has its zeros filled in
MAX_TEXT_BYTES = 1_000_000_000
MAX_BYTES = psutil.virtual_memory().total // 4  # reading and sharing take up to three copies
MAX_LINE_LENGTH = 5_000_000
MAX_DOMAINS = 1_000
MAX_CATEGORIES = 1_000
MAX_MAGNITUDE = 1e100  # sums of squares stay finite
MAX_IMAGE_PIXELS = 80_000_000
MAX_RESIZED_PIXELS = 1024 * 1024


def check_limit(what: str, amount: int, limit: int, unit: str) -> None:
    """Refuse `what` if it has more than `limit` of `unit`."""
    if amount > limit:
        raise InputError(f"{what} is too large: it has at least {amount:,} {unit}, and the limit is {limit:,}.")


def check_shape(what: str, n_rows: int, n_columns: int) -> None:
    """Refuse a table that is too long, too wide or too large."""
    check_limit(what, n_rows, MAX_ROWS, "rows")
    check_limit(what, n_columns, MAX_COLUMNS, "columns")
    check_limit(what, n_rows * n_columns, MAX_VALUES, f"values ({n_rows:,} rows of {n_columns:,})")


def check_array(what: str, n_rows: int, n_columns: int, item_bytes: int) -> None:
    """Refuse an array that is too long, too wide, or too large for the memory."""
    check_limit(what, n_rows, MAX_ROWS, "rows")
    check_limit(what, n_columns, MAX_COLUMNS, "columns")
    check_bytes(what, n_rows * n_columns * item_bytes, f"bytes ({n_rows:,} rows of {n_columns:,} values)")


def check_bytes(what: str, n_bytes: int, unit: str = "bytes") -> None:
    if n_bytes > MAX_BYTES:
        raise InputError(
            f"{what} is too large: it has at least {n_bytes:,} {unit}, and the limit is {MAX_BYTES:,}, a quarter of "
            "this machine's memory."
        )
