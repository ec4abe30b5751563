"""Settings that hold for a whole process. Those that a learner changes end with its trial."""

import os
import sys
import warnings
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from functools import cache, partial, reduce
from types import ModuleType
from typing import Any, NamedTuple

import numpy as np

# Ray may be starting in another thread, with variables that it sets and removes itself.
_RAYS_VARIABLES = ("RAY_", "PYTHONUSERBASE")
# The order matters: each of torch's older switches for TF32 also sets some of the newer ones.
_TORCH_SWITCHES = {
    "cudnn.enabled": True,
    "cudnn.benchmark": False,
    "cudnn.deterministic": False,
    "cudnn.allow_tf32": True,
    "cuda.matmul.allow_fp16_reduced_precision_reduction": True,
    "mkldnn.enabled": True,
    "fp32_precision": None,
    "cudnn.fp32_precision": None,
    "cudnn.conv.fp32_precision": None,
    "cudnn.rnn.fp32_precision": None,
    "cuda.matmul.fp32_precision": None,
    "mkldnn.matmul.fp32_precision": None,
    "mkldnn.conv.fp32_precision": None,
}


class _Setting(NamedTuple):
    read: Callable[[], Any]
    write: Callable[[Any], object]
    default: Any  # None where it depends on torch's version


def changed_torch_settings() -> dict[str, Any]:
    """Those that differ from torch's defaults at present."""
    settings = _torch_settings()
    values = _read(settings)
    return {name: value for name, value in values.items() if settings[name].default not in (None, value)}


@contextmanager
def own_settings(torch_settings: Mapping[str, Any] | None = None) -> Iterator[None]:
    """Undo what the block changes. With `torch_settings`, it starts from torch's defaults but for these."""
    from sklearn import config_context

    with ExitStack() as stack:
        stack.callback(set_torch_settings, _read(_torch_settings()))
        stack.callback(_restore_environment, dict(os.environ))
        stack.callback(os.chdir, os.getcwd())  # noqa: PTH109
        stack.callback(sys.setrecursionlimit, sys.getrecursionlimit())
        stack.callback(setattr, sys, "argv", sys.argv)
        stack.enter_context(np.errstate(**np.geterr()))
        stack.enter_context(config_context())
        stack.enter_context(warnings.catch_warnings())
        sys.argv = sys.argv[:1]  # our arguments are not for the user's own argparse
        if torch_settings is not None:
            set_torch_settings(torch_settings)
        yield


def _restore_environment(variables: Mapping[str, str]) -> None:
    changed = {name for name, _ in variables.items() ^ dict(os.environ).items()}
    for name in changed:
        if name.startswith(_RAYS_VARIABLES):
            continue
        if name in variables:
            os.environ[name] = variables[name]
        else:
            del os.environ[name]


def set_torch_settings(values: Mapping[str, Any]) -> None:
    """A setting that is not among the values goes back to torch's default."""
    for name, setting in _torch_settings().items():
        value = values.get(name, setting.default)
        if value is not None and _read({name: setting}) != {name: value}:
            with suppress(AttributeError):
                setting.write(value)


def _read(settings: Mapping[str, _Setting]) -> dict[str, Any]:
    values = {}
    for name, setting in settings.items():
        # An older torch lacks some, and a newer one refuses to read an old switch that a new one contradicts.
        with suppress(AttributeError, RuntimeError):
            values[name] = setting.read()
    return values


def _torch_settings() -> dict[str, _Setting]:
    torch = sys.modules.get("torch")
    return _settings_of(torch) if torch else {}


@cache
def _settings_of(torch: ModuleType) -> dict[str, _Setting]:
    settings = {
        "dtype": _Setting(
            lambda: str(torch.get_default_dtype()).removeprefix("torch."),
            lambda name: torch.set_default_dtype(getattr(torch, name)),
            "float32",
        ),
        "device": _Setting(
            lambda: str(torch.get_default_device()),
            lambda name: torch.set_default_device(None if name == "cpu" else name),
            "cpu",
        ),
        "gradients": _Setting(torch.is_grad_enabled, torch.set_grad_enabled, True),
        "matmul_precision": _Setting(torch.get_float32_matmul_precision, torch.set_float32_matmul_precision, "highest"),
        "determinism": _Setting(torch.get_deterministic_debug_mode, torch.set_deterministic_debug_mode, 0),
        "anomaly_detection": _Setting(torch.is_anomaly_enabled, torch.set_anomaly_enabled, False),
        "flush_denormal": _Setting(lambda: sys.float_info.min / 2 == 0, torch.set_flush_denormal, False),
    }
    for device in ("cpu", "cuda"):
        is_enabled, enable = partial(torch.is_autocast_enabled, device), partial(torch.set_autocast_enabled, device)
        settings[f"autocast_{device}"] = _Setting(is_enabled, enable, False)
    return settings | {path: _switch(torch, path, default) for path, default in _TORCH_SWITCHES.items()}


def _switch(torch: ModuleType, path: str, default: Any) -> _Setting:
    *owners, name = path.split(".")
    return _Setting(
        lambda: reduce(getattr, [*owners, name], torch.backends),
        lambda value: setattr(reduce(getattr, owners, torch.backends), name, value),
        default,
    )
