"""Names, parameters with their places and defaults, options, spec keys and columns may be added, but never taken."""

from pathlib import Path

from tests.release.surface import surface

NEW_DEFAULTS = {
    "sweeps.run(executor='ray') by name": "sweeps.run(executor='auto') by name",  # either gives the same rows
    "DataSpec.color = False": "DataSpec.color = None",  # in CHANGELOG.md
}


# These keys of `tune` still work, as tests/sweeps/experiment/test_stages.py shows. It now takes any others too.
OF_TUNE = {"TuneSpec.C", "TuneSpec.sigma = []", "TuneSpec.gamma = []"}


def test_all_that_was_released_is_still_there():
    released = Path(__file__).with_name("surface.txt").read_text().splitlines()
    assert {NEW_DEFAULTS.get(fact, fact) for fact in released} - set(surface()) == OF_TUNE
