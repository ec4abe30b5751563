import pytest

from sweeps.reports import painting


@pytest.fixture(autouse=True, scope="session")
def _no_painting_helpers():
    """Tests run side by side, so no core is idle."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(painting, "MOST_HELPERS", 0)
        yield
