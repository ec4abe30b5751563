"""The numbers under which Avalanche, Continuum and torchvision would know a source's classes."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from sweeps.data.columns.labels import Coded, pool


@dataclass(frozen=True)
class Targets:
    """They count all classes of the source from 0, whichever `data.classes` keeps."""

    of_label: Mapping[str, int]
    meaning: str

    @classmethod
    def of_labels(cls, labels: Sequence[str]) -> Self:
        """From a table's sorted labels."""
        targets = {label: position for position, label in enumerate(labels)}
        if all(label == str(target) for label, target in targets.items()):
            return cls(targets, "the labels themselves")
        first = f"so that {labels[0]!r} is 0" if labels else "from 0"
        return cls(targets, f"positions among all the sorted labels, {first}; number your targets in that way")

    @classmethod
    def of_names(cls, names: Sequence[str]) -> Self:
        """From the list of names that the source's own numbers index."""
        return cls({name: position for position, name in enumerate(names)}, "the source's own class numbers")

    @classmethod
    def of_folders(cls, folder_of_label: Mapping[str, str], folders: Sequence[str]) -> Self:
        """`folders` are sorted as text, so that 10 comes before 2."""
        targets = {label: folders.index(name) for label, name in folder_of_label.items() if name in folders}
        others = {f"/{name}": at for at, name in enumerate(folders) if at not in targets.values()}
        return cls(targets | others, "the numbers that torchvision's ImageFolder gives the folders")

    def renamed(self, names: Sequence[object]) -> Self:
        """With new names for the labels, in their sorted order."""
        labels = pool([Coded(list(self.of_label), np.empty(0, np.int64))]).names
        return replace(self, of_label={str(new): self.of_label[old] for new, old in zip(names, labels, strict=True)})

    def ranked(self, labels: Sequence[str]) -> np.ndarray:
        """The positions of these labels, sorted by their numbers."""
        return np.argsort([self.of_label.get(label, len(self.of_label)) for label in labels], kind="stable")

    def class_order(self, order: Sequence[str]) -> tuple[list[int] | None, str | None]:
        """An order of labels for those frameworks, and what its numbers are; or nothing, if one has no number."""
        if not all(label in self.of_label for label in order):
            return None, None
        only = "" if len(order) == len(self.of_label) else FOR_AVALANCHE_ONLY
        return [self.of_label[label] for label in order], self.meaning + only


FOR_AVALANCHE_ONLY = " (not for Continuum, which needs every class of the source)"
