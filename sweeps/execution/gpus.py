"""A trial has the GPUs that its spec asks for: no fewer, and no others."""

import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from sweeps.execution.environment import environment

NO_GPUS = {"CUDA_VISIBLE_DEVICES": ""}
_LACK_OF_MEMORY = ("out of memory", "_STATUS_ALLOC_FAILED")  # as CUDA, and cuBLAS and cuDNN, report it


def require_cuda() -> None:
    import torch

    if not torch.cuda.is_available():
        cause = "This torch is built for CPUs alone" if torch.version.cuda is None else "Check the node's driver"
        raise RuntimeError(
            f"resources.gpus asks for a GPU, but torch {torch.__version__} sees no CUDA device. {cause}. "
            "Install a torch with CUDA on a node with a GPU, or set resources.gpus = 0."
        )


@contextmanager
def cuda_answering(name: str, answer: object) -> Iterator[None]:
    """Meanwhile that function of `torch.cuda` is replaced, if torch is loaded."""
    with ExitStack() as stack:
        if torch := sys.modules.get("torch"):
            stack.callback(setattr, torch.cuda, name, getattr(torch.cuda, name))
            setattr(torch.cuda, name, answer)
        yield


@contextmanager
def torch_without_gpus() -> Iterator[None]:
    """CUDA reads its variable once for the process, so a process that has a GPU must be told in another way."""
    with cuda_answering("is_available", _no), cuda_answering("device_count", _none):
        yield


@contextmanager
def hidden_gpus() -> Iterator[None]:
    """From every library, and from child processes."""
    with environment(NO_GPUS), torch_without_gpus():
        yield


def _no() -> bool:
    return False


def _none() -> int:
    return 0


def release_gpu_memory() -> None:
    """torch keeps what a trial has freed, and another worker on the same GPU may need it."""
    torch = sys.modules.get("torch")
    if torch and torch.cuda.is_initialized():
        torch.cuda.empty_cache()


def ends_gpu_context(error: BaseException) -> bool:
    """Whether every later use of the GPU in this process may fail too."""
    if any(sign in str(error) for sign in _LACK_OF_MEMORY):
        return False
    return type(error).__name__ == "AcceleratorError" or "CUDA error" in str(error)
