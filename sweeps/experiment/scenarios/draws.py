"""Which rows each stage and the test get, trial by trial."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from sweeps.common.arrays import Ints
from sweeps.common.identity import digest, random_stream
from sweeps.data import Dataset, Split, split_rows
from sweeps.data.splitting.split import split_groups
from sweeps.errors import InputError
from sweeps.spec.model import Spec

_GROUP_ATTEMPTS = 30


@dataclass(frozen=True)
class Draws:
    """A table of `counts`, stages by classes, drawn afresh for each trial; or `fixed` stages that are only shuffled."""

    key: str
    seed: int
    y: Ints
    counts: Ints
    test_counts: Ints | None = None  # None: every row that no stage takes
    test_pools: list[NDArray[np.uint8]] | None = None  # with groups, each trial's test side as packed bits
    fixed: tuple[list[Ints], Ints] | None = None

    @classmethod
    def of(cls, spec: Spec, dataset: Dataset) -> Self:
        if spec.stages.by_file:
            stages, test = _file_stages(spec, dataset)
            counts = np.array([np.bincount(dataset.y[rows], minlength=len(dataset.classes)) for rows in stages])
            return cls(
                digest([rows.tolist() for rows in (*stages, test)]), spec.seed, dataset.y, counts, fixed=(stages, test)
            )
        counts, test_counts = _checked_table(spec, dataset)
        pools = None
        if dataset.inseparable is not None:
            pools = [
                _test_pool(dataset, counts.sum(axis=0), test_counts, spec.seed, n) for n in range(spec.stages.trials)
            ]
        return cls(
            digest(spec.stages.counts, spec.stages.test_counts), spec.seed, dataset.y, counts, test_counts, pools
        )

    def rows(self, number: int) -> tuple[list[Ints], Ints]:
        """Each stage's rows in the order of teaching, and the test rows. No row is in two of them."""
        random = random_stream(self.seed, "stage rows", number)
        if self.fixed:
            return [random.permutation(rows) for rows in self.fixed[0]], self.fixed[1]
        in_pool = None if self.test_pools is None else np.unpackbits(self.test_pools[number], count=len(self.y)) == 1
        by_class, test = [], []
        for label, counts in enumerate(self.counts.T):
            rows = random.permutation(np.flatnonzero(self.y == label))
            *taught, rest = np.split(rows if in_pool is None else rows[~in_pool[rows]], counts.cumsum())
            by_class.append(taught)
            candidates = rest if in_pool is None else rows[in_pool[rows]]
            test.append(candidates if self.test_counts is None else candidates[: self.test_counts[label]])
        stages = [random.permutation(np.concatenate(parts)) for parts in zip(*by_class, strict=True)]
        return stages, np.sort(np.concatenate(test))

    def split(self, number: int) -> Split:
        """Its training rows are in the order of teaching."""
        stages, test = self.rows(number)
        return Split(np.concatenate(stages), test)

    @property
    def stage_of_row(self) -> Ints:
        """The stage of each training row, which is the same in every split."""
        return np.repeat(np.arange(len(self.counts)), self.counts.sum(axis=1))


def _file_stages(spec: Spec, dataset: Dataset) -> tuple[list[Ints], Ints]:
    if spec.stages.counts or spec.stages.test_counts:
        raise InputError("stages.by_file takes the stages from files, so stages.counts and test_counts must go.")
    if spec.data.test == 0:
        raise InputError("data.test = 0 leaves no rows to score on, which the kind stages needs.")
    if (n_files := dataset.file_index.max() + 1) < 2:
        raise InputError("stages.by_file needs several files in data.source, one for each stage.")
    split = split_rows(dataset, spec.data, spec.seed)
    stages = [split.train[dataset.file_index[split.train] == position] for position in range(n_files)]
    for position, rows in enumerate(stages, start=1):
        if not len(rows):
            raise InputError(
                f"stages.by_file: file {position} of data.source has no training rows of the chosen classes."
            )
    return stages, split.test


def _checked_table(spec: Spec, dataset: Dataset) -> tuple[Ints, Ints | None]:
    table, n_classes = spec.stages, len(dataset.classes)
    if not table.counts:
        raise InputError(
            "The kind stages needs stages.counts, the rows per class in each stage; or stages.by_file = true."
        )
    named = {"test", "train_per_class", "test_per_class"} & spec.data.model_fields_set
    if given := [key for key in named if getattr(spec.data, key) is not None]:
        raise InputError(f"stages.counts and stages.test_counts replace data.{min(given)}. Remove it.")
    lists = {f"stages.counts.{stage}": row for stage, row in enumerate(table.counts)}
    for key, row in (lists | ({"stages.test_counts": table.test_counts} if table.test_counts else {})).items():
        if len(row) != n_classes:
            raise InputError(f"{key} has {len(row)} numbers, but the data has {n_classes} classes.")
        if not any(row):
            raise InputError(f"{key} asks for no rows at all.")
    for label, size, *asked in zip(
        dataset.classes, np.bincount(dataset.y), *table.counts, table.test_counts or [1] * n_classes, strict=True
    ):
        if sum(asked) > size:
            parts = f"{sum(asked[:-1]):,} to train on, {'' if table.test_counts else 'at least '}{asked[-1]:,} to test"
            raise InputError(
                f"stages asks for {sum(asked):,} rows of the class {label!r} ({parts}), and it has {size:,}."
            )
    return np.array(table.counts), np.array(table.test_counts) if table.test_counts else None


def _test_pool(dataset: Dataset, n_train: Ints, n_test: Ints | None, seed: int, number: int) -> NDArray[np.uint8]:
    """A test side of whole groups that leaves enough rows on both sides."""
    assert dataset.inseparable is not None
    sizes = np.bincount(dataset.y)
    least = np.ones_like(sizes) if n_test is None else n_test
    shares = (least + (sizes - n_train - least) / 2) / sizes
    for attempt in range(_GROUP_ATTEMPTS):
        in_pool = split_groups(
            dataset, dataset.inseparable, shares, (1, 1), random_stream(seed, "stage groups", number, attempt)
        )
        pooled = np.bincount(dataset.y[in_pool], minlength=len(sizes))
        if not (short := (pooled < least) | (sizes - pooled < n_train)).any():
            return np.packbits(in_pool)
    index = int(short.argmax())
    raise InputError(
        f"stages asks for {n_train[index]:,} training and {least[index]:,} test rows of the class "
        f"{dataset.classes[index]!r}, and its {sizes[index]:,} rows do not divide so between whole groups."
    )
