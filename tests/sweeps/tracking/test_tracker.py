"""The tracker as a sweep uses it, with stores that need no server or whose server is out."""

import os
import re
import shlex
import sqlite3
import subprocess
import sys
from contextlib import closing

import psutil
import pytest

from sweeps.errors import RunError
from sweeps.tracking import Tracker, resolve_uri
from tests.servers import free_port, silent_server, wait_until
from tests.sweeps.running import command, write_blobs
from tests.sweeps.tracking.samples import assert_mirrored, client, sample

_START = """
import logging, os, sys
from sweeps.store.folder import Folder
from sweeps.store.reader import Stored
from sweeps.analysis.summary import Summary
from sweeps.tracking import Tracker

uri, stored, summary = sys.argv[1], Stored(Folder.at(sys.argv[2])), Summary.model_validate_json(sys.argv[3])
"""
_SWEEP = f"""{_START}
before = dict(os.environ)
tracker = Tracker(uri)
tracker.check()
assert tracker.log(stored, summary).n_new_runs == 3
assert "mlflow" not in sys.modules and dict(os.environ) == before and not logging.getLogger().handlers
"""
_NOTEBOOK = f"""{_START}
import mlflow

mlflow.set_tracking_uri(uri)
mlflow.set_experiment("mine")
with mlflow.start_run() as mine:
    before = mlflow.get_run(mine.info.run_id).to_dictionary()
    Tracker(uri).log(stored, summary)
    assert mlflow.active_run() is mine
    assert mlflow.get_run(mine.info.run_id).to_dictionary() == before
    assert len(mlflow.search_runs()) == 1
"""


def tracking_processes(parent):
    return [child for child in parent.children() if "LokyProcess" in " ".join(child.cmdline())]


def test_sweeps_start_together_on_a_new_store_and_leave_their_process_untouched(tmp_path):
    uri = resolve_uri(f"sqlite:///{tmp_path}/new store/mlflow.db", tmp_path)
    sweeps = [sample(tmp_path) for _ in range(3)]
    (cwd := tmp_path / "cwd").mkdir()
    processes = [
        subprocess.Popen(
            [sys.executable, "-c", _SWEEP, uri, stored.folder.location, summary.model_dump_json()],
            cwd=cwd,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
        )
        for stored, summary in sweeps
    ]
    output = b"".join(process.communicate()[0] for process in processes).decode()
    assert not output, output
    assert not any(process.returncode for process in processes)
    for results in sweeps:
        assert_mirrored(uri, *results)
    assert sorted(experiment.name for experiment in client(uri).search_experiments()) == ["Default", "ordersweep"]
    assert not list(cwd.iterdir())


def test_the_tracking_process_reports_no_usage_and_ends_with_a_killed_sweep(tmp_path, monkeypatch):
    monkeypatch.delenv("MLFLOW_DISABLE_TELEMETRY", raising=False)
    code = "import sys; from sweeps.tracking import Tracker; t = Tracker(sys.argv[1]); t.check(); print(); input()"
    command = [sys.executable, "-u", "-c", code, f"sqlite:///{tmp_path}/mlflow.db"]
    with psutil.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as sweep:
        sweep.stdout.readline()
        [process] = tracking_processes(sweep)
        assert process.environ()["MLFLOW_DISABLE_TELEMETRY"] == "true"
        sweep.kill()

    def has_ended():
        try:
            return process.status() == psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return True

    wait_until(has_ended)


def test_a_server_that_is_down_gets_one_line_without_credentials(tmp_path, capfd):
    address = f"127.0.0.1:{free_port()}"
    tracker = Tracker(f"http://ann:hunter2@{address}")
    tracker.check()
    with pytest.raises(RunError) as failure:
        tracker.log(*sample(tmp_path))
    assert str(failure.value) == f"Cannot log to MLflow at http://{address}: Connection refused."
    assert capfd.readouterr() == ("", "")
    assert not tracking_processes(psutil.Process())


def test_check_warns_of_a_silent_server_without_waiting_for_it(caplog, monkeypatch):
    monkeypatch.setenv("MLFLOW_HTTP_REQUEST_TIMEOUT", "1")
    with silent_server() as url:
        tracker = Tracker(url.replace("://", "://ann:hunter2@"))
        tracker.check()
        assert not caplog.records
        wait_until(lambda: caplog.records)
    assert f"Cannot log to MLflow at {url}: it gave no answer for 1 s. The sweep goes on" in caplog.text


def test_a_file_that_is_no_database_is_named_and_left_alone(tmp_path):
    (file := tmp_path / "mlflow.db").write_text("my notes" * 100)
    with pytest.raises(RunError, match=r"mlflow\.db: .*not a database"):
        Tracker(f"sqlite:///{file}").log(*sample(tmp_path))
    assert file.read_text() == "my notes" * 100


def test_the_users_active_run_is_left_alone(tmp_path):
    uri, (stored, summary) = f"sqlite:///{tmp_path}/mlflow.db", sample(tmp_path)
    command = [sys.executable, "-c", _NOTEBOOK, uri, stored.folder.location, summary.model_dump_json()]
    subprocess.run(command, cwd=tmp_path, env=os.environ | {"MLFLOW_DISABLE_TELEMETRY": "true"}, check=True)
    assert_mirrored(uri, stored, summary)


def older_store(file):
    """As an MLflow of thirty migrations ago made it."""
    import sqlalchemy
    from alembic import command
    from mlflow.store.db import utils

    from sweeps.tracking.mlflow_private import schema_revisions

    utils.InitialBase.metadata.create_all(sqlalchemy.create_engine(f"sqlite:///{file}", poolclass=sqlalchemy.NullPool))
    command.upgrade(utils._get_alembic_config(f"sqlite:///{file}"), schema_revisions()[30])


def test_an_older_store_is_left_untouched_and_the_advice_works(tmp_path):
    older_store(file := tmp_path / "my store.db")
    before, uri = file.read_bytes(), f"sqlite:///{file}"
    source = f"--set=data.source={write_blobs(tmp_path / 'animals.csv')}"
    options = ["--executor=serial", "--set=orders.count=1", "--out", tmp_path / "out", "--tracking-uri", uri]
    result = command("run", "quickstart", source, *options)
    assert (result.exit_code, file.read_bytes()) == (0, before)
    assert "is left untouched. Log elsewhere with --tracking-uri" in result.stderr
    upgrade = shlex.split(re.search("`(mlflow db upgrade .*?)`", result.stderr)[1])
    subprocess.run([sys.executable, "-m", *upgrade], env=os.environ | {"MLFLOW_DISABLE_TELEMETRY": "true"}, check=True)
    assert command("track", tmp_path / "out", "--tracking-uri", uri).exit_code == 0


@pytest.mark.parametrize(
    ("script", "cause"),
    [
        ("CREATE TABLE alembic_version (version_num); INSERT INTO alembic_version VALUES ('later')", "is newer than"),
        ("CREATE TABLE patients (name)", "holds other tables"),
    ],
)
def test_a_database_that_this_mlflow_did_not_make_is_left_untouched(tmp_path, script, cause):
    with closing(sqlite3.connect(file := tmp_path / "mlflow.db")) as database:
        database.executescript(script)
    before = file.read_bytes()
    with pytest.raises(RunError, match=cause):
        Tracker(f"sqlite:///{file}").log(*sample(tmp_path))
    assert file.read_bytes() == before
