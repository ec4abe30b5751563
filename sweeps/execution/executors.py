"""Chooses between this process and Ray, and holds one Ray for all the sweeps of a command."""

import logging
import math
import threading
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack
from typing import TYPE_CHECKING, Self

from sweeps.common.machine import usable_cpus
from sweeps.execution.options import Execution
from sweeps.execution.scheduler import Backend
from sweeps.execution.serial import SerialBackend
from sweeps.spec.model import ResourceSpec

if TYPE_CHECKING:
    from sweeps.execution.ray_backend import Cluster

log = logging.getLogger(__name__)
RAY_SECONDS = 7.0  # that starting Ray and its workers adds to a sweep


class Executors:
    """Called with an item's resources, it gives a back end. Ray is reached no sooner than it is needed."""

    def __init__(self, execution: Execution) -> None:
        self.execution, self.on_ray = execution, execution.executor == "ray"
        self._stack, self._is_ending = ExitStack(), threading.Event()
        self._starter = ThreadPoolExecutor(1)  # a head's processes end with the thread that started them
        self._cluster: Future[Cluster] | None = None
        self._started_head = self._announced_head = False

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_error: object) -> None:
        self.release()
        self._starter.shutdown()
        self._stack.close()

    def release(self) -> None:
        """Return at once. Meanwhile a head that was started here ends, or gives up starting."""
        if not self._is_ending.is_set() and self._started_head:
            self._starter.submit(self._stack.close)
        self._is_ending.set()

    def __call__(self, resources: ResourceSpec) -> Backend:
        if not self.on_ray:
            return SerialBackend()
        from sweeps.execution.ray_backend import RayBackend

        cluster = self.start_ray()
        if self._started_head and not self._announced_head:  # no sooner, or a refusal would not be the one message
            log.info("Starting Ray on this machine.")
            self._announced_head = True
        return RayBackend(cluster.result(), resources, self.execution.max_cpus)

    @property
    def cpus(self) -> int:
        """The CPUs of this machine that a sweep may use."""
        return min(usable_cpus(), self.execution.max_cpus or usable_cpus())

    def choose(self, resources: ResourceSpec, seconds: float, n_items: int) -> None:
        """Settle where the next sweep runs. `seconds` is its work, and infinite if it must not run in this process."""
        saved = seconds - seconds / max(1, min(self.cpus // resources.cpus, n_items))
        pays = math.isinf(seconds) or self._cluster is not None or saved > RAY_SECONDS
        self.on_ray = self.execution.needs_ray(resources) or (self.execution.executor == "auto" and pays)

    def start_ray(self) -> "Future[Cluster]":
        """Return at once, since a head takes seconds to start and mostly waits meanwhile."""
        from sweeps.execution.ray_backend import connected, local_head

        if self._cluster is None and self.execution.uses_cluster:
            cluster = self._stack.enter_context(connected(self.execution.cluster_address))
            self._cluster = Future()
            self._cluster.set_result(cluster)
        elif self._cluster is None:
            self._started_head = True
            self._cluster = self._starter.submit(self._stack.enter_context, local_head(self.cpus, self._is_ending))
        return self._cluster
