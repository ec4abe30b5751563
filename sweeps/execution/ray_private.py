"""All that we use of Ray beyond its documented interface."""

import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from ray._private import accelerators, ray_constants, services


@contextmanager
def head_on_loopback() -> Iterator[None]:
    """Meanwhile a new head takes 127.0.0.1 as its address. Ray read the variable for this when it was imported."""
    previous, ray_constants.ENABLE_RAY_CLUSTER = ray_constants.ENABLE_RAY_CLUSTER, False
    try:
        yield
    finally:
        ray_constants.ENABLE_RAY_CLUSTER = previous


@contextmanager
def processes_given(variables: Mapping[str, str], is_unwanted: threading.Event) -> Iterator[None]:
    """Meanwhile the processes that Ray starts get these environment variables, and this one does not.

    They also get sessions of their own, so that a hang-up leaves the driver time to save. They still end with it, and
    at once if the start fails or is no longer wanted.
    """
    original, started = services.ConsolePopen, []

    def start(*arguments: Any, env: Mapping[str, str], **options: Any) -> Any:
        if is_unwanted.is_set():
            raise InterruptedError
        started.append(original(*arguments, env={**env, **variables}, start_new_session=True, **options))
        return started[-1]

    services.ConsolePopen = start
    try:
        yield
    except BaseException:
        for process in started:
            process.kill()
            process.wait()
        raise
    finally:
        services.ConsolePopen = original


def running_head() -> str:
    """The host and port that the address `auto` stands for."""
    return services.canonicalize_bootstrap_address("auto")


def count_gpus() -> int:
    """The GPUs of this machine that this process may use, as Ray counts them."""
    manager = accelerators.get_accelerator_manager_for_resource("GPU")
    visible = manager.get_current_process_visible_accelerator_ids()
    count = manager.get_current_node_num_accelerators()
    return count if visible is None else min(count, len(visible))
