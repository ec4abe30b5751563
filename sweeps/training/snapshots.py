"""The state of a training run as a pickle: with the user's code and the global generators, and without the data."""

import hashlib
import pickle
import sys
import warnings
from collections.abc import Iterator, Sequence
from functools import reduce
from typing import IO, Any, NamedTuple

import numpy as np

from sweeps.training.building.isolation import generator_states, set_generator_states
from sweeps.training.building.process_settings import changed_torch_settings, set_torch_settings
from sweeps.training.building.shipping import CodePickler, pickling_by_value
from sweeps.training.learner import Learner
from sweeps.training.runs import Run, TrainingData

Route = tuple[str, ...]  # "data" or "learner", and then names of attributes
_DEPTH_OF_SHARED = 2  # as far as `data.centred.gram`


class _Snapshot(NamedTuple):
    state: Any
    late_modules: dict[str, Any]  # the user's, with the globals that they have by now
    generators: dict[str, Any]
    torch_settings: dict[str, Any]


def write_snapshot(state: Any, learner: Learner, data: TrainingData, runs: Sequence[Run], file: IO[bytes]) -> None:
    """Call it within `Learner.built`."""
    modules = {name: sys.modules[name] for name in learner.builder.late_module_names}
    pickle.dump(_fingerprint(learner, runs), file)
    with pickling_by_value(modules.values()):
        _Pickler(file, learner, data).dump(_Snapshot(state, modules, generator_states(), changed_torch_settings()))


def write_no_snapshot(file: IO[bytes]) -> None:
    """Between two runs, there is no state."""
    pickle.dump(None, file)


def read_snapshot(file: IO[bytes] | None, learner: Learner, data: TrainingData, runs: Sequence[Run]) -> Any:
    """The state that was written, or None. Call it within `Learner.built`, which undoes what it does to the process."""
    fingerprint = file and pickle.load(file)
    if not (file and fingerprint):
        return None
    if fingerprint != _fingerprint(learner, runs):
        raise ValueError("it was saved for other rows or settings.")
    snapshot: _Snapshot = _Unpickler(file, learner, data).load()
    sys.modules.update(snapshot.late_modules)
    set_generator_states(snapshot.generators)
    set_torch_settings(snapshot.torch_settings)
    return snapshot.state


def _fingerprint(learner: Learner, runs: Sequence[Run]) -> str:
    """A trial's id does not show what tuning or a search has chosen for it. This does."""
    hashed = hashlib.sha256(learner.key.encode())
    for run in runs:
        hashed.update(repr((run.seed, run.every, run.units, run.sequence.step_ends.tolist())).encode())
        hashed.update(run.sequence.rows.tobytes())
    return hashed.hexdigest()


class _Pickler(CodePickler):
    """Whatever the resuming worker has already is saved as the route to it.

    It also keeps what plain pickle drops: which arrays or tensors share their memory, and a tensor's gradient.
    """

    def __init__(self, file: IO[bytes], learner: Learner, data: TrainingData) -> None:
        super().__init__(file, pickle.HIGHEST_PROTOCOL)
        longest_first = sorted(_shared(data, ("data",)), key=lambda pair: -len(pair[0]))
        self._routes = {id(value): route for route, value in longest_first}  # of several routes, the shortest stays
        self._routes[id(learner)] = ("learner",)
        self._storages: dict[tuple[Any, ...], Any] = {}  # torch makes a new object each time that it hands one out

    def persistent_id(self, value: Any) -> Route | None:
        return self._routes.get(id(value))

    def reducer_override(self, value: Any) -> Any:
        if type(value) is np.ndarray and _is_view(value):
            owner: Any = value.base
            return np.ndarray, (value.shape, value.dtype, owner, value.ctypes.data - owner.ctypes.data, value.strides)
        torch = sys.modules.get("torch")
        if torch and isinstance(value, torch.Tensor) and value.is_leaf and value.grad is not None:
            rebuild, arguments = value.__reduce_ex__(pickle.HIGHEST_PROTOCOL)[:2]
            return rebuild, arguments, value.grad, None, None, _set_gradient
        if torch and isinstance(value, torch.TypedStorage):
            with warnings.catch_warnings(action="ignore"):  # that this class is deprecated
                first = self._storages.setdefault((value.device, value.data_ptr(), value.nbytes(), value.dtype), value)
            if first is not value:
                return _itself, (first,)
        return super().reducer_override(value)


def _is_view(array: np.ndarray) -> bool:
    """Whether it can be made again from the memory of another array."""
    owner = array.base
    return type(owner) is np.ndarray and owner.flags.forc and array.size > 0 and not owner.dtype.hasobject


def _set_gradient(tensor: Any, gradient: Any) -> None:
    tensor.grad = gradient


def _itself(value: Any) -> Any:
    return value


class _Unpickler(pickle.Unpickler):
    def __init__(self, file: IO[bytes], learner: Learner, data: TrainingData) -> None:
        super().__init__(file)
        self._roots = {"data": data, "learner": learner}

    def persistent_load(self, route: Route) -> Any:
        root, *names = route
        return reduce(getattr, names, self._roots[root])


def _shared(value: Any, route: Route) -> Iterator[tuple[Route, Any]]:
    """The data, its arrays, and what it has computed for all runs. A cached property is computed again on demand."""
    if len(route) <= _DEPTH_OF_SHARED:
        for name, part in getattr(value, "__dict__", {}).items():
            if hasattr(part, "shape") or (hasattr(part, "__dict__") and not callable(part)):
                yield from _shared(part, (*route, name))
    yield route, value
