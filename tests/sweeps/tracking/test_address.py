import shlex
import subprocess
import sys

import pytest

from sweeps.errors import InputError
from sweeps.tracking import resolve_uri
from sweeps.tracking.address import runs_link, ui_command


@pytest.fixture(autouse=True)
def plain_environment(monkeypatch, tmp_path):
    for name in ("MLFLOW_TRACKING_URI", "MLFLOW_PORT", "MLFLOW_DISABLE_TELEMETRY"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.chdir(tmp_path)


def test_the_option_wins_over_the_environment_which_wins_over_the_default(tmp_path, monkeypatch):
    assert resolve_uri(None, tmp_path / "a b") == f"sqlite:///{tmp_path}/a b/mlflow.db"
    monkeypatch.setenv("MLFLOW_TRACKING_URI", "http://127.0.0.1:1/")
    assert resolve_uri(None, tmp_path) == "http://127.0.0.1:1"
    assert resolve_uri("SQLite:///runs/x.db", tmp_path / "unused") == f"sqlite:///{tmp_path}/runs/x.db"


@pytest.mark.parametrize(
    "uri", ["postgresql+psycopg://ann:pw@db/x", "https://ann:p%2Fw@host/mlflow", "http://[::1]:80", "databricks"]
)
def test_other_stores_pass_unchanged(uri, tmp_path):
    assert resolve_uri(uri, tmp_path) == uri


@pytest.mark.parametrize(
    ("uri", "cause"),
    [
        ("mlruns", "plain folder"),
        ("file:///tmp/mlruns", "plain folder"),
        ("localhost:5000", "without its scheme"),
        ("htp://ann:hunter2@host", "no scheme 'htp'"),
        ("sqlite://x.db", "names no file"),
        ("sqlite:///:memory:", "names no file"),
        ("sqlite:///.", "is a folder"),
        (f"sqlite:///{__file__}/x.db", "is a file"),
        ("sqlite:///100%/x.db", "'%'"),
        ("sqlite:///why?/x.db", "'?'"),
        ("sqlite:///c#/x.db", "'#'"),
        ("http://", "host or port"),
        ("http://host:port", "host or port"),
        ("http://ann:hunter2/x@host", "%2F"),
        ("http://host/#/experiments/1", "address alone"),
        ("http://host?token=hunter2", "address alone"),
    ],
)
def test_what_can_never_work_is_refused(uri, cause, tmp_path):
    with pytest.raises(InputError) as refusal:
        resolve_uri(uri, tmp_path)
    assert cause in str(refusal.value)
    assert "hunter2" not in str(refusal.value)


def test_a_refusal_names_the_variable_that_it_came_from(tmp_path, monkeypatch):
    monkeypatch.setenv("MLFLOW_TRACKING_URI", "./mlruns")
    with pytest.raises(InputError, match="MLFLOW_TRACKING_URI"):
        resolve_uri(None, tmp_path)


def test_the_ui_command_is_quoted_and_reports_no_usage_unless_asked(monkeypatch):
    uri = "sqlite:////data/Ann's $runs/mlflow.db"
    assert {uri, sys.executable, "MLFLOW_DISABLE_TELEMETRY=true"} <= set(shlex.split(ui_command(uri)))
    monkeypatch.setenv("MLFLOW_DISABLE_TELEMETRY", "false")
    assert "MLFLOW_DISABLE_TELEMETRY=false" in ui_command(uri)


def test_commands_and_links_hold_no_credentials():
    assert ui_command("https://ann:hunter2@host") is None
    assert runs_link("https://ann:hunter2@host", "3", "v").startswith("https://host/#/experiments/3/runs?")
    assert "postgresql://db/x" in ui_command("postgresql://ann:hunter2@db/x")


def test_the_package_is_light_to_import():
    code = "import sys, sweeps.tracking; print(*sys.modules)"
    modules = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()
    assert not {"mlflow", "pandas", "sqlalchemy"} & set(modules)
