"""Which labels are the classes of a sweep, and in which order."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from sweeps.data import limits
from sweeps.data.columns.labels import Coded, find_class, misspelt
from sweeps.data.table import some
from sweeps.errors import InputError
from sweeps.spec.data import MAX_CLASSES, DataSpec


def choose_classes(name: str, labels: Coded, spec: DataSpec, label_note: str) -> tuple[tuple[str, ...], np.ndarray]:
    """The classes in index order, and each row's class: -1 for rows that are left out."""
    if spec.class_names is not None:
        if not len(labels.names) == len(spec.class_names) == len(set(map(str, spec.class_names))):
            raise InputError(
                f"data.class_names needs a different name for each of the labels {some(labels.names, 12)}."
            )
        labels = Coded(list(map(str, spec.class_names)), labels.codes)
    present = [labels.names[code] for code in np.unique(labels.codes) if code >= 0]
    if len(present) < 2:
        raise InputError(f"{name} has only one class, {present[0]!r}, and a sweep needs two. {label_note}".rstrip())
    if spec.classes is not None:
        present = [present[find_class(present, label, "data.classes")] for label in spec.classes]
        refuse_repeated(present)
    elif spellings := misspelt(labels):
        raise InputError(
            f"{name} has the labels {spellings}, which may be spellings of one. Make them alike. "
            "If they are separate classes, list all classes in data.classes."
        )
    limits.check_limit(name, len(present), MAX_CLASSES, "classes")
    return tuple(present), labels.recoded(present)


def refuse_repeated(classes: Sequence[str]) -> None:
    if repeated := [label for label, count in Counter(classes).items() if count > 1]:
        raise InputError(f"data.classes repeats the class {repeated[0]!r}.")
