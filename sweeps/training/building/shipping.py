"""Pickles the user's code by value, so that a worker needs none of its files and runs what the driver has in memory."""

import functools
import importlib
import io
import marshal
import pickle
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from multiprocessing.reduction import ForkingPickler
from types import CodeType, FunctionType, ModuleType
from typing import Any

import cloudpickle

from sweeps.training.building.user_code import is_user_module

_CACHED_FUNCTION = type(functools.cache(len))


class CodePickler(cloudpickle.Pickler):
    """Each load of its pickles has classes and globals of its own, so that no trial leaves a trace in the next."""

    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, _CACHED_FUNCTION) and _is_users(value.__wrapped__):  # pickle would look it up by name
            return _cached, (value.__wrapped__, value.cache_parameters())
        if isinstance(value, ModuleType) and type(value) is not ModuleType and not is_user_module(value):
            return importlib.import_module, (value.__name__,)  # as torch.backends.cudnn, which cloudpickle refuses
        if isinstance(value, CodeType):  # cloudpickle drops the file's name, which a traceback needs
            return marshal.loads, (marshal.dumps(value),)
        reduced = super().reducer_override(value)
        if isinstance(value, type) and isinstance(reduced, tuple) and len(reduced) > 2:
            # Given its tracking id, cloudpickle would load a class by overwriting the user's own.
            make, (*definition, _tracking_id, extra), *rest = reduced
            return make, (*definition, None, extra), *rest
        return reduced


class PortablePickler(CodePickler):
    """What lies on a GPU is written as lying on the CPU, so that it loads on any machine."""

    def reducer_override(self, value: Any) -> Any:
        torch = sys.modules.get("torch")
        if torch and isinstance(value, torch.device) and value.type != "cpu":
            return torch.device, ("cpu",)
        if torch and isinstance(value, torch.Tensor) and value.device.type != "cpu":
            copy = value.detach().cpu().requires_grad_(value.requires_grad)
            copy = torch.nn.Parameter(copy, value.requires_grad) if isinstance(value, torch.nn.Parameter) else copy
            return copy.__reduce_ex__(pickle.HIGHEST_PROTOCOL)
        return super().reducer_override(value)


def pickled_with_code(value: Any, modules: Iterable[ModuleType], pickler: type[CodePickler] = CodePickler) -> bytes:
    """Bytes that restore the value on a machine that has none of these modules."""
    with pickling_by_value(modules):
        pickler(content := io.BytesIO(), pickle.HIGHEST_PROTOCOL).dump(value)
    return content.getvalue()


@contextmanager
def pickling_by_value(modules: Iterable[ModuleType]) -> Iterator[None]:
    """Within this context, a `CodePickler` writes the code of these modules, and not just their names."""
    registered = cloudpickle.list_registry_pickle_by_value()
    added = {module for module in modules if module.__name__ not in registered and module.__name__ in sys.modules}
    for module in added:
        cloudpickle.register_pickle_by_value(module)
    try:
        yield
    finally:
        for module in added:
            cloudpickle.unregister_pickle_by_value(module)


@contextmanager
def sent_to_children(modules: Mapping[str, ModuleType]) -> Iterator[None]:
    """Within this context, multiprocessing sends the user's code by value, since a child cannot import it."""

    def by_value(_pickler: ForkingPickler, value: Any) -> Any:
        if not isinstance(value, type | FunctionType):
            return NotImplemented
        if value.__module__ in sys.modules and value.__module__ not in (*modules, "__main__"):
            return NotImplemented
        return pickle.loads, (pickled_with_code(value, modules.values()),)

    ForkingPickler.reducer_override = by_value  # type: ignore[method-assign, assignment]
    try:
        yield
    finally:
        with suppress(AttributeError):
            del ForkingPickler.reducer_override


def _is_users(function: Any) -> bool:
    module = sys.modules.get(function.__module__)  # a worker has the user's code without its modules
    return module is None or is_user_module(module) or function.__module__ == "__main__"


def _cached(function: Callable[..., Any], options: dict[str, Any]) -> Any:
    return functools.lru_cache(**options)(function)
