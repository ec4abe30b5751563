"""The one way in which tuning and the searches train: on the workers, cached, and with checkpoints."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

from sweeps.execution.cached_map import Arrays, CachedMap
from sweeps.execution.tasks import Failure
from sweeps.spec.model import ResourceSpec
from sweeps.training.evaluation import Evaluation

R = TypeVar("R")


@dataclass(frozen=True)
class Evaluator(Generic[R]):
    """An item names a candidate and a draw. All runs of one draw have the same rows, shuffle and seed."""

    title: str  # of its progress
    evaluation: Evaluation
    read: Callable[[Arrays], R]  # a run's result, from what the cache holds of it
    cached_map: CachedMap
    resources: ResourceSpec  # of a run

    def __call__(self, items: Sequence[Any]) -> list[R | str]:
        """Each item's result, or the reason why its run failed."""
        [results] = self.cached_map.attempt(self.title, [(self.evaluation, items)], self.resources)
        return [result.message if isinstance(result, Failure) else self.read(result) for result in results]
