"""Where a sweep runs, checked before anything starts."""

import os
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass

from sweeps.common.uris import without_credentials
from sweeps.common.wording import counted
from sweeps.errors import InputError
from sweeps.execution.scheduler import Backend
from sweeps.execution.serial import SerialBackend
from sweeps.execution.tasks import can_limit_time
from sweeps.spec.model import ResourceSpec

Backends = Callable[[ResourceSpec], Backend]


@dataclass(frozen=True)
class Execution:
    """The options that say where trials run."""

    executor: str = "ray"
    address: str | None = None
    max_cpus: int | None = None

    def check(self, resources: ResourceSpec) -> None:
        if self.executor not in ("ray", "serial"):
            raise InputError(f"There is no executor {self.executor!r}. Choose ray or serial.")
        if self.max_cpus is not None and self.max_cpus < resources.cpus:
            raise InputError(f"--max-cpus {self.max_cpus} is less than one trial needs ({resources.cpus}).")
        if self.executor == "serial":
            if self.address:
                raise InputError("--address names a Ray cluster, which --executor serial does not use.")
            if resources.time_limit and not can_limit_time():
                raise InputError("resources.time_limit needs the main thread of a Unix system when the run is serial.")
        elif (address := self._address()) and (
            address.startswith(("http://", "https://")) or address.endswith(":8265")
        ):
            raise InputError(
                f"{without_credentials(address)} is a dashboard's URL, which takes jobs. Use: ray job submit --address "
                "URL --working-dir . -- python -m sweeps run SPEC --out /absolute/folder. "
                "--address takes auto or HOST:6379."
            )

    def check_gpus(self, resources: ResourceSpec) -> None:
        """Refuse a run on this machine that asks for more GPUs than it has. A cluster may yet gain some."""
        if resources.gpus and (self.executor == "serial" or self._address() in (None, "local")):
            from sweeps.execution.ray_backend import local_gpus

            if (count := local_gpus(self.executor == "ray")) is not None and count < resources.gpus:
                raise InputError(
                    f"resources.gpus is {resources.gpus:g}, and this machine has {counted(count, 'GPU')}. "
                    "Add --set resources.gpus=0, or name a cluster with --address."
                )

    @contextmanager
    def backends(self) -> Iterator[Backends]:
        """Ray is reached when a backend is first asked for, and then serves every sweep within this context."""
        with ExitStack() as stack:
            cluster = None

            def on_ray(resources: ResourceSpec) -> Backend:
                from sweeps.execution.ray_backend import RayBackend, connected

                nonlocal cluster
                cluster = cluster or stack.enter_context(connected(self._address(), self.max_cpus))
                return RayBackend(cluster, resources, self.max_cpus)

            yield on_ray if self.executor == "ray" else lambda _resources: SerialBackend()

    def _address(self) -> str | None:
        return self.address or os.environ.get("RAY_ADDRESS") or None
