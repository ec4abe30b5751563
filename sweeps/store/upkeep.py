"""Brings the stored trials in line with a plan, and keeps the files few."""

import itertools
import logging
from collections.abc import Iterator, Mapping, Sequence
from datetime import UTC, datetime

import pyarrow as pa

from sweeps.common.identity import digest
from sweeps.common.wording import counted
from sweeps.store.batches import Batch, BatchStore
from sweeps.store.folder import SET_ASIDE, Folder
from sweeps.store.trial import NAME_COLUMNS, Trial

_FULL_BATCH_BYTES = 128 * 2**20
log = logging.getLogger(__name__)


def reconcile(folder: Folder, tables: Sequence[str], plan: Sequence[Trial]) -> list[Trial]:
    """Leave in the tables exactly the plan's finished trials, under their present names; return the others."""
    planned = {trial.id: trial for trial in plan}
    live, aside = BatchStore(folder, tables), BatchStore(folder / SET_ASIDE, tables)
    live_batches, aside_batches = _recover(live), [batch for batch in _recover(aside) if not batch.superseded]
    already_aside = {row[0] for batch in aside_batches for row in _index(aside, batch)}
    finished: set[str] = set()
    n_set_aside = 0
    now = _now()

    def rename(trials: pa.Table) -> pa.Table:
        names = [planned[trial_id].names() for trial_id in trials["trial_id"].to_pylist()]
        for position, column in enumerate(NAME_COLUMNS):
            values = pa.array([each[position] for each in names], trials.schema.field(column).type)
            trials = trials.set_column(trials.schema.get_field_index(column), column, values)
        return trials

    for batch in live_batches:
        rows = [row for row in _index(live, batch) if row[0] not in finished]
        kept = {trial_id for trial_id, *_ in rows if trial_id in planned}
        if unplanned := {trial_id for trial_id, *_ in rows} - kept - already_aside:
            aside.commit(live.chunks([batch], only=unplanned), batch.versions, set_aside_at=now)
            already_aside |= unplanned
            n_set_aside += len(unplanned)
        if len(kept) < batch.rows["trials"] or any(planned[row[0]].names() != row[1:] for row in rows):
            chunks = live.chunks([batch], only=kept, edit_trials=rename) if kept else {}
            live.commit(chunks, batch.versions, replaces=[batch])
        finished |= kept

    for batch in aside_batches:
        held = {trial_id for trial_id, *_ in _index(aside, batch)}
        if wanted := {trial_id for trial_id in held if trial_id in planned}:
            live.commit(aside.chunks([batch], only=wanted - finished, edit_trials=rename), batch.versions)
            left = aside.chunks([batch], only=held - wanted)
            aside.commit(left, batch.versions, replaces=[batch], set_aside_at=batch.set_aside_at)
            finished |= wanted

    if n_set_aside:
        log.info("Moved %s to %s.", counted(n_set_aside, "trial"), aside.folder.location)
    return [trial for trial in plan if trial.id not in finished]


def supersede(folder: Folder, tables: Sequence[str]) -> None:
    """Set every stored trial aside for good, those that are already there too."""
    live, aside = BatchStore(folder, tables), BatchStore(folder / SET_ASIDE, tables)
    for batch in _recover(aside):
        if not batch.superseded:
            chunks = aside.chunks([batch])
            aside.commit(chunks, batch.versions, replaces=[batch], superseded=True, set_aside_at=batch.set_aside_at)
    batches = _recover(live)
    now = _now()
    for batch in batches:
        finished = [trial_id for trial_id, *_ in _index(live, batch)]
        aside.commit(live.chunks([batch], only=finished), batch.versions, superseded=True, set_aside_at=now)
    live.delete(batches)


def compact(folder: Folder, tables: Sequence[str]) -> None:
    """Merge small batches of the same versions. Where old and new files would mix, give the old the new columns."""
    for store in (BatchStore(folder, tables), BatchStore(folder / SET_ASIDE, tables)):
        batches = store.survey().batches
        alike: dict[object, list[list[Batch]]] = {}
        for batch in batches:
            if batch.n_bytes < _FULL_BATCH_BYTES / 2 or batch.lacks_columns:
                origin = batch.name if batch.superseded else digest(batch.versions, batch.set_aside_at)
                groups = alike.setdefault(origin, [[]])
                if sum(member.n_bytes for member in groups[-1]) >= _FULL_BATCH_BYTES:
                    groups.append([])
                groups[-1].append(batch)
        for first, *others in itertools.chain(*alike.values()):
            if others or (len(batches) > 1 and first.lacks_columns):
                group = [first, *others]
                store.commit(
                    store.chunks(group),
                    first.versions,
                    replaces=group,
                    superseded=first.superseded,
                    set_aside_at=first.set_aside_at,
                )


def _now() -> str:
    return datetime.now(UTC).isoformat()


def _recover(store: BatchStore) -> list[Batch]:
    survey = store.recover()
    for file in survey.damaged:
        log.warning(
            "%s/%s is damaged or missing. What is left of its batch moves to %s/damaged, and its trials run again.",
            *(store.folder.location, file, SET_ASIDE),
        )
    return survey.batches


def _index(store: BatchStore, batch: Batch) -> Iterator[tuple]:
    """The id and the names of each trial that did not fail."""
    for chunk in store.read([batch], "trials", ["status", "trial_id", *NAME_COLUMNS]):
        columns: Mapping[str, list] = chunk.to_pydict()
        yield from (row[1:] for row in zip(*columns.values(), strict=True) if row[0] == "ok")
