"""A stand-in for a GPU. It computes on the CPU, refuses to mix devices, and counts launches and waits.

Its tensors call their device "meta", since a torch without CUDA refuses to name that.
"""

from contextlib import contextmanager
from dataclasses import dataclass

import torch
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import TorchDispatchMode, return_and_correct_aliasing
from torch.utils._pytree import tree_leaves, tree_map_only

DEVICE = "meta"
aten = torch.ops.aten
COPIES = {aten._to_copy.default, aten.copy_.default}
INDEXING = {aten.index.Tensor, aten.index_put_.default}  # these take indices from the host too
WAITS = {aten._local_scalar_dense.default, aten.nonzero.default, aten.equal.default, aten.masked_select.default}


@dataclass
class Counts:
    launches: int = 0
    waits: int = 0  # for a value from the device, or for a copy to it


class OnDevice(torch.Tensor):
    __torch_function__ = torch._C._disabled_torch_function_impl

    def __new__(cls, inner):
        layout = {"strides": inner.stride(), "storage_offset": inner.storage_offset(), "dtype": inner.dtype}
        tensor = torch.Tensor._make_wrapper_subclass(cls, inner.shape, device=DEVICE, **layout)
        tensor.inner = inner
        return tensor

    def __repr__(self):
        return f"OnDevice({self.inner})"

    @classmethod
    def __torch_dispatch__(cls, func, types, args=(), kwargs=None):
        raise RuntimeError("The stand-in device is gone, as a GPU is on a laptop.")


class _Kernels(TorchDispatchMode):
    def __init__(self, counts):
        super().__init__()
        self.counts = counts

    def __torch_dispatch__(self, func, types, args=(), kwargs=None):
        kwargs = dict(kwargs or {})
        tensors = [each for each in tree_leaves((args, kwargs)) if isinstance(each, torch.Tensor)]
        reads_device = any(isinstance(each, OnDevice) for each in tensors)
        target = kwargs.get("device")
        lands_there = reads_device if target is None else target.type == DEVICE
        if not (reads_device or lands_there):
            return func(*args, **kwargs)
        reads_host = any(not isinstance(each, OnDevice) and each.ndim for each in tensors)
        if reads_host and func not in COPIES | INDEXING:
            raise RuntimeError(f"{func} is given tensors on two devices.")
        by_mask = func in INDEXING and any(each is not None and each.dtype == torch.bool for each in args[1])
        self.counts.waits += func in WAITS or reads_host or by_mask or not lands_there
        self.counts.launches += not func.is_view
        on_host = kwargs | ({"device": torch.device("cpu")} if target else {})
        inner_args, inner_kwargs = tree_map_only(OnDevice, lambda each: each.inner, (args, on_host))
        result = func(*inner_args, **inner_kwargs)
        if not lands_there or result is None:
            return result
        return return_and_correct_aliasing(func, args, kwargs, tree_map_only(torch.Tensor, OnDevice, result))


class _Constructors(TorchFunctionMode):
    """These would drop their values on the real device "meta"."""

    def __torch_function__(self, func, types, args=(), kwargs=None):
        kwargs = kwargs or {}
        if func is torch.Tensor.new_tensor and isinstance(args[0], OnDevice):
            return torch.tensor(args[1], dtype=args[0].dtype).to(DEVICE)
        if func is torch.tensor and str(kwargs.get("device")) == DEVICE:
            return func(*args, **kwargs | {"device": "cpu"}).to(DEVICE)
        return func(*args, **kwargs)


@contextmanager
def stand_in_device():
    counts = Counts()
    with _Constructors(), _Kernels(counts):
        yield counts
