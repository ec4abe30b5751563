"""The states of unfinished runs, kept in the results folder until their trials are stored.

A state is a pickle, and folders get passed around. So each file is signed with a key that stays in its user's home
folder, and a state is handed out only if its signature holds.
"""

import hashlib
import hmac
import json
import logging
import re
import secrets
import tempfile
import threading
from collections.abc import Iterable
from contextlib import suppress
from functools import cached_property
from pathlib import Path

from sweeps.common.identity import digest
from sweeps.common.packages import source_digest
from sweeps.store.folder import Folder
from sweeps.store.trial import Ids, SavedState

log = logging.getLogger(__name__)
CHECKPOINTS = ".ordersweep-checkpoints"
_NAME = re.compile(r"[0-9a-f]{20}\.checkpoint")
_MOST_HEADER_BYTES = 2**16
_KEY_BYTES = 32


class CheckpointStore:
    """Each file has a line with its signature, a line of JSON with the ids and the seconds, and then the state.

    The signature also covers `versions` and our own source, so a state serves only the code that wrote it.
    """

    def __init__(self, results: Folder, versions: object) -> None:
        self._folder = results / CHECKPOINTS
        self._versions = versions
        self._lock = threading.Lock()  # the thread that writes the trials deletes their checkpoints
        self._warned: set[str] = set()
        self._groups = {ids for name in _stored_names(self._folder) if (ids := self._read_ids(name))}

    def groups(self) -> list[Ids]:
        """The ids of each stored checkpoint, whether it can be loaded or not."""
        with self._lock:
            return sorted(self._groups)

    def read(self, ids: Ids) -> SavedState | None:
        """The state of exactly these runs. It is None if there is none, or if it must not be loaded."""
        if ids not in self._groups:
            return None
        with suppress(OSError, ValueError):
            signature, header, content = self._folder.read(_name(ids)).split(b"\n", 2)
            if hmac.compare_digest(signature, self._signature(header, content)):
                facts = json.loads(header)
                return SavedState(tuple(facts["ids"]), facts["seconds"], content)
        self.warn("A checkpoint is damaged, or comes from another user or version: its run starts anew.")
        self.delete(ids)
        return None

    def write(self, state: SavedState) -> None:
        """It replaces every checkpoint that holds one of its runs. A failure costs nothing but the checkpoint."""
        header = json.dumps({"ids": state.ids, "seconds": state.seconds}).encode()
        try:
            with self._folder.writing(_name(state.ids)) as file:
                for part in (self._signature(header, state.content), b"\n", header, b"\n", state.content):
                    file.write(part)
        except OSError as error:
            self.warn(f"A checkpoint could not be written: {error}")
            return
        self.delete(state.ids, but_for=state.ids)
        with self._lock:
            self._groups.add(state.ids)

    def delete(self, ids: Iterable[str], but_for: Ids = ()) -> None:
        """Delete every checkpoint that holds one of these runs."""
        unwanted = set(ids)
        with self._lock:
            groups = {group for group in self._groups if group != but_for and not unwanted.isdisjoint(group)}
            self._groups -= groups
        for group in groups:
            self._folder.delete(_name(group))

    def warn(self, message: str) -> None:
        """Messages that agree up to their first colon are given once."""
        topic = message.partition(": ")[0]
        if topic not in self._warned:
            self._warned.add(topic)
            log.warning("%s", message)

    def _read_ids(self, name: str) -> Ids:
        with suppress(OSError, ValueError, LookupError, TypeError), self._folder.open(name) as file:
            header = file.read(_MOST_HEADER_BYTES).split(b"\n", 2)[1]
            return tuple(map(str, json.loads(header)["ids"]))
        return ()

    def _signature(self, header: bytes, content: bytes) -> bytes:
        signature = hmac.new(self._key, digest(self._versions, source_digest()).encode(), hashlib.sha256)
        signature.update(header)
        signature.update(content)
        return signature.hexdigest().encode()

    @cached_property
    def _key(self) -> bytes:
        path = Path.home() / ".ordersweep" / "checkpoint.key"
        with suppress(OSError):
            if len(key := path.read_bytes()) == _KEY_BYTES:
                return key
        key = secrets.token_bytes(_KEY_BYTES)
        try:
            path.parent.mkdir(exist_ok=True)
            with tempfile.NamedTemporaryFile(dir=path.parent, delete=False) as draft:  # only its owner can read it
                draft.write(key)
            Path(draft.name).replace(path)
        except OSError as error:
            self.warn(f"Checkpoints will not outlast this process, since their key cannot be stored: {error}")
        return key


def clear_checkpoints(results: Folder) -> None:
    folder = results / CHECKPOINTS
    folder.delete_drafts()
    for name in _stored_names(folder):
        folder.delete(name)


def _stored_names(folder: Folder) -> list[str]:
    return list(filter(_NAME.fullmatch, folder.names()))


def _name(ids: Ids) -> str:
    return f"{digest(ids)}.checkpoint"
