"""Real servers on loopback, each ended with everything that it started."""

import os
import socket
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from http.client import HTTPConnection

import psutil

_START_SECONDS = 180


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def wait_until(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.05)


def kill_tree(process):
    with suppress(psutil.NoSuchProcess):
        for member in [process, *process.children(recursive=True)]:
            with suppress(psutil.NoSuchProcess):
                member.kill()


@dataclass(frozen=True)
class Server:
    port: int
    process: psutil.Popen

    @property
    def url(self):
        return f"http://127.0.0.1:{self.port}"

    def processes(self):
        with suppress(psutil.NoSuchProcess):
            return [self.process, *self.process.children(recursive=True)]
        return []

    def freeze(self):
        """From now on the server accepts connections and answers nothing."""
        for process in self.processes():
            process.suspend()

    def thaw(self):
        for process in self.processes():
            process.resume()

    def answers(self, path):
        connection = HTTPConnection("127.0.0.1", self.port, timeout=10)
        try:
            connection.request("GET", path)
            return connection.getresponse().status == 200
        except OSError:
            return False
        finally:
            connection.close()


@contextmanager
def serving(command, port, folder, *, env=None, ready_path="/health"):
    """Run a command (a list, or text for the shell) in `folder`, and wait until it answers on `port`."""
    log = folder / "server.log"
    with log.open("wb") as output:
        process = psutil.Popen(
            command, shell=isinstance(command, str), cwd=folder, env=env, stdout=output, stderr=subprocess.STDOUT
        )
    server = Server(port, process)
    try:
        deadline = time.monotonic() + _START_SECONDS
        while not server.answers(ready_path):
            if process.poll() is not None or time.monotonic() > deadline:
                raise RuntimeError(f"The server did not start:\n{log.read_text()}")
            time.sleep(0.1)
        yield server
    finally:
        kill_tree(process)
        process.wait()


def mlflow_server(folder, port=None):
    """An MLflow server that keeps its database and artifacts in `folder`. Use it in a `with`."""
    port = port or free_port()
    command = [sys.executable, "-m", "mlflow", "server", "--backend-store-uri", f"sqlite:///{folder}/mlflow.db"]
    env = os.environ | {"MLFLOW_DISABLE_TELEMETRY": "true", "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false"}
    return serving([*command, "--workers", "1", "--port", str(port)], port, folder, env=env)


@contextmanager
def silent_server():
    """The address of a port that accepts connections and never answers."""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        yield f"http://127.0.0.1:{listener.getsockname()[1]}"
