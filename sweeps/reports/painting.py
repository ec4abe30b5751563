"""Turns figures into PNG and PDF, which takes most of a report's time. Helper processes share it on idle cores."""

import io
import pickle
from collections.abc import Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from typing import TYPE_CHECKING, Any, NamedTuple, Self

import cloudpickle

from sweeps.common.processes import helper_pool

if TYPE_CHECKING:
    from matplotlib.figure import Figure

MOST_HELPERS = 4
Files = tuple[bytes, bytes]  # PNG and PDF


class Sheet(NamedTuple):
    figure: "Figure"
    with_pdf: bool


class Painters:
    """This process and some helpers, which start to load Matplotlib at once."""

    def __init__(self, n_helpers: int = 0) -> None:
        self._size, self._pool = min(n_helpers, MOST_HELPERS), None

    def __enter__(self) -> Self:
        with suppress(OSError, RuntimeError):  # this process can do it all
            if self._size:
                self._pool = helper_pool(self._size, {"OPENBLAS_NUM_THREADS": "1"})
                for _ in range(self._size):
                    self._pool.submit(_load)
        return self

    def __exit__(self, *_error: object) -> None:
        if self._pool:
            self._pool.shutdown(kill_workers=True)

    def paint(self, sheets: Iterable[Sheet]) -> Iterator[tuple[int, Files]]:
        """Each sheet's position and files. Call it under `figure_style()`."""
        if self._pool is None:
            yield from enumerate(map(_painted, sheets))
            return
        # The helpers start from the first sheet and this process from the last, until they meet.
        with ThreadPoolExecutor(self._size) as senders:
            jobs = [(sheet, senders.submit(_sent, self._pool, sheet)) for sheet in sheets]
            try:
                for position, (sheet, job) in reversed(list(enumerate(jobs))):
                    yield position, _painted(sheet) if _is_left(job) else job.result()
            finally:
                senders.shutdown(wait=False, cancel_futures=True)


def _is_left(job: Future[Files]) -> bool:
    return job.cancel() or job.exception() is not None


def _sent(pool: Any, sheet: Sheet) -> Files:
    return pool.submit(_painted_by_helper, cloudpickle.dumps(sheet)).result()


def _load() -> None:
    import matplotlib.backends.backend_pdf  # noqa: F401

    import sweeps.analysis.style  # noqa: F401


def _painted_by_helper(sheet: bytes) -> Files:
    from sweeps.analysis.style import figure_style

    with figure_style():
        return _painted(pickle.loads(sheet))


def _painted(sheet: Sheet) -> Files:
    from matplotlib.backends.backend_agg import FigureCanvasAgg
    from PIL import Image

    # `savefig` would lay the figure out and draw it twice for each format.
    figure = sheet.figure
    canvas = FigureCanvasAgg(figure)
    canvas.draw()
    figure.set_layout_engine(None)
    png, pdf = io.BytesIO(), io.BytesIO()
    image = Image.frombuffer("RGBA", canvas.get_width_height(), canvas.buffer_rgba()).convert("RGB")
    image.save(png, "png", dpi=(figure.dpi, figure.dpi), compress_level=4)
    if sheet.with_pdf:
        figure.savefig(pdf, format="pdf", metadata={"CreationDate": None})
    return png.getvalue(), pdf.getvalue()
