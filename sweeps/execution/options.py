"""Where a sweep runs, checked before anything starts."""

import os
import sys
from collections.abc import Callable
from dataclasses import dataclass

from sweeps.common.uris import without_credentials
from sweeps.common.wording import counted
from sweeps.errors import InputError
from sweeps.execution.scheduler import Backend
from sweeps.execution.tasks import can_limit_time
from sweeps.spec.model import ResourceSpec

Backends = Callable[[ResourceSpec], Backend]


@dataclass(frozen=True)
class Execution:
    """The options that say where trials run."""

    executor: str = "auto"
    address: str | None = None
    max_cpus: int | None = None

    def check(self, resources: ResourceSpec) -> None:
        if self.executor not in ("auto", "ray", "serial"):
            raise InputError(f"There is no executor {self.executor!r}. Choose auto, ray or serial.")
        if self.max_cpus is not None and self.max_cpus < resources.cpus:
            raise InputError(f"--max-cpus {self.max_cpus} is less than one trial needs ({resources.cpus}).")
        if self.executor == "serial":
            if self.address:
                raise InputError("--address names a Ray cluster, which --executor serial does not use.")
            if resources.time_limit and not can_limit_time():
                raise InputError("resources.time_limit needs the main thread of a Unix system when the run is serial.")
        elif (address := self.cluster_address) and (
            address.startswith(("http://", "https://")) or address.endswith(":8265")
        ):
            raise InputError(
                f"{without_credentials(address)} is a dashboard's URL, which takes jobs. Use: ray job submit --address "
                "URL --working-dir . -- python -m sweeps run SPEC --out /absolute/folder. "
                "--address takes auto or HOST:6379."
            )

    def check_gpus(self, resources: ResourceSpec) -> None:
        """Refuse a run on this machine that asks for more GPUs than it has. A cluster may yet gain some."""
        if resources.gpus and (self.executor == "serial" or self.cluster_address in (None, "local")):
            from sweeps.execution.ray_backend import local_gpus

            if (count := local_gpus(self.executor != "serial")) is not None and count < resources.gpus:
                raise InputError(
                    f"resources.gpus is {resources.gpus:g}, and this machine has {counted(count, 'GPU')}. "
                    "Add --set resources.gpus=0, or name a cluster with --address."
                )

    @property
    def cluster_address(self) -> str | None:
        return self.address or os.environ.get("RAY_ADDRESS") or None

    @property
    def uses_cluster(self) -> bool:
        """Whether the trials go to a Ray that is already running."""
        is_open = "ray" in sys.modules and sys.modules["ray"].is_initialized()
        return self.executor != "serial" and (is_open or self.cluster_address not in (None, "local"))

    def needs_ray(self, resources: ResourceSpec) -> bool:
        """Whether a sweep runs on Ray however short it is."""
        asks_for_it = self.cluster_address or self.uses_cluster or resources.time_limit or resources.gpus
        return self.executor == "ray" or (self.executor == "auto" and bool(asks_for_it))
