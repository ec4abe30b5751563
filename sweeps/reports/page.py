"""report.html: one file that needs no other, and makes no request."""

import base64
import json
from collections.abc import Iterator, Sequence
from importlib import resources
from typing import Any

import jinja2
import pandas as pd

from sweeps.analysis.summary import Analysis, Cell, Column, Table
from sweeps.common.uris import without_credentials
from sweeps.reports.cells import printable, text_rows
from sweeps.reports.figures import Picture
from sweeps.store.reader import Stored

_MOST_ROWS = 500
_MOST_UNFOLDED = 14  # of more tables, only those that the terminal shows start open
_MOST_MESSAGES = 20
_MOST_NAMED = 5
_LONGEST_MESSAGE = 1500


def as_html(stored: Stored, analysis: Analysis, pictures: Sequence[Picture]) -> bytes:
    manifest, trials = stored.manifest, stored.trials
    failed = trials[trials["status"] != "ok"]
    failures = _failures(failed)
    environment = jinja2.Environment(
        autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    environment.filters.update(
        printable=printable,
        text_rows=text_rows,
        thousands="{:,}".format,
        base64=lambda content: base64.b64encode(content).decode(),
    )
    template = environment.from_string(resources.files(__package__).joinpath("page.html").read_text("utf-8"))
    return template.render(
        manifest=manifest,
        n_ok=len(trials) - len(failed),
        n_failed=len(failed),
        analysis=analysis,
        pictures=pictures,
        most_rows=_MOST_ROWS,
        most_unfolded=_MOST_UNFOLDED,
        classes=_class_table(manifest.classes, manifest.data.class_counts),
        settings=list(_settings(manifest.spec)),
        failures=failures[:_MOST_MESSAGES],
        other_failures=failures[_MOST_MESSAGES:],
    ).encode()


def _class_table(classes: Sequence[str], counts: Sequence[int]) -> Table:
    columns = [Column(title="Class"), Column(title="Rows", style="integer")]
    rows: list[list[Cell]] = [[label, count] for label, count in zip(classes, counts, strict=True)]
    return Table(name="classes", title="Classes", columns=columns, rows=rows)


def _settings(value: Any, key: str = "") -> Iterator[tuple[str, str]]:
    """The spec as dotted keys, less those that are not set.

    >>> list(_settings({"seed": 0, "data": {"label": None}, "learners": [{"grid": {"l2": [0, 1]}}]}))
    [('seed', '0'), ('learners.0.grid.l2', '[0, 1]')]
    """
    if isinstance(value, list) and all(isinstance(item, dict) for item in value):
        value = dict(enumerate(value))
    if isinstance(value, dict):
        for name, item in value.items():
            yield from _settings(item, f"{key}.{name}" if key else name)
    elif value is not None:
        yield key, json.dumps(value, ensure_ascii=False)


def _failures(failed: pd.DataFrame) -> list[dict[str, Any]]:
    """The failed trials by message, the most frequent first."""
    failures = []
    for message, trials in failed.groupby(failed["message"].fillna(""), sort=False):
        named = trials.head(_MOST_NAMED)
        text = without_credentials(message)
        if len(text) > _LONGEST_MESSAGE:
            text = f"{text[: _LONGEST_MESSAGE // 2]} … {text[-_LONGEST_MESSAGE // 2 :]}"
        names = list(dict.fromkeys(named["config"] + " (" + named["order_id"] + ")"))
        failures.append({"message": text, "count": len(trials), "names": names})
    return sorted(failures, key=lambda failure: -failure["count"])
