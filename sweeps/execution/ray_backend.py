"""Batches as Ray tasks."""

import logging
import math
import os
import pickle
import signal
import socket
import threading
import time
import uuid
from collections.abc import Hashable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field, replace
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import urlsplit
from weakref import WeakKeyDictionary

import psutil

from sweeps.common.machine import usable_memory
from sweeps.common.packages import prefer_own_packages
from sweeps.common.processes import importing
from sweeps.common.uris import is_uri
from sweeps.errors import InputError, RunError
from sweeps.execution.checkpoints import Channel
from sweeps.execution.environment import environment, loopback_variables, ray_scratch
from sweeps.execution.gpus import NO_GPUS, release_gpu_memory
from sweeps.execution.tasks import Done, Lost, Task, run_batch
from sweeps.execution.threads import limited_threads
from sweeps.spec.model import ResourceSpec

# Under `uv run`, Ray would upload the current folder and build a new environment for each worker.
with environment({"RAY_ENABLE_UV_RUN_RUNTIME_ENV": os.environ.get("RAY_ENABLE_UV_RUN_RUNTIME_ENV", "0")}):
    import ray

    from sweeps.execution import ray_private
    from sweeps.execution.ray_mailbox import Mailbox, Sender

log = logging.getLogger(__name__)
_SECONDS_TO_CONNECT = 10.0
_SECONDS_BETWEEN_LOOKS = 2.0
_SECONDS_BEFORE_WAITING_NOTICE = 30.0
_DEMAND_WITHOUT_WORKERS = 8  # an autoscaler grows on pending tasks
_OBJECT_STORE_SHARE = 0.3  # of the memory, as Ray would choose
_SAME_VERSIONS = (
    " Both must be equal. Install the cluster's Python and Ray here, or run the sweep in the cluster's own with "
    "`ray job submit`."
)


@dataclass
class _Worker:
    """What this process remembers between batches."""

    gpus: tuple[Any, ...] | None = None  # a process stays bound to those that it first saw, or to none
    is_retiring: bool = False


_worker = _Worker()


@dataclass
class Cluster:
    """A connection to Ray, which outlasts its back ends."""

    user_home: str | None  # set where we started the head, which has a home of its own
    nodes_used: set[str] = field(default_factory=set)
    shared: WeakKeyDictionary[Task, Any] = field(default_factory=WeakKeyDictionary)  # each task in the object store
    n_retiring: int = 0  # workers that will end themselves when they are next given a batch
    mailbox: Mailbox = field(default_factory=Mailbox)


@contextmanager
def connected(address: str | None) -> Iterator[Cluster]:
    """Use the open connection and leave it open; or else connect to `address`."""
    with ExitStack() as stack:
        if address and not ray.is_initialized():
            if threading.current_thread() is threading.main_thread():  # Ray's handler would stay for good
                stack.callback(signal.signal, signal.SIGTERM, signal.getsignal(signal.SIGTERM))
            stack.callback(ray.shutdown)
            _connect(address)
        yield (cluster := Cluster(None))
        if len(cluster.nodes_used) > 1:
            log.info("Tasks ran on %d nodes.", len(cluster.nodes_used))


@contextmanager
def local_head(cpus: int, is_unwanted: threading.Event) -> Iterator[Cluster]:
    """Ray on this machine, which leaves nothing behind."""
    with ExitStack() as stack:
        variables, scratch = stack.enter_context(loopback_variables()), stack.enter_context(ray_scratch())
        stack.callback(ray.shutdown)
        _start_head(variables, scratch, cpus, is_unwanted)
        yield Cluster(str(Path.home()))


def local_gpus(on_ray: bool) -> int | None:
    """The GPUs that a head started here would have; None if an open connection decides."""
    return None if on_ray and ray.is_initialized() else ray_private.count_gpus()


def _start_head(variables: dict[str, str], scratch: str, cpus: int, is_unwanted: threading.Event) -> None:
    options: dict[str, Any] = {"num_cpus": cpus, "include_dashboard": False, "_temp_dir": scratch}
    if (memory := usable_memory()) < psutil.virtual_memory().total:  # Ray itself would count the machine's
        store = int(_OBJECT_STORE_SHARE * memory)
        options |= {"object_store_memory": store, "_memory": memory - store}
    # The driver goes on meanwhile, and must keep its own home.
    homes = {name: variables.pop(name) for name in ("HOME", "USERPROFILE")}
    try:
        with environment(variables), ray_private.head_on_loopback(), ray_private.processes_given(homes, is_unwanted):
            ray.init("local", **options, logging_level=logging.ERROR, log_to_driver=False)
    except Exception as error:  # at a timeout, Ray raises this very class
        raise RunError(
            f"Ray did not start: {' '.join(str(error).split()).rstrip('.')[:500]}. If the machine or its disk is busy, "
            "try again, or set RAY_TMPDIR to a short path on a local disk. --executor serial needs no Ray."
        ) from error


def _connect(address: str) -> None:
    try:
        # Ray would knock at a closed port for many minutes.
        found = ray_private.running_head() if address == "auto" else address
        place = urlsplit(found if is_uri(found) else f"//{found}")
        if place.port:
            socket.create_connection((place.hostname, place.port), _SECONDS_TO_CONNECT).close()
        ray.init(address, logging_level=logging.ERROR, log_to_driver=False)
    except (OSError, ValueError, ray.exceptions.RayError) as error:
        raise InputError(f"Cannot connect to Ray at {address}: {error}") from None
    except RuntimeError as error:
        cure = _SAME_VERSIONS if "Version mismatch" in str(error) else ""
        raise InputError(f"Cannot use Ray at {address}: {' '.join(str(error).split()).rstrip('.')}.{cure}") from None


class _InFlight(NamedTuple):
    sender: str  # its name in the mailbox
    channel: Channel
    may_report_at: float


class RayBackend:
    max_batch = 1000
    batch_seconds = 1.0  # about a hundred times the cost of a Ray task

    def __init__(self, cluster: Cluster, resources: ResourceSpec, max_cpus: int | None) -> None:
        self._cpus, self._gpus, self._max_cpus = resources.cpus, resources.gpus, max_cpus
        self._cluster, self._home, self._shared = cluster, cluster.user_home, cluster.shared
        self._memory = int((resources.memory_gb or 0) * 2**30)
        amounts = {"CPUs": self._cpus, "GPUs": self._gpus, "GB": resources.memory_gb}
        self._demand = " and ".join(f"{amount:g} {unit}" for unit, amount in amounts.items() if amount)
        self._remote = ray.remote(
            num_cpus=self._cpus,
            num_gpus=self._gpus,
            memory=self._memory or None,
            max_retries=0,  # the scheduler must see each crash, in order to find the trial that causes it
            max_calls=0,  # by default, a worker ends after each task that holds a GPU
        )(_work)
        self._in_flight: dict[Any, _InFlight] = {}
        self._slots, self._looked, self._noticed = 0, float("-inf"), time.monotonic()
        if self._home and not self._count_slots():
            raise InputError(f"resources: a trial asks for {self._demand}, which is more than this machine offers.")

    def _count_slots(self) -> int:
        """How many tasks the nodes that are alive can run at once."""
        if (now := time.monotonic()) - self._looked > _SECONDS_BETWEEN_LOOKS:
            offers = [node["Resources"] for node in ray.nodes() if node["Alive"]]
            self._slots, self._looked = sum(map(self._slots_of, offers)), now
            if not self._slots and now - self._noticed > _SECONDS_BEFORE_WAITING_NOTICE:
                log.warning("Waiting for a node with %s: the cluster has none at present.", self._demand)
                self._noticed = now
        return self._slots

    def _slots_of(self, offer: dict[str, float]) -> int:
        gpus = offer.get("GPU", 0)
        return int(
            min(
                offer.get("CPU", 0) // self._cpus,
                offer.get("memory", 0) // self._memory if self._memory else math.inf,
                (gpus // self._gpus if self._gpus >= 1 else gpus * int(1 / self._gpus)) if self._gpus else math.inf,
            )
        )

    def slots(self) -> int:
        return min(self._count_slots(), self.capacity())

    def capacity(self) -> int:
        wanted = 2 * self._count_slots() or _DEMAND_WITHOUT_WORKERS  # one batch running, and one at hand
        return min(wanted, self._max_cpus // self._cpus) if self._max_cpus and not self._home else wanted

    def submit(self, task: Task, items: Sequence[Any], time_limit: float | None, channel: Channel) -> Hashable:
        if task not in self._shared:
            self._shared[task] = ray.put(task)
        sender = Sender(self._cluster.mailbox.name, uuid.uuid4().hex)
        # In a list and as bytes, so that Ray unpacks neither before the worker has set itself up.
        batch = pickle.dumps((items, time_limit, replace(channel, send=sender)))
        handle = self._remote.remote([self._shared[task]], batch, self._cpus, self._home)
        may_report_at = time.monotonic() + channel.seconds_between_reports if task.ids_of(items[:1]) else math.inf
        self._in_flight[handle] = _InFlight(sender.name, replace(channel, resumed=None), may_report_at)
        return handle

    def collect(self, timeout: float) -> list[tuple[Hashable, Done | Lost]]:
        handles = list(self._in_flight)
        if not handles:
            return []
        ray.wait(handles, timeout=timeout)
        ready, _ = ray.wait(handles, num_returns=len(handles), timeout=0)
        results = [(handle, self._result(handle)) for handle in ready]
        self._pass_on_reports(drains=any(isinstance(result, Lost) for _, result in results))
        for handle, _ in results:
            del self._in_flight[handle]
        return results

    def _pass_on_reports(self, *, drains: bool) -> None:
        mailbox = self._cluster.mailbox
        if not mailbox.is_open and time.monotonic() >= min(each.may_report_at for each in self._in_flight.values()):
            mailbox.open()
        for sender, report in mailbox.take(drains=drains):
            for each in self._in_flight.values():
                if each.sender == sender:
                    each.channel.send(report)

    def _result(self, handle: Any) -> Done | Lost:
        errors = ray.exceptions
        try:
            node, done = ray.get(handle)
        except errors.RayTaskError as error:
            raise RunError(f"A worker could not run trials: {error.cause!r}") from error
        except errors.WorkerCrashedError:
            retired = self._cluster.n_retiring > 0
            self._cluster.n_retiring -= retired
            return Lost("crashed", suspicious=not retired)
        except errors.OutOfMemoryError:
            return Lost("ran out of memory", suspicious=True)
        except (errors.NodeDiedError, errors.ObjectLostError):
            return Lost("lost its node", suspicious=False)
        except errors.RayError as error:
            raise RunError(f"Ray could not run trials: {error}") from error
        self._cluster.nodes_used.add(node)
        if isinstance(done, Lost) or done.spoilt_its_process:
            self._cluster.n_retiring += 1
        return done

    def cancel(self) -> None:
        for handle in self._in_flight:
            ray.cancel(handle, force=True)
        self._in_flight = {}


def _work(task: list[Any], batch: bytes, cpus: int, home: str | None) -> tuple[str, Done | Lost]:
    node = ray.get_runtime_context().get_node_id()
    if _worker.is_retiring:
        os._exit(0)
    gpus = tuple(ray.get_gpu_ids())
    if _worker.gpus not in (None, gpus):
        _worker.is_retiring = True
        return node, Lost("was given other GPUs", suspicious=False)
    _worker.gpus = gpus
    if not gpus:  # Ray would leave them all in view
        os.environ.update(NO_GPUS)
    if home:
        os.environ.update(HOME=home, USERPROFILE=home)
    prefer_own_packages()
    shared = _fetch(task[0])
    with limited_threads(cpus):
        done = run_batch(shared, *pickle.loads(batch), own_process=True)
    _worker.is_retiring = done.spoilt_its_process
    if gpus and not _worker.is_retiring:
        release_gpu_memory()
    return node, done


@lru_cache(maxsize=1)
def _fetch(task: Any) -> Task:
    """The task from the object store. Keeping it keeps what it has computed, such as a Gram matrix."""
    with importing():
        return ray.get(task)
