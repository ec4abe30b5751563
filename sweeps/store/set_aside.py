"""The folder `set-aside`, read as a sweep of its own."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace

import pyarrow as pa

from sweeps.common.identity import digest
from sweeps.store import manifest as manifests
from sweeps.store.batches import Batch, BatchStore
from sweeps.store.folder import SET_ASIDE, Folder
from sweeps.store.manifest import Manifest, read_manifest, write_manifest
from sweeps.store.split import read_split, write_split

Origin = tuple[object, ...]  # trials of one name are of one configuration if they share it


def owner_of(folder: Folder) -> Folder | None:
    """The results folder whose trials this one holds, if it is a `set-aside`."""
    path, _, name = folder.path.rpartition("/")
    owner = replace(folder, path=path, location=folder.location.rpartition("/")[0])
    return owner if name == SET_ASIDE and owner.has(manifests.FILE) else None


def times_set_aside(folder: Folder, tables: Sequence[str]) -> set[str]:
    return {batch.set_aside_at for batch in BatchStore(folder / SET_ASIDE, tables).survey().batches}


def describe_set_aside(folder: Folder, earlier: Manifest) -> None:
    """Keep the spec and the split that the trials ran with. Call it before the folder's own split is replaced."""
    write_manifest(folder / SET_ASIDE, _with_own_id(earlier))
    write_split(folder / SET_ASIDE, read_split(folder))


def manifest_of(folder: Folder, owner: Folder) -> Manifest:
    """The manifest of the trials that were set aside last, or else the owner's."""
    present = read_manifest(owner)
    if folder.has(manifests.FILE):
        return read_manifest(folder).model_copy(update={"tables": present.tables})
    return _with_own_id(present)


def told_apart(
    manifest: Manifest, batches: Sequence[Batch], trial_rows: Mapping[str, pa.Table]
) -> tuple[Manifest, dict[str, pa.Table]]:
    """The manifest and each batch's trials, with a number after any name that several configurations have had."""
    origins: dict[str, list[Origin]] = {}  # by batch, for each of its trials
    numbers: dict[str, dict[Origin, int]] = {}  # by name
    n_met: Counter[Origin] = Counter()
    for batch in sorted(batches, key=lambda batch: batch.set_aside_at):
        origins[batch.name] = []
        for trial in trial_rows[batch.name].select(["config", "params", "features", "order_id", "repeat"]).to_pylist():
            place = batch.set_aside_at, *trial.values()
            n_met[place] += 1
            origin = batch.set_aside_at, trial["params"], trial["features"], n_met[place]
            known = numbers.setdefault(trial["config"], {})
            known.setdefault(origin, len(known) + 1)
            origins[batch.name].append(origin)

    def name(config: str, origin: Origin) -> str:
        return config if len(numbers[config]) == 1 else f"{config} ({numbers[config][origin]})"

    def names(configs: Sequence[str]) -> list[str]:
        return [name(config, origin) for config in dict.fromkeys(configs) for origin in numbers.get(config, ())]

    renamed = {}
    for batch_name, rows in trial_rows.items():
        column = pa.array(map(name, rows["config"].to_pylist(), origins[batch_name]), pa.string())
        renamed[batch_name] = rows.set_column(rows.schema.get_field_index("config"), "config", column)
    changes: dict[str, object] = {
        "configs": names([*manifest.configs, *numbers]),
        "refitted": names(manifest.refitted),
        "own_training": names(manifest.own_training),
        "seedless": names(manifest.seedless),
        "n_planned": sum(rows.num_rows for rows in renamed.values()),
        "n_planned_by_config": {},
    }
    return manifest.model_copy(update=changes), renamed


def _with_own_id(manifest: Manifest) -> Manifest:
    return manifest.model_copy(update={"sweep_id": digest(manifest.sweep_id, SET_ASIDE)})
