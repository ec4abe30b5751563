"""sweep.json: what was run, on which data, with which versions."""

import itertools
from collections.abc import Mapping
from typing import Any

from pydantic import BaseModel, ValidationError

from sweeps.common.nested import flattened
from sweeps.errors import InputError
from sweeps.store.folder import Folder

FORMAT_VERSION = 1
FILE = "sweep.json"


class DataFacts(BaseModel):
    name: str
    n_rows: int
    n_features: int
    class_counts: list[int]
    notes: list[str]
    warnings: list[str]
    n_copied_test_rows: int = 0  # that have a copy among the training rows
    label_repeats: float | None = None  # the share of training rows, as given, that have the label of the row before


class Manifest(BaseModel):
    format_version: int = FORMAT_VERSION
    sweep_id: str  # stays the same when the folder moves; a copy gets its own when it is tracked
    name: str
    kind: str
    spec: dict[str, Any]
    classes: list[str]
    fingerprint: str
    data: DataFacts
    configs: list[str]  # in the spec's order
    tables: list[str]
    n_planned: int
    n_planned_by_config: dict[str, int] = {}
    versions: dict[str, str]  # of each package, all under which the stored trials ran
    mixed_versions: list[str] = []  # the packages that compute rows, and of which there are several
    refitted: list[str] = []  # the configurations whose learner is fitted anew on all rows so far
    own_training: list[str] = []  # and those that a user's function trains and scores
    seedless: list[str] = []  # and those whose learner is known to make no use of its seed
    order_free: list[str] = []  # and those whose model is known to depend only on which rows it has been given
    grid_points: dict[str, dict[str, Any]] = {}  # by configuration: its value of each key of a grid
    domains: list[str] = []
    tasks: list[list[str]] = []  # the classes of each, if the spec fixes them

    def stage_ends(self, n_stages: int) -> list[int]:
        """The rows taught by the end of each stage; or the stages' numbers, where the spec does not count rows."""
        return list(itertools.accumulate(map(sum, self.spec["stages"]["counts"]))) or list(range(1, n_stages + 1))


def learner_entry(spec: Mapping[str, Any], family: str) -> dict[str, Any]:
    """The entry of a stored spec that goes by this name. It is empty for an object that was given without one."""
    for entry in spec.get("learners", []):
        if (entry.get("name") or entry.get("type") or entry.get("run") or entry.get("step")) == family:
            return entry
    return {}


def are_same_entry(first: Mapping[str, Any], second: Mapping[str, Any]) -> bool:
    """Whether they agree in all keys that both have. Another release may have more, or have stored empty lists."""
    keys = first.keys() & second.keys()
    one, other = (flattened({key: entry[key] for key in keys}) for entry in (first, second))
    return all(one.get(key, []) == other.get(key, []) for key in one.keys() | other.keys())


class _Versioned(BaseModel):
    format_version: int


def read_manifest(folder: Folder) -> Manifest:
    if not folder.has(FILE):
        raise InputError(f"{folder.location} holds no sweep: it has no {FILE}.")
    text = folder.read(FILE)
    try:
        version = _Versioned.model_validate_json(text).format_version
        if version > FORMAT_VERSION:
            raise InputError(
                f"{folder.location} has format version {version}, and this ordersweep reads up to {FORMAT_VERSION}. "
                "Install a newer one."
            )
        return Manifest.model_validate_json(text)
    except ValidationError as error:
        raise InputError(
            f"{folder.location}/{FILE} is damaged, or is not ordersweep's ({error.errors()[0]['msg']}). "
            "Choose another --out, or move it away and run the sweep again: stored trials are kept."
        ) from None


def write_manifest(folder: Folder, manifest: Manifest) -> None:
    content = manifest.model_dump_json(indent=2).encode()
    if not folder.has(FILE) or folder.read(FILE) != content:
        folder.write(FILE, content)
