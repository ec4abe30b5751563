"""report.html: one file that needs no other, and makes no request."""

import base64
import json
from collections.abc import Sequence
from importlib import resources
from typing import Any

import jinja2
import pandas as pd

from sweeps.analysis.summary import Analysis
from sweeps.analysis.tabulation import tabulate
from sweeps.common.nested import flattened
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
    sizes = zip(manifest.classes, manifest.data.class_counts, strict=True)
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
        warnings=stored.warnings[:_MOST_MESSAGES],
        pictures=pictures,
        most_rows=_MOST_ROWS,
        most_unfolded=_MOST_UNFOLDED,
        classes=tabulate("classes", "Classes", ({"Class": label, "Rows": count or None} for label, count in sizes), "")[
            0
        ],
        settings=_settings(manifest.spec),
        failures=failures[:_MOST_MESSAGES],
        other_failures=failures[_MOST_MESSAGES:],
    ).encode()


def _settings(spec: dict[str, Any]) -> list[tuple[str, str]]:
    """The spec as dotted keys, less those that are not set."""
    leaves = flattened(spec | {"learners": dict(enumerate(spec.get("learners", ())))})
    return [(key, json.dumps(value, ensure_ascii=False)) for key, value in leaves.items() if value not in (None, [])]


def _failures(failed: pd.DataFrame) -> list[dict[str, Any]]:
    """The failed trials by message, the most frequent first."""
    failures = []
    for message, trials in failed.groupby(failed["message"].fillna(""), sort=False):
        named = trials.head(_MOST_NAMED)
        text = without_credentials(message)
        if len(text) > _LONGEST_MESSAGE:
            text = f"{text[: _LONGEST_MESSAGE // 2]} … {text[-_LONGEST_MESSAGE // 2 :]}"
        names = list(dict.fromkeys(named["config"] + " (" + named["order_id"] + ")"))
        first = trials["traceback"].dropna().head(1)
        failures.append(
            {"traceback": without_credentials("".join(first)), "message": text, "count": len(trials), "names": names}
        )
    return sorted(failures, key=lambda failure: -failure["count"])
