"""The stored bounds, gathered by configuration. Any of a configuration's three trials may be missing."""

import json
import math
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from sweeps.common.arrays import Floats
from sweeps.store.reader import Stored

_BOUND_COLUMNS = ["lower", "upper"]


class Bounds(NamedTuple):
    """Bounds on a Bayes error. The upper one is the kNN error."""

    lower: float
    upper: float


@dataclass(frozen=True)
class StoredCurriculum:
    """A row of the `curricula` table."""

    method: str
    proven: bool
    n_initial: int
    increment: int
    initial: list[str]
    added: list[str]
    n_ties: int | None
    step_bounds: list[float]
    total: float

    @property
    def classes(self) -> list[str]:
        return [*self.initial, *self.added]

    @property
    def task_sizes(self) -> list[int]:
        return np.diff(self.sizes, prepend=0).tolist()

    @property
    def sizes(self) -> list[int]:
        """How many classes each of `step_bounds` covers."""
        return [*range(self.n_initial, len(self.classes), self.increment), len(self.classes)]


@dataclass
class ConfigBounds:
    """The bounds and curricula of one feature setting with one k."""

    name: str
    k: int
    n_rows: int | None  # that the bounds used
    overall: Bounds | None = None  # of all classes together
    pair_classes: NDArray[np.intp] = field(default_factory=lambda: np.empty((0, 2), dtype=np.intp))
    pair_bounds: Floats = field(default_factory=lambda: np.empty((0, 2)))  # lower, upper
    orders: list[StoredCurriculum] = field(default_factory=list)  # by initial size, then total
    by_rows: dict[int, Bounds] = field(default_factory=dict)

    @property
    def setting(self) -> str:
        return self.name.removeprefix(f"k={self.k}").strip()

    @property
    def best(self) -> StoredCurriculum | None:
        return next((order for order in self.orders if order.method in ("optimal", "easiest")), None)

    @property
    def worst(self) -> StoredCurriculum | None:
        return next((order for order in self.orders if order.method in ("worst", "hardest")), None)

    @property
    def greedy(self) -> list[StoredCurriculum]:
        return [order for order in self.orders if order.method == "greedy"]

    @property
    def rivals(self) -> list[StoredCurriculum]:
        """Greedy orders whose totals compare with the best one's: one for each listed start, the lowest first."""
        best = self.best
        return [order for order in self.greedy if best and order.n_initial == best.n_initial]

    @property
    def notable(self) -> list[StoredCurriculum]:
        """The best, the greedy and the worst order."""
        return [order for order in (self.best, *self.rivals[:1], self.worst) if order]


@dataclass(frozen=True)
class Estimates:
    """The bounds of all configurations."""

    classes: list[str]
    configs: list[ConfigBounds]  # by k in the spec's order, then from the lowest error to the highest

    @cached_property
    def lead(self) -> ConfigBounds:
        """The configuration that is shown in full: the best feature setting under the first k."""
        return max(self.configs, key=lambda config: (config.overall is not None, bool(config.orders)))

    @cached_property
    def ranking(self) -> list[tuple[ConfigBounds, Bounds]]:
        return [(config, config.overall) for config in self.configs if config.overall]

    @cached_property
    def settings(self) -> list[str]:
        return list(dict.fromkeys(config.setting for config, _ in self.ranking))

    @property
    def scope(self) -> str:
        """Names the lead in a title, where there are others."""
        return f" ({self.lead.name})" if len(self.configs) > 1 else ""

    def confused_pairs(self, most: int) -> list[tuple[str, str, Bounds]]:
        """The lead's pairs with any error, the highest first."""
        pairs, bounds, classes = self.lead.pair_classes, self.lead.pair_bounds, self.classes
        ranked = [at for at in np.lexsort((pairs[:, 1], pairs[:, 0], -bounds[:, 1]))[:most] if bounds[at, 1] > 0]
        return [(classes[pairs[at, 0]], classes[pairs[at, 1]], Bounds(*bounds[at].tolist())) for at in ranked]


def read_estimates(stored: Stored) -> Estimates:
    done = stored.trials[stored.trials["status"] == "ok"]
    configs = {
        name: ConfigBounds(name, json.loads(params)["k"], int(n_rows) if n_rows > 0 else None)
        for name, params, n_rows in zip(done["config"], done["params"], done["n_samples"], strict=True)
    }
    by_trial = {trial_id: configs[name] for trial_id, name in zip(done["trial_id"], done["config"], strict=True)}
    classes = stored.manifest.classes

    for part in stored.stream("subsets", ["trial_id", "classes", "n_classes", *_BOUND_COLUMNS]):
        for row in part.filter(pc.equal(part["n_classes"], len(classes))).to_pylist():
            by_trial[row["trial_id"]].overall = Bounds(*(row[name] for name in _BOUND_COLUMNS))
        pairs = part.filter(pc.equal(part["n_classes"], 2))
        for trial_id in pc.unique(pairs["trial_id"]).to_pylist():
            own = pairs.filter(pc.equal(pairs["trial_id"], trial_id))
            indices = pc.index_in(pc.list_flatten(own["classes"]), value_set=pa.array(classes))
            by_trial[trial_id].pair_classes = indices.to_numpy().reshape(-1, 2)
            by_trial[trial_id].pair_bounds = np.column_stack([own[name].to_numpy() for name in _BOUND_COLUMNS])
    for part in stored.stream("curricula", ["trial_id", *StoredCurriculum.__annotations__]):
        for row in part.to_pylist():
            by_trial[row.pop("trial_id")].orders.append(StoredCurriculum(**row))
    for part in stored.stream("sample_bounds"):
        for row in part.sort_by("n_rows").to_pylist():
            by_trial[row["trial_id"]].by_rows[row["n_rows"]] = Bounds(*(row[name] for name in _BOUND_COLUMNS))

    ks = list(dict.fromkeys(config.k for config in configs.values()))
    for config in configs.values():
        config.orders.sort(key=lambda order: (order.n_initial, order.total))
    ranked = sorted(configs.values(), key=lambda c: (ks.index(c.k), c.overall.upper if c.overall else math.inf))
    return Estimates(classes, ranked)
