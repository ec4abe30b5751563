import shutil

import pytest

from sweeps.data import load_dataset
from sweeps.spec.data import DataSpec
from tests.sweeps.experiment.plain import Problem

QUIET = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]


@pytest.fixture(scope="module")
def browser():
    playwright = pytest.importorskip("playwright.sync_api", reason="needs playwright")
    if not (chromium := shutil.which("chromium")):
        pytest.skip("needs chromium on PATH")
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=chromium, args=QUIET)


@pytest.fixture
def problem(tmp_path):
    return Problem(tmp_path / "data")


@pytest.fixture
def load(tmp_path):
    """Load `[data]` keys, with paths relative to the test's folder."""
    return lambda source, **keys: load_dataset(DataSpec(source=source, **keys).located(tmp_path))


@pytest.fixture
def load_text(tmp_path, load):
    """Write text or bytes to a file, and load it."""

    def write_and_load(content, name="data.csv", **keys):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return load(name, **keys)

    return write_and_load
