"""The environment in which Ray starts, and what it tells about a Ray job."""

import os
import secrets
import site
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path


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
            **_token_variable(),
            "HOME": home,
            "USERPROFILE": home,
            "PYTHONUSERBASE": site.getuserbase(),
            "RAY_USAGE_STATS_ENABLED": os.environ.get("RAY_USAGE_STATS_ENABLED", "0"),
            "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # on any system, this makes 127.0.0.1 the node's address
        }


def _token_variable() -> dict[str, str]:
    """Points Ray at the user's own token, made as Ray would make it, since this process may use Ray again later."""
    if {"RAY_AUTH_TOKEN", "RAY_AUTH_TOKEN_PATH"} & os.environ.keys():
        return {}
    token = Path.home() / ".ray" / "auth_token"
    with suppress(OSError):  # it exists; or the home is read-only, and Ray makes a passing one
        token.parent.mkdir(mode=0o700, exist_ok=True)
        with tempfile.NamedTemporaryFile("w", dir=token.parent) as draft:
            draft.write(secrets.token_hex(32))
            draft.flush()
            token.hardlink_to(draft.name)
    return {"RAY_AUTH_TOKEN_PATH": str(token)} if token.is_file() else {}
