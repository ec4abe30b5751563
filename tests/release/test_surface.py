"""Names, parameters with their places and defaults, options, spec keys and columns may be added, but never taken."""

from pathlib import Path

from tests.release.surface import surface


def test_all_that_was_released_is_still_there():
    released = Path(__file__).with_name("surface.txt").read_text().splitlines()
    assert set(released) - set(surface()) == set()
