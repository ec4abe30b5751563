"""Stands between a client and a server on loopback, and makes the server seem slow or broken.

It has a process of its own, since Arrow makes some requests while it holds the interpreter's lock.
"""

import json
import math
import random
import sys
import time
from contextlib import closing, contextmanager, suppress
from dataclasses import asdict, dataclass
from http.client import HTTPConnection
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from tests.servers import free_port, serving

UPLOADS = ("PUT", "POST")
LOST = "lost"  # the request is carried out, and answered with 503 all the same
_OWN_HEADERS = {"connection", "content-length", "expect", "transfer-encoding"}


@dataclass
class Fault:
    """What befalls a `share` of the requests that fit, for so many `seconds` or `times`."""

    effect: int | float | str  # a status to answer with, seconds of delay as a float, or `LOST`
    methods: tuple = ("GET", "HEAD", "DELETE", *UPLOADS)
    path: str = ""
    share: float = 1
    seconds: float = math.inf
    times: float = math.inf


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def relay(self):
        body, proxy = self.body(), self.server
        if self.path == "/faults":
            return self.answer(200, {"Content-Length": len(count := proxy.set_faults(body))}, count)
        fault = proxy.effect_on(self.command, self.path)
        if isinstance(fault, float):
            time.sleep(fault)
        if isinstance(fault, int):
            return self.answer(fault, {"Content-Length": 0})
        with closing(HTTPConnection("127.0.0.1", proxy.upstream)) as connection:
            headers = {name: value for name, value in self.headers.items() if name.lower() not in _OWN_HEADERS}
            connection.request(self.command, self.path, body or None, headers)
            response = connection.getresponse()
            content = response.read()
        if fault == LOST:
            return self.answer(503, {"Content-Length": 0})
        headers = {
            name: value.replace(f"127.0.0.1:{proxy.upstream}", f"127.0.0.1:{proxy.server_port}")
            for name, value in response.getheaders()
            if name.lower() not in _OWN_HEADERS
        }
        length = response.getheader("Content-Length", 0) if self.command == "HEAD" else len(content)
        return self.answer(response.status, headers | {"Content-Length": length}, content)

    do_GET = do_HEAD = do_PUT = do_POST = do_PATCH = do_DELETE = relay

    def body(self):
        if "Transfer-Encoding" not in self.headers:
            return self.rfile.read(int(self.headers.get("Content-Length", 0)))
        chunks = []
        while size := int(self.rfile.readline(), 16):
            chunks.append(self.rfile.read(size + 2)[:-2])
        self.rfile.readline()
        return b"".join(chunks)

    def answer(self, status, headers, content=b""):
        self.send_response_only(status)
        for header in headers.items():
            self.send_header(*header)
        self.end_headers()
        self.wfile.write(content)

    def handle(self):
        with suppress(ConnectionError, ValueError):  # the client was killed
            super().handle()


class _Server(ThreadingHTTPServer):
    def __init__(self, port, upstream):
        super().__init__(("127.0.0.1", port), _Handler)
        self.upstream, self.chance, self.n_hit = upstream, random.Random(0), 0
        self.set_faults(b"")

    def set_faults(self, text):
        self.faults, self.since = [Fault(**each) for each in json.loads(text or "[]")], time.monotonic()
        count, self.n_hit = self.n_hit, 0
        return str(count).encode()

    def effect_on(self, method, path):
        for fault in self.faults:
            lasts = fault.times > 0 and time.monotonic() - self.since < fault.seconds
            if lasts and method in fault.methods and fault.path in path and self.chance.random() < fault.share:
                fault.times, self.n_hit = fault.times - 1, self.n_hit + 1
                return fault.effect
        return None


@dataclass(frozen=True)
class Proxy:
    port: int

    def inject(self, *faults):
        """In place of the earlier faults. Returns how many requests those have hit."""
        with closing(HTTPConnection("127.0.0.1", self.port)) as connection:
            connection.request("PUT", "/faults", json.dumps(list(map(asdict, faults))))
            return int(connection.getresponse().read())

    def mend(self):
        return self.inject()


@contextmanager
def proxy_to(upstream, folder):
    (folder := folder / "proxy").mkdir()
    command = [sys.executable, "-m", __name__, str(port := free_port()), str(upstream)]
    with serving(command, port, folder, env={"PYTHONPATH": str(Path(__file__).parents[1])}, ready_path="/faults"):
        yield Proxy(port)


if __name__ == "__main__":
    _Server(*map(int, sys.argv[1:])).serve_forever()
