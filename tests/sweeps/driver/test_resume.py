"""What a results folder promises to a second run."""

import errno
import itertools
import json
import shutil

import duckdb
import pandas as pd
import pytest

import sweeps
from sweeps.execution.serial import SerialBackend
from sweeps.store import writer
from sweeps.store.folder import Folder
from sweeps.store.lock import locked
from tests.sweeps.running import assert_plain_reads_are_exact, assert_same_rows, blobs, rows_of, spec_of, store


class Killed(BaseException):
    pass


def spec(count=5, learners=("nearest-mean", "online-logistic"), **more):
    return spec_of("class-order", learners, orders={"count": count}, scoring={"every": 10}, **more)


def files_of(folder):
    return {path: path.stat().st_mtime_ns for path in folder.rglob("*") if path.is_file() and path.name != ".lock"}


def test_a_higher_count_runs_only_the_new_trials(tmp_path, caplog):
    five = store(spec(5), tmp_path / "out").trials
    with caplog.at_level("INFO", "sweeps"):
        eight = store(spec(8), tmp_path / "out")
    assert "16 trials planned, 10 stored, 6 to run" in caplog.text
    kept = eight.trials[eight.trials["trial_id"].isin(five["trial_id"])].reset_index(drop=True)
    pd.testing.assert_frame_equal(kept, five)  # their seconds too
    assert_same_rows(eight, store(spec(8), tmp_path / "fresh"))
    assert_plain_reads_are_exact(eight)
    assert len(list((tmp_path / "out" / "curves").iterdir())) == 1


def test_a_finished_sweep_is_left_as_it_is(tmp_path):
    sweeps.run(spec(2), tmp_path, executor="serial", tracking=False)
    before = files_of(tmp_path)
    results = sweeps.run(spec(2), tmp_path, address="127.0.0.1:1", tracking=False)  # Ray is not even looked for
    assert files_of(tmp_path) == before
    assert results.findings == sweeps.load(tmp_path).findings != []


def test_unplanned_trials_are_set_aside_and_come_back(tmp_path):
    wide = store(spec(5), tmp_path)
    trials, rows = wide.trials, rows_of(wide)
    narrow = store(spec(2, ["nearest-mean"]), tmp_path)
    assert len(narrow.trials) == 2
    assert_plain_reads_are_exact(narrow)
    assert len(pd.read_parquet(tmp_path / "set-aside" / "trials")) == 8
    again = store(spec(5), tmp_path)
    pd.testing.assert_frame_equal(again.trials, trials)
    pd.testing.assert_frame_equal(rows_of(again)["curves"], rows["curves"])


def test_a_renamed_learner_keeps_its_trials(tmp_path):
    before = store(spec(2, ["nearest-mean"]), tmp_path).trials
    after = store(spec(2, [{"type": "nearest-mean", "name": "centroids"}]), tmp_path).trials
    assert after["config"].tolist() == ["centroids"] * 2
    assert after["seconds"].equals(before["seconds"])


@pytest.mark.parametrize(
    ("other", "cause"),
    [
        (spec_of("bounds"), "the kind class-order, and this one is of the kind bounds"),
        (spec(data={"source": blobs(seed=1)}), "other data"),
        (spec(data={"classes": ["ant", "bee"]}), r"other data \(classes:"),
    ],
)
def test_another_sweep_is_refused_and_changes_nothing(tmp_path, other, cause):
    store(spec(1), tmp_path)
    before = files_of(tmp_path)
    with pytest.raises(sweeps.InputError, match=f"{cause}.*another --out"):
        store(other, tmp_path)
    assert files_of(tmp_path) == before


def test_a_later_format_is_refused(tmp_path):
    store(spec(1), tmp_path)
    manifest = json.loads((tmp_path / "sweep.json").read_text())
    (tmp_path / "sweep.json").write_text(json.dumps(manifest | {"format_version": 99}))
    with pytest.raises(sweeps.InputError, match="format version 99"):
        sweeps.load(tmp_path)


def test_duckdb_reads_the_tables_without_help(tmp_path):
    results = store(spec(2), tmp_path)
    query = f"FROM '{tmp_path}/curves/*.parquet' JOIN '{tmp_path}/trials/*.parquet' USING (trial_id) SELECT count(*)"
    assert duckdb.sql(query).fetchall() == [(len(results.curves),)]


def test_a_second_driver_is_refused(tmp_path):
    with locked(Folder.at(tmp_path)), pytest.raises(sweeps.InputError, match="Another sweep is running"):
        store(spec(1), tmp_path)
    assert len(store(spec(1), tmp_path).trials) == 2


@pytest.mark.parametrize("table", ["trials", "curves"])
@pytest.mark.parametrize("kept_share", [0, 0.5])
def test_a_truncated_file_is_named_and_its_trials_are_redone(tmp_path, caplog, table, kept_share):
    store(spec(), tmp_path / "out")
    [file] = (tmp_path / "out" / table).iterdir()
    file.write_bytes(file.read_bytes()[: int(file.stat().st_size * kept_share)])
    assert sweeps.load(tmp_path / "out").curves.empty
    results = store(spec(), tmp_path / "out")
    assert f"{file} is damaged or missing" in caplog.text
    assert_same_rows(results, store(spec(), tmp_path / "fresh"))
    assert_plain_reads_are_exact(results)


def test_ctrl_c_keeps_what_is_finished(tmp_path, monkeypatch):
    submit, calls = SerialBackend.submit, itertools.count()

    def interrupted(*arguments):
        if next(calls) == 6:
            raise KeyboardInterrupt
        return submit(*arguments)

    with monkeypatch.context() as patch:
        patch.setattr(SerialBackend, "submit", interrupted)
        patch.setattr(SerialBackend, "max_batch", 1)
        with pytest.raises(KeyboardInterrupt):
            store(spec(), tmp_path / "out")
    assert sweeps.load(tmp_path / "out").trials.groupby("config").size().tolist() == [3, 3]
    assert_same_rows(store(spec(), tmp_path / "out"), store(spec(), tmp_path / "fresh"))


@pytest.mark.parametrize("fault", [Killed, OSError(errno.ENOSPC, "No space left on device")], ids=["kill", "full"])
def test_a_stop_at_any_change_to_the_folder_costs_no_committed_trial(tmp_path, monkeypatch, fault):
    """The second sweep sets trials aside, renames others, runs new ones in several batches and compacts."""
    second = spec(3, [{"type": "nearest-mean", "name": "centroids"}])
    old = store(spec(1), tmp_path / "start").trials
    expected = store(second, tmp_path / "fresh")
    monkeypatch.setattr(writer, "_BYTES_UNWRITTEN", 1)

    def stopping(method, changes, allowed):
        def change(*arguments):
            if next(changes) >= allowed:
                raise fault
            return method(*arguments)

        return change

    for allowed in itertools.count():
        out, changes = shutil.copytree(tmp_path / "start", tmp_path / str(allowed)), itertools.count()
        with monkeypatch.context() as patch:
            for name in ("writing", "delete", "quarantine"):
                patch.setattr(Folder, name, stopping(getattr(Folder, name), changes, allowed))
            try:
                store(second, out)
                break
            except (Killed, sweeps.RunError) as error:
                assert fault is Killed or "No space left on device. Stored trials are safe" in str(error)  # noqa: PT017
        partial = sweeps.load(out)
        assert partial.trials["trial_id"].is_unique
        assert set(partial.curves["trial_id"]) == set(partial.trials["trial_id"])
        results = store(second, out)
        assert_same_rows(results, expected)
        assert_plain_reads_are_exact(results)
        kept = pd.concat([results.trials, pd.read_parquet(out / "set-aside" / "trials")])
        assert set(kept["seconds"]) >= {*old["seconds"], *partial.trials["seconds"]}
    assert allowed > 25
