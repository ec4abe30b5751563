"""What a sweep will take from its start to its end, as the dry run and a long run say it."""

import logging
import math
from collections import defaultdict
from collections.abc import Sequence
from typing import Any

from sweeps.common.machine import usable_memory
from sweeps.common.wording import counted, duration
from sweeps.execution.executors import RAY_SECONDS, Executors
from sweeps.execution.threads import limited_threads
from sweeps.experiment.plan import MOST_HELD_BYTES, Plan
from sweeps.store.trial import Trial

log = logging.getLogger(__name__)
_LONG_SECONDS = 600
_WIDE_RANGE = 1.5
_GUESSED_SECONDS = 1.0  # of work that cannot be timed
_OTHER_SECONDS = 8.0  # imports, the report and MLflow
_ADVICE = {
    "scoring.every": 'raise scoring.every, or set it to "step"',
    "orders.exhaustive": "drop orders.exhaustive",
    "orders.curricula": "drop the searched and -cv orders.curricula",
    "features.network": "choose a smaller features.network, or give it resources.gpus",
    "data.classes": "keep fewer data.classes",
    "learners.tune": "try fewer values in learners.tune",
}
# Bytes that each process takes before it holds any data.
_DRIVER_AND_HELPERS = 600e6
_RAY_HEAD = 400e6
_WORKER = 200e6
_TORCH = 200e6
_BYTES_PER_TRIAL = 1000


class Forecast:
    """Making one settles whether `auto` means Ray. A `thorough` one times the user's own learners too."""

    def __init__(self, plan: Plan[Any], pending: Sequence[Trial], executors: Executors, *, thorough: bool) -> None:
        self._plan = plan
        self._n_pending = len(pending)
        self._executors = executors
        self._has_warned = False
        with limited_threads(1):
            self._work = plan.work(pending, thorough=thorough)
        self._untimed = list(dict.fromkeys(each.name for each in self._work if each.seconds is None))
        self._seconds_by_key: dict[str, float] = defaultdict(float)
        for each in self._work:
            self._seconds_by_key[each.key] += each.count * (each.seconds or _GUESSED_SECONDS)
        self._total = sum(self._seconds_by_key.values())
        self._least_total = sum(
            each.count * (each.least_seconds or each.seconds or _GUESSED_SECONDS) for each in self._work
        )
        may_run_here = not self._untimed and all(learner.is_built_in for learner in plan.learners)
        n_pieces = sum(each.count for each in self._work)
        executors.choose(plan.spec.resources, self._total if may_run_here else math.inf, n_pieces)
        self._slots = max(1, executors.cpus // plan.spec.resources.cpus) if executors.on_ray else 1

    def trial_seconds(self) -> dict[str, float]:
        """By the key of a configuration. Where they are guessed, the first trials correct them."""
        seconds: dict[str, float] = defaultdict(lambda: _GUESSED_SECONDS)
        for each in reversed(self._work):  # a configuration's trials come before its reruns
            seconds[each.config_key] = each.seconds or _GUESSED_SECONDS
        return seconds

    def has_timed(self, config_key: str) -> bool:
        return any(each.config_key == config_key and each.seconds for each in self._work)

    def seconds(self, slots: int, *, at_least: bool = False) -> float:
        """If tuning chooses the slowest settings; or the quickest, with `at_least`."""
        longest = max((each.least_seconds or each.seconds or 0.0 for each in self._work), default=0.0)
        total = self._least_total if at_least else self._total
        seconds = _OTHER_SECONDS + max(total / max(1, slots), longest)
        starts_ray = self._executors.on_ray and not self._executors.execution.uses_cluster
        return seconds + RAY_SECONDS if starts_ray else seconds

    def peak_bytes(self) -> tuple[float, float]:
        """Of the driver with its helpers, and of one worker."""
        plan, dataset = self._plan, self._plan.dataset
        sizes = [plan.held_bytes(setting) for setting in range(len(plan.settings))]
        held = max(*sizes, min(sum(sizes), MOST_HELD_BYTES))
        data = dataset.numbers.nbytes + sum(image.nbytes for image in dataset.images or ())
        widest = max(plan.settings, key=lambda each: each.n_extracted)
        n_values = len(dataset.y) * widest.n_extracted
        if any(each.computes_features for each in plan.settings):
            data += widest.item_bytes(dataset) * n_values
        if any("pca" in each.steps for each in plan.settings):
            data += 8 * n_values
        has_torch = any("torch" in each.builder.packages for each in plan.learners)
        torch = _TORCH if has_torch or any(each.embedding for each in plan.settings) else 0.0
        driver = _DRIVER_AND_HELPERS + torch + data + held + _BYTES_PER_TRIAL * self._n_pending
        if not self._executors.on_ray:
            return driver + plan.features.training_bytes, 0.0
        return driver + _RAY_HEAD + held, _WORKER + torch + max(sizes) / 2 + plan.features.training_bytes

    def lines(self) -> list[str]:
        """For a dry run."""
        driver, worker = self.peak_bytes()
        on_ray = self._executors.on_ray
        place = f"on Ray, with {counted(self._slots, 'trial')} at a time" if on_ray else "in this process"
        time = f"about {self._duration(self._slots)} {place}"
        memory = f"about {(driver + self._slots * worker) / 1e9:,.1f} GB at most, over all processes"
        if self._executors.execution.uses_cluster:
            total = _between(self._least_total, self._total)
            time = f"about {total} of processor time, shared among the cluster's workers"
            memory = f"about {driver / 1e9:,.1f} GB for the driver, and {worker / 1e9:,.1f} GB for each worker"
        time += ", by timing the work on a sample of the rows"
        if self._untimed:
            time = f"not known, since {', '.join(self._untimed)} cannot be timed beforehand"
        elif self.seconds(self._slots) > _LONG_SECONDS:
            time += f". {self._advice()}"
        return [f"Time: {time}", f"Memory: {memory}, from the sizes of the arrays. A learner's own model comes on top"]

    def warn(self, slots: int) -> None:
        """Say at the start if the sweep is long, or needs more memory than there is."""
        driver, worker = self.peak_bytes()
        needed = driver if self._executors.execution.uses_cluster else driver + worker * self._slots
        if needed > usable_memory():
            sizes = f"{needed / 1e9:,.1f}", f"{usable_memory() / 1e9:,.1f}"
            log.warning("This sweep needs about %s GB, and %s are available. Lower --max-cpus or features.pca.", *sizes)
        if not self._untimed:
            self.warn_if_long(self.seconds(slots), self.seconds(slots, at_least=True))

    def warn_if_long(self, seconds: float, least_seconds: float | None = None) -> None:
        if seconds > _LONG_SECONDS and not self._has_warned:
            self._has_warned = True
            log.info("This sweep will take about %s. %s.", _between(least_seconds or seconds, seconds), self._advice())

    def _duration(self, slots: int) -> str:
        return _between(self.seconds(slots, at_least=True), self.seconds(slots))

    def _advice(self) -> str:
        key = max(self._seconds_by_key, key=self._seconds_by_key.__getitem__)
        return f"To shorten it most, {_ADVICE.get(key, f'lower {key}')}"


def _between(least_seconds: float, most_seconds: float) -> str:
    if most_seconds < _WIDE_RANGE * least_seconds:
        return duration(most_seconds)
    return f"{duration(least_seconds)} to {duration(most_seconds)} (as tuning chooses)"
