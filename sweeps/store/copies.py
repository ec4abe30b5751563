"""Tells a copy of a results folder, which is a sweep of its own, from one that has moved."""

from contextlib import suppress
from dataclasses import replace

from sweeps.common.identity import digest
from sweeps.common.uris import bare_location, is_uri
from sweeps.errors import InputError
from sweeps.store.folder import Folder
from sweeps.store.manifest import read_manifest, write_manifest
from sweeps.store.reader import Stored


def is_copy(stored: Stored, last_seen: str) -> bool:
    """Whether the place where this sweep was last seen still holds it, or cannot be looked at from here."""
    folder, (scheme, _, path) = stored.folder, bare_location(last_seen).partition("://")
    if last_seen == folder.location:
        return False
    if is_uri(last_seen) and not folder.location.startswith(f"{scheme}://"):
        return True
    original = replace(folder, path=path, location=last_seen) if is_uri(last_seen) else Folder.at(last_seen)
    try:
        return read_manifest(original).sweep_id == stored.manifest.sweep_id
    except InputError:
        return False
    except OSError:
        return True


def give_own_id(stored: Stored) -> None:
    stored.manifest.sweep_id = digest(stored.manifest.sweep_id, stored.folder.location)
    vars(stored).pop("state", None)  # which digests the id
    with suppress(OSError):  # a read-only copy comes to the same id each time
        write_manifest(
            stored.folder, read_manifest(stored.folder).model_copy(update={"sweep_id": stored.manifest.sweep_id})
        )
