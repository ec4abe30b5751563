"""Results folders as release 0.1 wrote them, which every later release must read whole. Never regenerate them."""

import json
import shutil
import tomllib
from pathlib import Path

import duckdb
import pandas as pd
import pyarrow as pa
import pytest

import sweeps
from sweeps.store import upkeep
from sweeps.store.batches import BatchStore
from sweeps.store.folder import Folder
from sweeps.store.reader import Stored
from sweeps.store.schemas import SCHEMAS
from tests.sweeps.running import command, store

FIXTURES = Path(__file__).with_name("format_1")
KINDS = ["sample-order", "class-order", "bounds", "stages"]


@pytest.mark.parametrize("kind", KINDS)
def test_every_row_and_column_is_read(kind):
    folder = FIXTURES / kind
    results, manifest = sweeps.load(folder), json.loads((folder / "sweep.json").read_text())
    assert (manifest["format_version"], results.classes) == (1, ["ant", "bee", "cat"])
    assert len(results.trials) == manifest["n_planned"]
    for table in manifest["tables"]:
        plain = pd.read_parquet(folder / table).sort_values("trial_id", kind="stable", ignore_index=True)
        loaded = results[table].sort_values("trial_id", kind="stable", ignore_index=True)
        pd.testing.assert_frame_equal(loaded[plain.columns], plain)


@pytest.fixture(params=KINDS)
def folder(request, tmp_path):
    return shutil.copytree(FIXTURES / request.param, tmp_path / request.param)


def test_it_is_reported(folder):
    assert command("report", folder).exit_code == 0
    assert sweeps.load(folder).findings


def by_trial(results, table):
    """A table's rows under their trials' names, since ids differ between releases."""
    names = results.trials[["trial_id", "config", "order_id", "repeat"]]
    rows = results.trials if table == "trials" else names.merge(results[table])
    return rows.sort_values(["config", "order_id", "repeat"], kind="stable", ignore_index=True)


@pytest.mark.parametrize("kind", ["sample-order", "class-order", "bounds"])  # the spec of stages tunes, which changed
def test_its_spec_gives_the_same_rows_with_features_fitted_on_all(kind, tmp_path):
    spec = tomllib.loads((FIXTURES / f"{kind}.toml").read_text())
    spec["data"]["source"] = str(FIXTURES / spec["data"]["source"])
    fresh = store(spec | {"features": spec.get("features", {}) | {"fit": "all"}}, tmp_path)
    released = sweeps.load(FIXTURES / kind)
    for table in set(released.tables) - {"timings"}:
        columns = pd.read_parquet(FIXTURES / kind / table).columns.drop(["trial_id", "seconds"], errors="ignore")
        pd.testing.assert_frame_equal(by_trial(fresh, table)[columns], by_trial(released, table)[columns], rtol=1e-12)


def test_running_its_spec_again_sets_the_old_trials_aside(folder):
    old = set(sweeps.load(folder).trials["trial_id"])
    new = set(store(FIXTURES / f"{folder.name}.toml", folder).trials["trial_id"])
    aside = set(pd.read_parquet(folder / "set-aside/trials")["trial_id"]) if old - new else set()
    assert (len(new), aside) == (len(old), old - new)


@pytest.mark.parametrize("full_batch", [1, 2**20], ids=["large batches", "small batches"])
def test_a_new_column_is_null_in_old_rows_also_beside_new_ones(tmp_path, monkeypatch, full_batch):
    folder = shutil.copytree(FIXTURES / "sample-order", tmp_path / "out")
    monkeypatch.setitem(SCHEMAS, "trials", SCHEMAS["trials"].append(pa.field("later", pa.float64())))
    monkeypatch.setattr(upkeep, "_FULL_BATCH_BYTES", full_batch)
    assert sweeps.load(folder).trials["later"].isna().tolist() == [True, True]

    stored = Stored(Folder.at(folder))
    new = {"trial_id": "new", "config": "online-logistic", "order_id": "random-2", "order_source": "random", "later": 1}
    BatchStore(stored.folder, stored.manifest.tables).commit(
        {"trials": [pa.Table.from_pylist([new], SCHEMAS["trials"])]}
    )
    assert sweeps.load(folder).trials["later"].isna().tolist() == [True, True, False]
    upkeep.compact(stored.folder, stored.manifest.tables)
    assert sweeps.load(folder).trials["later"].isna().tolist() == [True, True, False]
    assert duckdb.sql(f"FROM '{folder}/trials/*.parquet' SELECT count(*), count(later)").fetchall() == [(3, 1)]


def test_a_released_report_still_counts_as_current():
    assert Stored(Folder.at(FIXTURES / "class-order")).state == "3be86251994de2af4231"


@pytest.mark.parametrize("kind", ["sample-order", "class-order", "stages"])
def test_the_cause_is_named_and_what_is_set_aside_opens_whole(kind, tmp_path):
    folder = shutil.copytree(FIXTURES / kind, tmp_path / kind)
    old = sweeps.load(FIXTURES / kind)
    arguments = "run", FIXTURES / f"{kind}.toml", "--out", folder, "--no-tracking", "--no-report", "--executor=serial"
    cause = "must run again, since this version of ordersweep computes them differently"
    assert cause in command(*arguments, "--dry-run").stdout
    assert cause in command(*arguments).stderr
    aside = sweeps.load(folder / "set-aside")
    for table in old.tables:
        pd.testing.assert_frame_equal(by_trial(aside, table), by_trial(old, table))
    assert aside.findings == old.findings
    assert command("report", folder / "set-aside").exit_code == 0
    assert len(sweeps.compare([folder, folder / "set-aside"]))
    assert cause not in command(*arguments).stderr


def test_one_specs_folders_from_two_releases_give_each_method_one_row(tmp_path):
    spec = tomllib.loads((FIXTURES / "class-order.toml").read_text())
    spec["data"]["source"] = str(FIXTURES / spec["data"]["source"])
    fresh = store(spec | {"features": {"fit": "all"}}, tmp_path)
    table = sweeps.compare([FIXTURES / "class-order", fresh])
    assert table.index.get_level_values("method").tolist() == fresh.trials["learner"].unique().tolist()
    assert [note for note in table.attrs["notes"] if "other versions of the code" in note and str(tmp_path) in note]
