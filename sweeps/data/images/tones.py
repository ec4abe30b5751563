"""Black and white in images of more than 8 bits, whose files do not say how much of their range they use."""

from typing import NamedTuple, Self

_WHOLE_WHITE = 65535.0
PIXEL_RANGES = (1, 16, 255, 1023, 4095, 16383, 65535)
_OVERSHOOT = 0.3  # of the range: what sharp edges get from bicubic or Lanczos resizing, at most


class Tones(NamedTuple):
    """The values of black and white. One pair serves all images of a dataset, so that a dark one stays dark."""

    of_integers: tuple[float, float] = (0.0, _WHOLE_WHITE)
    of_floats: tuple[float, float] = (0.0, 1.0)

    @classmethod
    def covering(cls, integers: list[float], floats: list[float]) -> Self:
        """From the lowest and the highest value of each image."""
        usual = cls()
        white = overshot_range(min(floats, default=0), max(floats, default=0))
        of_floats = (0.0, white) if white else _covering(floats)
        return cls(_covering(integers) or usual.of_integers, of_floats or usual.of_floats)


USUAL_TONES = Tones()


def overshot_range(lowest: float, highest: float) -> float | None:
    """The top of the usual range that pixels fill and pass by a little at either end, if they do.

    >>> overshot_range(0, 1.0000001), overshot_range(-9, 250), overshot_range(0, 255), overshot_range(-2.1, 2.6)
    (1.0, 255.0, None, None)
    """
    for top in PIXEL_RANGES:
        is_near = abs(highest - top) <= _OVERSHOOT * top and lowest >= -_OVERSHOOT * top
        if is_near and (lowest < 0 or highest > top):
            return float(top)
    return None


def _covering(values: list[float]) -> tuple[float, float] | None:
    """The narrowest range of an even number of bits that holds the values.

    >>> _covering([0, 3000]), _covering([0.1, 0.8]), _covering([-900, 700]), _covering([0, 0.01])
    ((0.0, 4095.0), (0.0, 1.0), (-1023.0, 1023.0), (0.0, 0.015625))
    """
    peak = max(map(abs, values), default=0)
    if not peak:
        return None
    white = 1.0
    while white / 4 >= peak:
        white /= 4
    while white < peak:
        white = 3.0 if white == 1 else 4 * white + 3
    return (-white if min(values) < 0 else 0.0), white
