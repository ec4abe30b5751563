"""The environment in which Ray starts, and what it tells about a Ray job."""

import os
import secrets
import site
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path

_LONGEST_SCRATCH = 24  # bytes, of the folder above Ray's: the path of a socket below it may have 103


def inside_job() -> bool:
    return "RAY_JOB_CONFIG_JSON_ENV_VAR" in os.environ


def in_job_upload(path: Path) -> bool:
    """Whether the path lies in Ray's cache of uploads, which any node may wipe."""
    return inside_job() and "runtime_resources" in path.resolve().parts


@contextmanager
def environment(changes: Mapping[str, str]) -> Iterator[None]:
    previous = {name: os.environ.get(name) for name in changes}
    os.environ.update(changes)
    try:
        yield
    finally:
        for name, value in previous.items():
            if value is None:
                os.environ.pop(name, None)
            else:
                os.environ[name] = value


@contextmanager
def loopback_variables() -> Iterator[dict[str, str]]:
    """Variables under which a new Ray head talks to this machine only.

    A head asks the cloud metadata addresses where it runs, even with usage reports off, unless its home folder holds
    the launcher's configuration file. So it gets a home of its own, for as long as this context lasts.
    """
    with tempfile.TemporaryDirectory(prefix="ordersweep-home-", ignore_cleanup_errors=True) as home:
        Path(home, "ray_bootstrap_config.yaml").write_text("provider: {type: local}\n")
        yield {
            **_token_variable(Path.home(), Path(home)),
            "HOME": home,
            "USERPROFILE": home,
            "PYTHONUSERBASE": site.getuserbase(),
            "RAY_USAGE_STATS_ENABLED": os.environ.get("RAY_USAGE_STATS_ENABLED", "0"),
            "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # on any system, this makes 127.0.0.1 the node's address
        }


def ray_scratch() -> tempfile.TemporaryDirectory[str]:
    """A folder for a head's sockets, logs and spilt objects, which Ray would leave behind."""
    places = (os.environ.get("RAY_TMPDIR"), tempfile.gettempdir(), "/tmp", "/dev/shm")
    fitting = (place for place in places if place and len(os.fsencode(place)) <= _LONGEST_SCRATCH)
    parent = next((place for place in fitting if os.access(place, os.W_OK)), None)
    return tempfile.TemporaryDirectory(prefix="ray-", dir=parent, ignore_cleanup_errors=True)


def _token_variable(*homes: Path) -> dict[str, str]:
    """Points Ray at a token, made as Ray would make it: the user's own if possible, which serves later uses of Ray."""
    if {"RAY_AUTH_TOKEN", "RAY_AUTH_TOKEN_PATH"} & os.environ.keys():
        return {}
    for token in (home / ".ray" / "auth_token" for home in homes):
        with suppress(OSError):  # it exists, or the home is read-only
            token.parent.mkdir(mode=0o700, exist_ok=True)
            with tempfile.NamedTemporaryFile("w", dir=token.parent) as draft:
                draft.write(secrets.token_hex(32))
                draft.flush()
                token.hardlink_to(draft.name)
        if os.access(token, os.R_OK):
            return {"RAY_AUTH_TOKEN_PATH": str(token)}
    return {}
