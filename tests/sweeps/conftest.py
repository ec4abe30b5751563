import pytest

from tests.sweeps.kinds.plain import Problem


@pytest.fixture
def problem(tmp_path):
    return Problem(tmp_path / "data")
