"""From a TOML file, a preset or a dict, with `--set` changes, to a checked spec."""

import logging
import os
import tomllib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from sweeps.errors import InputError, did_you_mean
from sweeps.spec import presets
from sweeps.spec.data import PATH_KEYS
from sweeps.spec.kinds import KINDS, applies
from sweeps.spec.messages import explain
from sweeps.spec.model import Spec

log = logging.getLogger(__name__)
SpecSource = str | os.PathLike[str] | Mapping[str, Any]
_MAX_BYTES = 2**22
# For the kinds that take a learner with `run`: the key that says what is ordered, and what it holds.
_UNITS_WITHOUT_DATA = {
    "class-order": ("classes", "their number, or a list of their names"),
    "domain-order": ("domains", "a list of their names"),
}


@dataclass(frozen=True)
class LoadedSpec:
    """A checked spec, with the folder that it came from."""

    spec: Spec
    folder: Path  # where a learner's own .py file is looked for

    def resolved(self) -> dict[str, Any]:
        """The keys that apply to the kind, with their defaults, as JSON values. They plan the same trials again."""
        kind = self.spec.kind
        kept = {}
        for key, value in self.spec.model_dump(mode="json", fallback=repr).items():
            if isinstance(value, dict):
                value = {name: item for name, item in value.items() if applies(f"{key}.{name}", kind)}
                if value:
                    kept[key] = value
            elif applies(key, kind):
                kept[key] = value
        if "test" not in self.spec.data.model_fields_set:  # any value would override the data's own split
            del kept["data"]["test"]
        return kept


def load_spec(
    source: SpecSource, changes: Sequence[str] = (), data_folder: Path | None = None, *, trains: bool = True
) -> LoadedSpec:
    """`trains` is false where only the orders are wanted, which need no learner."""
    values, folder = _read(source, data_folder)
    changed = {_apply_change(values, change) for change in changes}
    try:
        spec = Spec.model_validate(values)
    except ValidationError as error:
        raise InputError(explain(error, values)) from None
    _refuse_keys_of_other_kinds(spec)
    if trains and applies("learners", spec.kind) and not spec.learners:
        raise InputError(f'The kind {spec.kind} needs a learner. Add [[learners]] with type = "streaming-lda", say.')
    _check_own_training(spec)

    from_here = spec.data.located(Path.cwd())
    typed = {key: getattr(from_here, key) for key in PATH_KEYS if {"data", f"data.{key}"} & changed}
    data = spec.data.located(folder).model_copy(update=typed)
    return LoadedSpec(spec.model_copy(update={"data": data}), folder)


def load_paper(paper: str, changes: Sequence[str], data_folder: Path | None) -> list[LoadedSpec]:
    """The presets of a paper whose data is at hand. A change reaches those to whose kind it applies."""
    kinds = {name: presets.values(name, local_files=False)["kind"] for name in presets.of_paper(paper)}

    def reaches(change: str, kind: str) -> bool:
        return applies(change.partition("=")[0].strip(), kind)

    stray = [change for change in changes if not any(reaches(change, kind) for kind in kinds.values())]
    specs = []
    for name, kind in kinds.items():
        if lacking := presets.lacking_folder(name, data_folder or Path.cwd()):
            log.warning("Skipping %s: it needs the image folder %s, which OpenML does not have.", name, lacking)
        else:  # a stray change is passed on, to be refused by name
            specs.append(load_spec(name, [each for each in changes if reaches(each, kind)] + stray, data_folder))
    return specs


def _read(source: SpecSource, data_folder: Path | None) -> tuple[dict[str, Any], Path]:
    if isinstance(source, Mapping):
        return dict(source), Path.cwd()
    path = Path(source).expanduser()
    if not path.is_file():
        if str(source) in presets.names():
            return presets.values(str(source), local_files=data_folder is not None), data_folder or Path.cwd()
        raise InputError(
            f"There is no spec file or preset {str(source)!r}. {did_you_mean(str(source), presets.names())}"
        )
    if data_folder:
        raise InputError("--data applies to presets. For a spec file, use --set data.source=FILE.")
    if path.stat().st_size > _MAX_BYTES:
        raise InputError(f"{path} is too large for a spec. A data file is named inside one, as data.source.")
    try:
        values = tomllib.loads(text := path.read_text(encoding="utf-8-sig"))
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text. Save it as UTF-8.") from None
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from None
    except tomllib.TOMLDecodeError as error:
        raise InputError(f"{path} is not valid TOML: {error}.{_toml_hint(text)}") from None
    return {"name": path.stem, **values}, path.absolute().parent


def _toml_hint(text: str) -> str:
    if set(text) & set("\u201c\u201d\u2018\u2019\u201e\u00a0"):
        return " It holds curly quotes or no-break spaces, where TOML needs plain ones."
    if "\\" in text:
        return " Write a path with forward slashes, or in 'single quotes'."
    return ""


def _apply_change(values: dict[str, Any], change: str) -> str:
    """Carry out one KEY=VALUE, and return the key. A value that is not TOML is text."""
    key, equals, text = (part.strip() for part in change.partition("="))
    if not (key and equals):
        raise InputError(f"--set {change}: write KEY=VALUE, such as orders.count=20.")
    try:
        value = tomllib.loads(f"value = {text}")["value"]
    except tomllib.TOMLDecodeError:
        value = text
    *parents, last = key.replace("[", ".").replace("]", "").split(".")

    def slot(holder: Any, part: str) -> str | int:
        if isinstance(holder, dict):
            return part
        if not isinstance(holder, list):
            raise InputError(f"--set {key}: what comes before {part!r} is a single value, which has no keys.")
        if not part.isdecimal() or int(part) >= len(holder):
            raise InputError(f"--set {key}: {part!r} must be a position in a list of {len(holder)}, counted from 0.")
        return int(part)

    holder: Any = values
    for part in parents:
        holder = holder.setdefault(part, {}) if isinstance(holder, dict) else holder[slot(holder, part)]
    holder[slot(holder, last)] = text if key == "name" and not isinstance(value, str) else value
    return key


def _refuse_keys_of_other_kinds(spec: Spec) -> None:
    if spec.kind not in KINDS:
        raise InputError(f"kind: there is no kind {spec.kind!r}. {did_you_mean(spec.kind, KINDS)}")
    for section in sorted(spec.model_fields_set):
        inner = getattr(getattr(spec, section), "model_fields_set", None)
        for key in [section] if inner is None else [f"{section}.{name}" for name in sorted(inner)]:
            if not applies(key, spec.kind):
                owners = " or ".join(kind for kind in KINDS if applies(key, kind))
                raise InputError(f"{key} does not apply to the kind {spec.kind}, only to {owners}.")


def _check_own_training(spec: Spec) -> None:
    """A learner with `run` or `step` loads its own data. A sweep of such learners alone needs none."""
    is_own = [learner.function_key is not None for learner in spec.learners]
    if any(is_own) and spec.kind not in _UNITS_WITHOUT_DATA:
        position = is_own.index(True)
        key = f"learners.{position}.{spec.learners[position].function_key}"
        raise InputError(f"{key} applies to the kinds class-order and domain-order only.")
    if spec.data.source is not None:
        return
    units, described = _UNITS_WITHOUT_DATA.get(spec.kind, (None, None))
    if units is None or not all(is_own) or not (is_own or getattr(spec.data, units)):
        raise InputError("The spec needs the key data.source.")
    if getattr(spec.data, units) is None:
        raise InputError(f"The spec needs the key data.{units}: {described}.")
    for name, table in (("data", spec.data), ("features", spec.features)):
        for key in sorted(table.model_fields_set - {"classes", "domains"}):
            if getattr(table, key) != type(table).model_fields[key].default:
                raise InputError(f"{name}.{key} has no effect without data.source. Remove it.")
