import os
from functools import cache

import pytest

from sweeps.analysis import style
from sweeps.common import version
from sweeps.reports import painting

# Tests run side by side, so a thread that spins while it waits takes another test's core.
os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")
os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "4")


@pytest.fixture(autouse=True, scope="session")
def _no_painting_helpers():
    """Tests run side by side, so no core is idle."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(painting, "MOST_HELPERS", 0)
        yield


@pytest.fixture(autouse=True, scope="session")
def _versions_are_read_once():
    """Every sweep reads them anew, which is a large part of a tiny one."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(version, "version", cache(version.version))
        yield


@pytest.fixture(autouse=True, scope="session")
def _quick_pdf_fonts():
    """Embedding TrueType is a third of a report's time. The quickstart's test has its own process, and checks it."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setitem(style._RC, "pdf.fonttype", 3)
        yield
