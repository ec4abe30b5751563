import pytest

from sweeps.data import load_dataset
from sweeps.spec.data import DataSpec
from tests.sweeps.kinds.plain import Problem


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
