"""Sources with a name instead of a path: scikit-learn's digits, and OpenML."""

import http.client
import re

from sweeps.data.readers.arrays import from_arrays
from sweeps.data.readers.frames import from_frame
from sweeps.data.table import RawTable
from sweeps.errors import InputError
from sweeps.spec.data import DataSpec


def read_named(spec: DataSpec) -> RawTable:
    """`digits`, or `openml:ID`, which scikit-learn downloads once and then keeps in its cache."""
    from sklearn.datasets import fetch_openml, load_digits

    if spec.source.casefold() == "digits":
        digits = load_digits()
        return from_arrays("digits", digits.images, digits.target, spec)
    if not (number := re.fullmatch(r"(?i)openml: *0*([1-9][0-9]{0,9})", spec.source)):
        raise InputError(f"data.source: {spec.source!r} must end in a dataset's number, as 'openml:28' does.")
    try:
        # The default parser fails on classes that are numbers (scikit-learn 1.9 with pandas 3.1).
        fetched = fetch_openml(data_id=int(number[1]), parser="liac-arff")
    except (OSError, ValueError, http.client.HTTPException) as error:
        raise InputError(f"data.source: {spec.source} could not be fetched from OpenML: {error}") from None
    if fetched.frame is None:  # a sparse dataset
        return from_arrays(spec.source, fetched.data, fetched.target, spec)
    table = from_frame(spec.source, fetched.frame)
    if len(fetched.target_names) == 1:
        table.label = table.find_one(fetched.target_names[0], "data.label")
    return table
