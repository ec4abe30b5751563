"""All that we use of Ray beyond its documented interface."""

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
def processes_given(variables: Mapping[str, str]) -> Iterator[None]:
    """Meanwhile the processes that Ray starts get these environment variables, and this one does not."""
    original = services.ConsolePopen

    def start(*arguments: Any, env: Mapping[str, str], **options: Any) -> Any:
        return original(*arguments, env={**env, **variables}, **options)

    services.ConsolePopen = start
    try:
        yield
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
