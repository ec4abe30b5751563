"""Where an MLflow store is, and how its UI opens."""

import os
import shlex
import sys
from importlib.metadata import entry_points
from pathlib import Path
from urllib.parse import unquote, urlsplit

from sweeps.common.uris import is_uri, without_credentials
from sweeps.errors import InputError

SQLITE = "sqlite:///"
_SERVERS = ("http", "https")
_DATABASES = ("sqlite", "postgresql", "mysql", "mssql")
_EXAMPLES = "Give a SQLite file, such as sqlite:///mlflow.db, or a server, such as http://localhost:5000."


def resolve_uri(given: str | None, default_folder: Path) -> str:
    """`given`, else MLFLOW_TRACKING_URI, else a SQLite file in `default_folder`. Refuses what can never work."""
    given = (given or "").strip()
    uri = given or os.environ.get("MLFLOW_TRACKING_URI", "").strip() or f"{SQLITE}{default_folder / 'mlflow.db'}"
    if is_uri(uri):
        scheme, _, rest = uri.partition(":")
        uri = f"{scheme.lower()}:{rest}"
    try:
        return _checked(uri)
    except InputError as problem:
        origin = " (from MLFLOW_TRACKING_URI)" if not given and os.environ.get("MLFLOW_TRACKING_URI") else ""
        raise InputError(f"Cannot use {without_credentials(uri)}{origin} as the MLflow store: {problem}") from None


def _checked(uri: str) -> str:
    scheme = _scheme(uri)
    if scheme == "sqlite":
        return f"{SQLITE}{_checked_file(uri).as_posix()}"
    if scheme in _SERVERS:
        _check_server(uri)
        return uri.rstrip("/")
    if scheme in _DATABASES and is_uri(uri):
        return uri
    if scheme == "databricks" or scheme in entry_points(group="mlflow.tracking_store").names:
        return uri
    if scheme == "file" or not is_uri(uri):
        raise InputError(f"MLflow takes neither a plain folder nor a file or host without its scheme. {_EXAMPLES}")
    raise InputError(f"MLflow knows no scheme {scheme!r}. {_EXAMPLES}")


def _checked_file(uri: str) -> Path:
    name = uri.partition(":///")[2]
    if name in ("", ":memory:"):
        raise InputError("it names no file. Write sqlite:///mlflow.db, or sqlite:////tmp/mlflow.db for a full path.")
    path = Path(os.path.expanduser(name)).resolve()  # noqa: PTH111 (Path.expanduser raises on "~name.db")
    if mark := next((mark for mark in "%?#" if mark in str(path)), None):
        raise InputError(f"MLflow misreads {mark!r} in the path {path}. Choose another with --tracking-uri.")
    if path.is_dir():
        raise InputError(f"it is a folder. Name a file in it, such as {SQLITE}{path.as_posix()}/mlflow.db.")
    if file := next((parent for parent in path.parents if parent.is_file()), None):
        raise InputError(f"{file} is a file, not a folder.")
    return path


def _check_server(uri: str) -> None:
    try:
        parts, shown = urlsplit(uri), urlsplit(without_credentials(uri))
        readable = parts.hostname and (parts.hostname, parts.port) == (shown.hostname, shown.port)
    except ValueError:
        readable = False
    if not readable:
        raise InputError("its host or port cannot be read. In a password, write / ? # as %2F %3F %23.")
    if "?" in uri or "#" in uri:
        raise InputError("give the server's address alone, without the part from '?' or '#' on.")


def _scheme(uri: str) -> str:
    return uri.partition(":")[0].partition("+")[0]


def is_server(uri: str) -> bool:
    return _scheme(uri) in _SERVERS


def is_database(uri: str) -> bool:
    """Whether we write to the database ourselves, with no MLflow server in between."""
    return _scheme(uri) in _DATABASES


def sqlite_file(uri: str) -> Path | None:
    return Path(uri.removeprefix(SQLITE)) if uri.startswith(SQLITE) else None


def artifact_location(uri: str) -> str | None:
    """Where artifacts go, or None if a server decides. MLflow's own default would depend on the current folder."""
    if not is_database(uri):
        return None
    file = sqlite_file(uri)
    return ((file.parent if file else Path.home()) / "mlruns").as_uri()


def scrubbed(text: str, uri: str) -> str:
    """One line of `text`, without credentials, even where it quotes the password of `uri` on its own.

    >>> scrubbed("wrong password p@ss\\nfor https://ann:p%40ss@host", "https://ann:p%40ss@host")
    'wrong password *** for https://host'
    """
    text = without_credentials(text)
    if password := uri.partition("://")[2].rpartition("@")[0].partition(":")[2]:
        text = text.replace(password, "***").replace(unquote(password), "***")
    return " ".join(text.split())


def usage_reports() -> dict[str, str]:
    """The environment that keeps MLflow's usage reports off, unless the user turned them on."""
    return {"MLFLOW_DISABLE_TELEMETRY": os.environ.get("MLFLOW_DISABLE_TELEMETRY", "true")}


def ui_command(uri: str) -> str | None:
    """A POSIX shell command that serves a database's UI from any folder."""
    if not is_database(uri):
        return None
    settings = {**usage_reports(), "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false"}
    store = uri if sqlite_file(uri) else without_credentials(uri)
    server = [sys.executable, "-m", "mlflow", "server", "--backend-store-uri", store]
    assignments = [f"{name}={shlex.quote(value)}" for name, value in settings.items()]
    return " ".join([*assignments, shlex.join([*server, "--workers", "1", "--port", _ui_port()])])


def runs_link(uri: str, experiment_id: str, view: str) -> str:
    """The runs table in a saved view. For a hosted store, whose UI's address we do not know, the store's URI."""
    if not (is_database(uri) or is_server(uri)):
        return without_credentials(uri)
    home = without_credentials(uri) if is_server(uri) else f"http://127.0.0.1:{_ui_port()}"
    return f"{home}/#/experiments/{experiment_id}/runs?workflowType=machine_learning&viewStateShareKey={view}"


def _ui_port() -> str:
    return os.environ.get("MLFLOW_PORT") or "5000"
