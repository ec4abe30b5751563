"""Takes a folder for a sweep: a new one, or one that holds the same kind of sweep on the same data."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq
from numpy.typing import NDArray

from sweeps.errors import InputError
from sweeps.store import manifest as manifests
from sweeps.store.batches import BatchStore
from sweeps.store.folder import CHOICES, RERUNS, SET_ASIDE, Folder
from sweeps.store.lock import refuse_foreign_lock
from sweeps.store.manifest import Manifest
from sweeps.store.reader import CLASS_IMAGES, read_class_images

_FILES = ("report.html", "summary.json", CLASS_IMAGES)


def refuse_foreign_files(folder: Folder, tables: Sequence[str]) -> None:
    """Refuse a folder that holds other people's files under the names of a sweep's own. Changes nothing."""
    refuse_foreign_lock(folder)
    entries = folder.entries()
    folders = {*tables, SET_ASIDE, "figures", "tables"}
    if files := {entry.base_name for entry in entries if entry.is_file} & {*folders, "logs", CHOICES, RERUNS}:
        folder.refuse(min(files))
    holds_sweep = folder.has(manifests.FILE)
    for place, held in ((folder, tables), (folder / SET_ASIDE, tables), (folder / RERUNS, ())):
        survey = BatchStore(place, held).survey()
        holds_sweep |= bool(survey.batches)
        if survey.foreign:
            place.refuse(survey.foreign[0])
    if not holds_sweep and (taken := {entry.base_name for entry in entries} & {*folders, *_FILES}):
        folder.refuse(min(taken))
    if folder.has(CLASS_IMAGES):
        with folder.open(CLASS_IMAGES) as source, suppress(pa.ArrowInvalid):
            if pq.read_schema(source).names != ["label", "pixels"]:
                folder.refuse(CLASS_IMAGES)


def claim(folder: Folder, manifest: Manifest) -> Manifest:
    """The manifest to write here, with the folder's id and versions. Changes nothing; refuses another's folder."""
    if not folder.has(manifests.FILE):
        return manifest
    old = manifests.read_manifest(folder)
    if difference := _difference(old, manifest):
        raise InputError(f"{folder.location} holds {difference}. Choose another --out, or move that folder away.")
    kept = {"sweep_id": old.sweep_id, "versions": old.versions, "mixed_versions": old.mixed_versions}
    return manifest.model_copy(update=kept)


def write_class_images(folder: Folder, classes: Sequence[str], images: NDArray[Any] | None) -> None:
    if images is not None:
        if folder.has(CLASS_IMAGES) and read_class_images(folder) is None:
            folder.quarantine(CLASS_IMAGES)
        with folder.writing(CLASS_IMAGES) as sink:
            pq.write_table(pa.table({"label": classes, "pixels": images.tolist()}), sink, compression="zstd")


def _difference(old: Manifest, new: Manifest) -> str | None:
    if old.kind != new.kind:
        return f"a sweep of the kind {old.kind}, and this one is of the kind {new.kind}"
    if old.fingerprint == new.fingerprint:
        return None
    for what, before, now in (
        ("classes", old.classes, new.classes),
        ("rows", old.data.n_rows, new.data.n_rows),
        ("features", old.data.n_features, new.data.n_features),
        ("rows by class", old.data.class_counts, new.data.class_counts),
    ):
        if before != now:
            return f"a sweep on other data ({what}: {before!s:.200} there, {now!s:.200} now)"
    return (
        "a sweep on other data (the shape is the same, but values, labels, groups, domains or the rows' order differ)"
    )
