"""Batches of trials in Parquet, written so that no crash loses or doubles a committed trial.

A batch is one file of the same name in each table's folder. Its `trials` file is written last and commits it; that
file's metadata counts the rows of the others, and names the batches that this one replaces. Every change (compacting,
dropping, renaming) writes a new batch first and deletes the old ones after, so any moment is a valid state.
Each row group holds whole trials, which lets readers stream.

A file is deleted only if both its name and its footer show that it is ours. A damaged batch is moved, never deleted.
"""

import json
import re
import uuid
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from sweeps.store.folder import Folder
from sweeps.store.schemas import SCHEMAS

_METADATA_KEY = b"ordersweep"
_BATCH_NAME = re.compile(r"part-[0-9a-f]{16}\.parquet")
_ROW_GROUP_BYTES = 16 * 2**20


Versions = Mapping[str, str]


@dataclass(frozen=True)
class Batch:
    """Trials that were committed together."""

    name: str
    rows: Mapping[str, int]  # by table
    replaces: Sequence[str]
    n_bytes: int
    lacks_columns: bool  # that a later release has added
    versions: Versions | None = None  # under which its trials ran; the first release kept them in sweep.json only
    superseded: bool = False  # by --rerun, so that it never comes back
    set_aside_at: str = ""  # the time. Trials that were set aside at different times may be of different settings


@dataclass(frozen=True)
class Survey:
    """The state of a folder's Parquet files."""

    batches: list[Batch]
    leftovers: list[str]  # our files that no live batch accounts for
    damaged: list[str]  # files that are missing or unreadable; their batches are not live
    foreign: list[str]  # other people's files, named much as ours


class BatchStore:
    """The tables of one folder, which are written and read by whole batches."""

    def __init__(self, folder: Folder, tables: Iterable[str]) -> None:
        self.folder = folder
        self.tables = [*(table for table in tables if table != "trials"), "trials"]

    def survey(self) -> Survey:
        """Sort the files into live, left over, damaged and foreign, changing nothing."""
        sizes = {
            f"{table}/{entry.base_name}": entry.size
            for table in self.tables
            for entry in (self.folder / table).entries()
            if entry.base_name.startswith("part-") and entry.base_name.endswith(".parquet")
        }
        footers = {file: self._footer(file) for file in sorted(sizes) if _BATCH_NAME.fullmatch(_batch_of(file))}
        ours = {file: footer for file, footer in footers.items() if footer and _is_our_footer(file, footer)}
        batches, damaged = [], {file for file, footer in footers.items() if footer is None}
        foreign = sorted(sizes.keys() - ours.keys() - damaged)
        for name in [_batch_of(file) for file in ours if file.startswith("trials/")]:
            facts = json.loads(ours[f"trials/{name}"].metadata[_METADATA_KEY])
            rows = {f"{table}/{name}": n_rows for table, n_rows in facts["rows"].items()}
            if broken := {file for file in rows if file not in ours or ours[file].num_rows != rows[file]}:
                damaged |= broken.difference(foreign)
            else:
                lacks = any(ours[f"{table}/{name}"].num_columns < len(SCHEMAS[table]) for table in facts["rows"])
                origin = facts.get("versions"), facts.get("superseded", False), facts.get("set_aside_at", "")
                batches.append(
                    Batch(name, facts["rows"], facts["replaces"], sum(map(sizes.__getitem__, rows)), lacks, *origin)
                )
        replaced = {name for batch in batches for name in batch.replaces}
        live = [batch for batch in batches if batch.name not in replaced]
        needed = {f"{table}/{batch.name}" for batch in live for table in batch.rows}
        missed = sorted(file for file in damaged if file in sizes or _batch_of(file) not in replaced)
        return Survey(live, [file for file in ours if file not in needed], missed, foreign)

    def recover(self) -> Survey:
        """Move damaged batches away, and delete whatever else of ours no live batch accounts for."""
        survey = self.survey()
        broken = set(map(_batch_of, survey.damaged))
        for file in sorted({*survey.leftovers, *survey.damaged}, key=lambda file: not file.startswith("trials/")):
            (self.folder.quarantine if _batch_of(file) in broken else self.folder.delete)(file)
        for table in self.tables:
            (self.folder / table).delete_drafts()
        return survey

    def read(self, batches: Iterable[Batch], table: str, columns: Sequence[str] | None = None) -> Iterator[pa.Table]:
        """One row group at a time. A column that a file lacks is null. Outside `trials`, ids are dictionary-encoded."""
        schema = SCHEMAS[table]
        columns = columns or schema.names
        for batch in batches:
            if table in batch.rows:
                with self.folder.open(f"{table}/{batch.name}") as source:
                    file = pq.ParquetFile(source, read_dictionary=None if table == "trials" else ["trial_id"])
                    for group in range(file.num_row_groups):
                        rows = file.read_row_group(group, columns=columns, use_threads=False)
                        for name in set(columns) - set(rows.column_names):
                            rows = rows.append_column(name, pa.nulls(rows.num_rows, schema.field(name).type))
                        yield rows.select(columns)

    def commit(
        self,
        chunks: Mapping[str, Iterable[pa.Table]],
        versions: Versions | None = None,
        *,
        replaces: Sequence[Batch] = (),
        superseded: bool = False,
        set_aside_at: str = "",
    ) -> None:
        """Store a batch, of chunks that each hold whole trials, and then delete the batches that it replaces."""
        name = f"part-{uuid.uuid4().hex[:16]}.parquet"
        rows: dict[str, int] = {}
        for table in self.tables:
            groups = _row_groups(chunks.get(table, ()))
            if (first := next(groups, None)) is None:
                continue
            with self.folder.writing(f"{table}/{name}") as sink, _writer(sink, first.schema) as writer:
                rows[table] = 0
                group: pa.Table | None = first
                while group is not None:
                    writer.write_table(group, row_group_size=group.num_rows)
                    rows[table] += group.num_rows
                    group = next(groups, None)
                if table == "trials":
                    replaced = [batch.name for batch in replaces]
                    facts = {
                        "rows": rows,
                        "replaces": replaced,
                        "versions": versions,
                        "superseded": superseded,
                        "set_aside_at": set_aside_at,
                    }
                    writer.add_key_value_metadata({_METADATA_KEY: json.dumps(facts)})
        self.delete(replaces)

    def delete(self, batches: Iterable[Batch]) -> None:
        for batch in batches:
            for table in reversed(self.tables):
                if table in batch.rows:
                    self.folder.delete(f"{table}/{batch.name}")

    def chunks(
        self,
        batches: Sequence[Batch],
        only: Iterable[str] | None = None,
        edit_trials: Callable[[pa.Table], pa.Table] | None = None,
    ) -> dict[str, Iterable[pa.Table]]:
        """The rows of some batches, or of `only` these trials in them, ready for `commit`."""
        wanted = None if only is None else pa.array(list(only), pa.string())

        def stream(table: str) -> Iterator[pa.Table]:
            for chunk in self.read(batches, table):
                kept = chunk if wanted is None else chunk.filter(pc.is_in(chunk["trial_id"], value_set=wanted))
                yield edit_trials(kept) if edit_trials and table == "trials" else kept

        return {table: stream(table) for table in self.tables}

    def _footer(self, file: str) -> pq.FileMetaData | None:
        # Other OSErrors pass: a store that is out of reach for a moment must not look damaged.
        try:
            with self.folder.open(file) as source:
                return pq.read_metadata(source)
        except (pa.ArrowInvalid, FileNotFoundError):
            return None


def _batch_of(file: str) -> str:
    return file.partition("/")[2]


def _is_our_footer(file: str, footer: pq.FileMetaData) -> bool:
    table = file.partition("/")[0]
    if table == "trials":
        return _METADATA_KEY in (footer.metadata or {})
    return footer.schema.to_arrow_schema().names[:2] == SCHEMAS[table].names[:2]


def _writer(sink: pa.NativeFile, schema: pa.Schema) -> pq.ParquetWriter:
    # Without Arrow's own schema in the file, dictionary-encoded ids read back as plain text.
    return pq.ParquetWriter(sink, schema, compression="zstd", store_schema=False)


def _row_groups(chunks: Iterable[pa.Table]) -> Iterator[pa.Table]:
    waiting: list[pa.Table] = []
    n_bytes = 0
    for chunk in chunks:
        if chunk.num_rows:
            waiting.append(chunk)
            n_bytes += chunk.nbytes
        if n_bytes >= _ROW_GROUP_BYTES:
            yield pa.concat_tables(waiting).unify_dictionaries()
            waiting, n_bytes = [], 0
    if waiting:
        yield pa.concat_tables(waiting).unify_dictionaries()
