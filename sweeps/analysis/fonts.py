"""The installed fonts that can draw a sweep's labels."""

import logging
from collections.abc import Iterator
from contextlib import suppress
from functools import cache

from matplotlib import font_manager
from matplotlib.ft2font import FT2Font

_DEFAULT = "DejaVu Sans"
log = logging.getLogger(__name__)


@cache
def fonts_for(letters: frozenset[str]) -> tuple[list[str], frozenset[str]]:
    """The families to try in turn, and the letters that none of them has."""
    families, lacking = (
        [_DEFAULT],
        _not_in(FT2Font(font_manager.findfont(_DEFAULT)), frozenset(filter(str.isprintable, letters))),
    )
    for path in _system_fonts() if lacking else ():
        with suppress(OSError, RuntimeError, NotImplementedError):  # it is damaged, or holds only bitmaps
            font = FT2Font(path)
            if font.scalable and font.family_name not in families and (left := _not_in(font, lacking)) != lacking:
                font_manager.fontManager.addfont(path)  # Matplotlib's own list may be older than the font
                families, lacking = [*families, font.family_name], left
        if not lacking:
            break
    if lacking:
        log.warning(
            "No installed font has some letters of the labels, so figures give their numbers, as in <%X>. "
            "Install the Noto Sans font of their script, and run `sweeps report`.",
            ord(min(lacking)),
        )
    return families, lacking


def _system_fonts() -> Iterator[str]:
    """Plain faces without serifs first."""
    wanted = ("sans", "regular")
    paths = (path for path in font_manager.findSystemFonts() if "lastresort" not in path.lower())  # it is all boxes
    return iter(sorted(paths, key=lambda path: ([word not in path.lower() for word in wanted], path)))


def _not_in(font: FT2Font, letters: frozenset[str]) -> frozenset[str]:
    return frozenset(letter for letter in letters if not font.get_char_index(ord(letter)))
