"""How running tasks reach the driver: through an actor on the driver's node, which only long batches start."""

import pickle
import time
import uuid
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import ray
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

_SECONDS_BETWEEN_LOOKS = 0.25
_SECONDS_TO_DELIVER = 120.0
_SECONDS_TO_APPEAR = 30.0
_SECONDS_TO_DRAIN = 30.0


class _Box:
    """Messages are pickled already, so the actor imports nothing to hold them."""

    def __init__(self) -> None:
        self._messages: list[tuple[str, bytes]] = []

    def put(self, sender: str, message: bytes) -> None:
        self._messages.append((sender, message))

    def take(self) -> list[tuple[str, bytes]]:
        messages, self._messages = self._messages, []
        return messages


class Mailbox:
    """The driver's end. The actor ends with this object."""

    def __init__(self) -> None:
        self.name = f"ordersweep-{uuid.uuid4().hex}"
        self._actor: Any = None
        self._request: Any = None
        self._looked = 0.0

    @property
    def is_open(self) -> bool:
        return self._actor is not None

    def open(self) -> None:
        here = NodeAffinitySchedulingStrategy(ray.get_runtime_context().get_node_id(), soft=True)
        options = {"name": self.name, "num_cpus": 0, "max_restarts": -1, "scheduling_strategy": here}
        self._actor = ray.remote(**options)(_Box).remote()

    def take(self, *, drains: bool) -> list[tuple[str, Any]]:
        """Each new message with its sender. Only if it `drains` does it wait for all that have been delivered."""
        if not self.is_open or not (drains or time.monotonic() - self._looked > _SECONDS_BETWEEN_LOOKS):
            return []
        has_old_request = self._request is not None
        messages = self._answer(_SECONDS_TO_DRAIN if drains else _SECONDS_BETWEEN_LOOKS)
        if drains and has_old_request:
            messages += self._answer(_SECONDS_TO_DRAIN)
        self._looked = time.monotonic()
        return [(sender, pickle.loads(message)) for sender, message in messages]

    def _answer(self, timeout: float) -> list[tuple[str, bytes]]:
        self._request = self._request or self._actor.take.remote()
        try:
            messages = ray.get(self._request, timeout=timeout)
        except ray.exceptions.GetTimeoutError:
            return []
        except ray.exceptions.RayError:  # the actor restarts, and its messages are lost
            messages = []
        self._request = None
        return messages


@dataclass(frozen=True)
class Sender:
    """A task's end. A message that cannot be delivered is dropped, since no result depends on one."""

    mailbox: str
    name: str

    def __call__(self, message: Any) -> None:
        if actor := self._find_actor():
            # Within `ray.get`, Ray would hand this task's CPUs to another.
            with suppress(ray.exceptions.RayError, TimeoutError):
                actor.put.remote(self.name, pickle.dumps(message)).future().result(_SECONDS_TO_DELIVER)

    def _find_actor(self) -> Any:
        deadline = time.monotonic() + _SECONDS_TO_APPEAR
        while time.monotonic() < deadline:
            with suppress(ValueError):
                return ray.get_actor(self.mailbox)
            time.sleep(_SECONDS_BETWEEN_LOOKS)
        return None
