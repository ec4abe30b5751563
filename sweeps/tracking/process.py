"""Both ends of the process in which MLflow runs.

In a process of its own, MLflow cannot touch the caller's active run, environment, logging or terminal, it loads
while the sweep runs, and a request that hangs can be given up.
"""

import gc
import os
import pickle
import subprocess
import sys
import threading
import weakref
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from queue import Empty, SimpleQueue
from typing import IO, Any, Concatenate, ParamSpec, TypeVar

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


class Connection:
    """Calls `Client` in the tracking process. A call that fails raises RunError and ends the connection."""

    def __init__(self, uri: str) -> None:
        self.uri = uri
        timeout = os.environ.get("MLFLOW_HTTP_REQUEST_TIMEOUT", "")
        self._patience = int(timeout) if timeout.isdecimal() else _PATIENCE
        self._replies: SimpleQueue[tuple[str | None, Any]] = SimpleQueue()
        try:
            process = subprocess.Popen(
                [sys.executable, "-P", "-c", f"from {__name__} import serve; serve()"],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.DEVNULL,  # MLflow's own log lines may quote credentials
                env=_environment(),
                cwd=Path.home() if inside_job() else None,  # Ray may wipe a job's folder under it
                start_new_session=True,  # Ctrl-C is the sweep's to handle
            )
        except OSError as error:
            raise self._failure(f"its process did not start: {error}") from None
        assert process.stdin
        self._process, self._requests = process, process.stdin
        self.close = weakref.finalize(self, _end, process)
        threading.Thread(target=_collect_replies, args=(process.stdout, self._replies), daemon=True).start()
        self._request(Client.load, uri)  # imports only, which can go on while the caller checks its input
        self._is_open = False

    def open(self) -> None:
        if self._is_open:
            return
        self._reply(_START_PATIENCE)
        if is_database(self.uri):
            self.call(Client.check_database)
        self._call(_START_PATIENCE if is_database(self.uri) else self._patience, Client.open)
        self.call(Client.find_experiment, "Default")
        self._is_open = True

    def is_alive(self) -> bool:
        return self._process.poll() is None

    def call(self, method: Callable[Concatenate[Client, P], R], *args: P.args, **kwargs: P.kwargs) -> R:
        upload = sum(len(argument) for argument in args if isinstance(argument, bytes))
        return self._call(self._patience + upload // _SLOWEST_UPLOAD, method, *args, **kwargs)

    def _call(self, patience: int, method: Callable[..., R], *args: Any, **kwargs: Any) -> R:
        self._request(method, *args, **kwargs)
        return self._reply(patience)

    def _request(self, method: Callable[..., object], *args: Any, **kwargs: Any) -> None:
        with suppress(OSError, ValueError):  # the process has ended, which the reply will say
            _send(self._requests, (method, args, kwargs))

    def _reply(self, patience: int) -> Any:
        try:
            problem, result = self._replies.get(timeout=patience)
        except Empty:
            problem = f"it gave no answer for {patience} s"
        if problem is not None:
            self.close()
            raise self._failure(problem)
        return result

    def _failure(self, problem: str) -> RunError:
        store = sqlite_file(self.uri) or without_credentials(self.uri)
        return RunError(f"Cannot log to MLflow at {store}: {scrubbed(problem, self.uri)[:600].rstrip('.')}.")


def _environment() -> dict[str, str]:
    # The caller's active model would claim our metrics.
    inherited = {name: value for name, value in os.environ.items() if not name.endswith("MLFLOW_ACTIVE_MODEL_ID")}
    return {
        "MLFLOW_HTTP_REQUEST_MAX_RETRIES": "0",  # a repeated request can create a run twice
        **inherited,
        **usage_reports(),
        "MLFLOW_HTTP_REQUEST_TIMEOUT": "86400",  # the caller keeps the time
        "PYTHONPATH": os.pathsep.join(map(str, sys.path)),
    }


def _end(process: subprocess.Popen[bytes]) -> None:
    process.kill()
    with suppress(OSError):
        process.stdin.close()  # type: ignore[union-attr]
    process.wait()


def _send(pipe: IO[bytes], message: object) -> None:
    pipe.write(pickle.dumps(message))
    pipe.flush()


def _receive_all(pipe: IO[bytes], messages: SimpleQueue[Any]) -> None:
    with pipe, suppress(EOFError, OSError, pickle.UnpicklingError):
        while True:
            messages.put(pickle.load(pipe))


def _collect_replies(pipe: IO[bytes], replies: SimpleQueue[tuple[str | None, Any]]) -> None:
    _receive_all(pipe, replies)
    replies.put(("the process that talks to it has ended", None))


def serve() -> None:
    """The tracking process. It ends the moment its caller does, so that it never writes beside a rerun."""
    replies = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # MLflow prints links
    requests: SimpleQueue[Any] = SimpleQueue()

    def collect_requests() -> None:
        _receive_all(sys.stdin.buffer, requests)
        os._exit(0)

    threading.Thread(target=collect_requests, daemon=True).start()
    gc.set_threshold(100_000)  # collections would take a fifth of the imports' time
    client = Client()
    while True:
        method, args, kwargs = requests.get()
        try:
            _send(replies, (None, method(client, *args, **kwargs)))
        except Exception as error:
            _send(replies, (_explain(error), None))


def _explain(error: BaseException) -> str:
    """The system's reason, such as "Connection refused", where one lies under the libraries' many wrappers."""
    cause: BaseException | None = error
    while cause:
        if isinstance(cause, OSError) and cause.strerror:
            return f"{cause.strerror}: {cause.filename}" if cause.filename else str(cause.strerror)
        cause = cause.__cause__ or cause.__context__
    return str(error).strip().partition("\n")[0] or type(error).__name__
