"""What a sweep will take from its start to its end, as the dry run and a long run say it."""

import logging
import math
from collections.abc import Sequence
from typing import Any

from sweeps.common.machine import usable_memory
from sweeps.common.wording import counted, duration
from sweeps.execution.executors import RAY_SECONDS, Executors
from sweeps.execution.threads import limited_threads
from sweeps.kinds.base import TURN_BYTES, Kind
from sweeps.store.trial import Trial

log = logging.getLogger(__name__)
_LONG_SECONDS = 600
_OTHER_SECONDS = 8.0  # imports, the report and MLflow
_ADVICE = {
    "scoring.every": 'raise scoring.every, or set it to "step"',
    "orders.exhaustive": "drop orders.exhaustive",
    "orders.curricula": "drop the searched and -cv orders.curricula",
    "data.classes": "keep fewer data.classes",
    "learners.tune": "try fewer values in learners.tune",
}
# Bytes that each process takes before it holds any data.
_DRIVER, _HELPERS, _RAY_HEAD, _WORKER, _TORCH = 300e6, 300e6, 400e6, 200e6, 200e6
_BYTES_PER_TRIAL = 1000


class Forecast:
    """Making one settles whether `auto` means Ray. A `thorough` one times the user's own learners too."""

    def __init__(self, kind: Kind[Any], pending: Sequence[Trial], executors: Executors, *, thorough: bool) -> None:
        self._kind, self._pending, self._executors, self._has_warned = kind, pending, executors, False
        with limited_threads(1):
            self.cost = cost = kind.cost(pending, thorough=thorough)
        is_ours = not cost.untimed and all(learner.is_built_in for learner in kind.learners)
        executors.choose(kind.spec.resources, cost.total if is_ours else math.inf, cost.n_items)
        self._slots = max(1, executors.cpus // kind.spec.resources.cpus) if executors.on_ray else 1

    def seconds(self, slots: int) -> float:
        starts_ray = self._executors.on_ray and not self._executors.execution.uses_cluster
        return _OTHER_SECONDS + RAY_SECONDS * starts_ray + max(self.cost.total / max(1, slots), self.cost.longest)

    def peak_bytes(self) -> tuple[float, float]:
        """Of the driver with its helpers, and of one worker."""
        kind, dataset = self._kind, self._kind.dataset
        sizes = [kind.held_bytes(setting) for setting in range(len(kind.settings))]
        held, widest = max(*sizes, min(sum(sizes), TURN_BYTES)), max(each.n_extracted for each in kind.settings)
        is_extracted = any(each.embedding or each.image_shape for each in kind.settings)
        data = dataset.numbers.nbytes + sum(image.nbytes for image in dataset.images or ())
        fitting = 8 * len(dataset.y) * widest * (is_extracted + any("pca" in each.steps for each in kind.settings))
        has_torch = any("torch" in each.packages for each in kind.learners) or any(s.embedding for s in kind.settings)
        driver = _DRIVER + _HELPERS + _TORCH * has_torch + data + fitting + held + _BYTES_PER_TRIAL * len(self._pending)
        if not self._executors.on_ray:
            return driver, 0.0
        return driver + _RAY_HEAD + held, _WORKER + _TORCH * has_torch + max(sizes) / 2

    def lines(self) -> list[str]:
        """For a dry run."""
        cost, executors, (driver, worker) = self.cost, self._executors, self.peak_bytes()
        place = f"on Ray, with {counted(self._slots, 'trial')} at a time" if executors.on_ray else "in this process"
        time = f"about {duration(self.seconds(self._slots))} {place}"
        memory = f"about {(driver + self._slots * worker) / 1e9:,.1f} GB at most, over all processes"
        if executors.execution.uses_cluster:
            time = f"about {duration(cost.total)} of processor time, shared among the cluster's workers"
            memory = f"about {driver / 1e9:,.1f} GB for the driver, and {worker / 1e9:,.1f} GB for each worker"
        time += ", by timing the work on a sample of the rows"
        if cost.untimed:
            time = f"not known, since {', '.join(cost.untimed)} cannot be timed beforehand"
        elif self.seconds(self._slots) > _LONG_SECONDS:
            time += f". {self._advice()}"
        return [f"Time: {time}", f"Memory: {memory}, from the sizes of the arrays. A learner's own model comes on top"]

    def warn(self, slots: int) -> None:
        """At the start, of a long run or of too little memory."""
        driver, worker = self.peak_bytes()
        needed = driver + worker * self._slots * (not self._executors.execution.uses_cluster)
        if needed > usable_memory():
            sizes = f"{needed / 1e9:,.1f}", f"{usable_memory() / 1e9:,.1f}"
            log.warning("This sweep needs about %s GB, and %s are at hand. Lower --max-cpus or features.pca.", *sizes)
        if not self.cost.untimed:
            self.warn_if_long(self.seconds(slots))

    def warn_if_long(self, seconds: float) -> None:
        if seconds > _LONG_SECONDS and not self._has_warned:
            self._has_warned = True
            log.info("This sweep will take about %s. %s.", duration(seconds), self._advice())

    def _advice(self) -> str:
        [(key, _)] = self.cost.seconds.most_common(1)
        return f"To shorten it most, {_ADVICE.get(key, f'lower {key}')}"
