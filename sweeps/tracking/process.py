"""Both ends of the process in which MLflow runs.

In a process of its own, MLflow cannot touch the caller's active run, environment, logging or terminal, it loads
while the sweep runs, and a request that hangs can be given up.
"""

import os
import re
import time
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from pathlib import Path
from typing import Any, Concatenate, ParamSpec, TypeVar

from sweeps.common.processes import helper_pool
from sweeps.common.uris import without_credentials
from sweeps.errors import RunError
from sweeps.execution.environment import inside_job
from sweeps.tracking.address import is_database, scrubbed, sqlite_file, usage_reports
from sweeps.tracking.client import Client

P = ParamSpec("P")
R = TypeVar("R")

_PATIENCE = 10  # seconds for one call
_START_PATIENCE = 300  # for imports and for making a database's tables
_SLOWEST_UPLOAD = 100_000  # bytes per second
# After each answer of 429, which says that a request was not carried out.
_PAUSES = (0.5, 1, 2, 4, 8, 15, 30, 30, 30, 0)
_TOO_MANY = re.compile(r"too many 429|code 429|429 Client Error|REQUEST_LIMIT_EXCEEDED")
_client = Client()  # used in the tracking process only


class _Busy(Exception):
    """The server asks for fewer requests."""


class Connection:
    """Calls `Client` in the tracking process. A call that fails raises RunError and ends the connection."""

    def __init__(self, uri: str) -> None:
        self.uri, self.is_alive, self._is_open = uri, True, False
        timeout = os.environ.get("MLFLOW_HTTP_REQUEST_TIMEOUT", "")
        self._patience = int(timeout) if timeout.isdecimal() else _PATIENCE
        self._variables = {
            **usage_reports(),
            # A repeated request can create a run twice.
            "MLFLOW_HTTP_REQUEST_MAX_RETRIES": os.environ.get("MLFLOW_HTTP_REQUEST_MAX_RETRIES", "0"),
            "MLFLOW_HTTP_REQUEST_TIMEOUT": "86400",  # the caller keeps the time
        }
        self._executor: Any = None
        self._loading = self._submit(_load, uri)  # imports only, which go on while the caller checks its input

    def open(self) -> None:
        if self._is_open:
            return
        self._reply(self._loading, _START_PATIENCE)
        if is_database(self.uri):
            self.call(Client.check_database)
        self._reply(self._submit(Client.open), _START_PATIENCE if is_database(self.uri) else self._patience)
        self.call(Client.find_experiment, "Default")
        self._is_open = True

    def call(self, method: Callable[Concatenate[Client, P], R], *args: P.args, **kwargs: P.kwargs) -> R:
        upload = sum(len(argument) for argument in args if isinstance(argument, bytes))
        for pause in _PAUSES:
            with suppress(_Busy):
                return self._reply(self._submit(method, *args, **kwargs), self._patience + upload // _SLOWEST_UPLOAD)
            time.sleep(pause)
        raise self._failure(f"it answered 429, too many requests, for {sum(_PAUSES):.0f} s")

    def close(self) -> None:
        self.is_alive = False
        if self._executor:
            self._executor.shutdown(kill_workers=True)

    def _submit(self, method: Callable[..., R], *args: Any, **kwargs: Any) -> Future[R]:
        try:
            self._executor = self._executor or helper_pool(1, self._variables)
            return self._executor.submit(_serve, method, *args, **kwargs)
        except (OSError, RuntimeError) as error:  # no sweep waits on MLflow: this is raised when a reply is needed
            failed: Future[R] = Future()
            failed.set_exception(RunError(f"the process that talks to it is not running ({error})"))
            return failed

    def _reply(self, reply: Future[R], patience: int) -> R:
        try:
            return reply.result(patience)
        except TimeoutError:
            raise self._failure(f"it gave no answer for {patience} s") from None
        except RuntimeError as error:  # ours, or the executor's
            problem = str(error) if isinstance(error, RunError) else "the process that talks to it has ended"
            raise self._failure(problem) from None

    def _failure(self, problem: str) -> RunError:
        self.close()
        store = sqlite_file(self.uri) or without_credentials(self.uri)
        return RunError(f"Cannot log to MLflow at {store}: {scrubbed(problem, self.uri)[:600].rstrip('.')}.")


def _load(client: Client, uri: str) -> None:
    for name in ("MLFLOW_ACTIVE_MODEL_ID", "_MLFLOW_ACTIVE_MODEL_ID"):  # that model would claim our metrics
        os.environ.pop(name, None)
    if inside_job():  # Ray may wipe a job's folder under us
        os.chdir(Path.home())
    client.load(uri)


def _serve(method: Callable[..., R], *args: Any, **kwargs: Any) -> R:
    try:
        return method(_client, *args, **kwargs)
    except Exception as error:
        raise _Busy if _TOO_MANY.search(str(error)) else RunError(_explain(error)) from None


def _explain(error: BaseException) -> str:
    """The system's reason, such as "Connection refused", where one lies under the libraries' many wrappers."""
    cause: BaseException | None = error
    while cause:
        if isinstance(cause, OSError) and cause.strerror:
            return f"{cause.strerror}: {cause.filename}" if cause.filename else str(cause.strerror)
        cause = cause.__cause__ or cause.__context__
    return str(error).strip().partition("\n")[0] or type(error).__name__
