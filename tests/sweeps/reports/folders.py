"""Results folders made from rows that a test writes out, so that every expected figure can be worked by hand."""

import pyarrow as pa

from sweeps.experiment.bounds.plan import BoundsPlan
from sweeps.experiment.kinds import SCENARIOS
from sweeps.store.batches import BatchStore
from sweeps.store.folder import Folder
from sweeps.store.manifest import DataFacts, Manifest, write_manifest
from sweeps.store.reader import Stored
from sweeps.store.schemas import SCHEMAS

AWKWARD = ["<b>", "$x_1$", "a/b", "=1+1", "[red]", "50%", "_x", "$\\oops{$", "Ελλάς", "猫"]


def store(path, rows, *, kind="stages", classes=("a", "b"), spec=None, n_planned=None, name="test", warnings=()):
    """`rows` maps a table to its rows as dicts. Columns that a row lacks are null."""
    folder = Folder.at(path)
    trials = rows.get("trials", [])
    manifest = Manifest(
        sweep_id="0",
        name=name,
        kind=kind,
        spec={"kind": kind, **(spec or {})},
        classes=list(classes),
        fingerprint="f00d",
        data=DataFacts(
            name="data.csv",
            n_rows=10 * len(classes),
            n_features=4,
            class_counts=[10] * len(classes),
            notes=["The label is the last column."],
            warnings=list(warnings),
        ),
        configs=list(dict.fromkeys(row["config"] for row in trials)),
        tables=["trials", *SCENARIOS.get(kind, BoundsPlan).tables],
        n_planned=len(trials) if n_planned is None else n_planned,
        versions={"ordersweep": "0.1.0"},
    )
    write_manifest(folder, manifest)
    tables = {table: [pa.Table.from_pylist(content, SCHEMAS[table])] for table, content in rows.items()}
    BatchStore(folder, manifest.tables).commit(tables)
    return Stored(folder)


def trial(config, order_id, **columns):
    row = {"trial_id": f"{config}/{order_id}", "config": config, "order_id": order_id, "repeat": 0, "status": "ok"}
    return {"learner": config, "params": "{}", "features": "{}", **row, **columns}


def table_named(analysis, name):
    """A table of an analysis, as one dict for each row."""
    (table,) = [table for table in analysis.tables if table.name == name]
    return [dict(zip([column.title for column in table.columns], row, strict=True)) for row in table.rows]
