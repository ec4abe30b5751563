"""All that we use of Ray beyond its documented interface."""

from collections.abc import Iterator
from contextlib import contextmanager

from ray._private import accelerators, ray_constants, services


@contextmanager
def head_on_loopback() -> Iterator[None]:
    """Meanwhile a new head takes 127.0.0.1 as its address. Ray read the variable for this when it was imported."""
    previous, ray_constants.ENABLE_RAY_CLUSTER = ray_constants.ENABLE_RAY_CLUSTER, False
    try:
        yield
    finally:
        ray_constants.ENABLE_RAY_CLUSTER = previous


def running_head() -> str:
    """The host and port that the address `auto` stands for."""
    return services.canonicalize_bootstrap_address("auto")


def count_gpus() -> int:
    """The GPUs of this machine that this process may use, as Ray counts them."""
    manager = accelerators.get_accelerator_manager_for_resource("GPU")
    visible = manager.get_current_process_visible_accelerator_ids()
    count = manager.get_current_node_num_accelerators()
    return count if visible is None else min(count, len(visible))
