"""Results folders as release 0.1 wrote them, which every later release must read whole. Never regenerate them."""

import json
import shutil
from pathlib import Path

import pandas as pd
import pytest

import sweeps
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


@pytest.mark.parametrize("kind", KINDS)
def test_it_is_reported_and_resumed_without_running_a_trial(kind, tmp_path):
    folder = shutil.copytree(FIXTURES / kind, tmp_path / kind)
    assert command("report", folder).exit_code == 0
    assert sweeps.load(folder).findings
    seconds = sweeps.load(folder).trials["seconds"]
    assert store(FIXTURES / f"{kind}.toml", folder).trials["seconds"].equals(seconds)
