"""report.html, one file that needs no other and makes no request, and its opening for a notebook."""

import base64
import json
import re
import shlex
from collections.abc import Mapping, Sequence
from typing import Any

import jinja2
import pandas as pd

from sweeps.analysis import style
from sweeps.analysis.summary import Analysis, Summary
from sweeps.analysis.tabulation import tabulate
from sweeps.common.nested import flattened
from sweeps.common.uris import without_credentials
from sweeps.reports.cells import RIGHT_TO_LEFT, printable, shown_columns, text_rows
from sweeps.reports.figures import Picture
from sweeps.reports.glossary import explanations
from sweeps.reports.saved import loading_line
from sweeps.store.reader import Stored

_MOST_MESSAGES = 20
_MOST_NAMED = 5
_LONGEST_MESSAGE = 1500
_MOST_HELD_BYTES = 300_000  # of a file that the page holds
_UNBROKEN = re.compile(r"(->|(?<==)-?\d[\d.]{0,12}(?:e-?\d+)?)")  # an arrow, or a setting's number


def as_html(stored: Stored, analysis: Analysis, pictures: Sequence[Picture], files: Mapping[str, bytes]) -> bytes:
    """`files` are the report's others. The page holds those that it links to, so that it can be sent alone."""
    manifest, trials = stored.manifest, stored.trials
    sizes = zip(manifest.classes, manifest.data.class_counts, strict=True)
    classes = tabulate("classes", "Classes", ({"Class": label, "Rows": n or None} for label, n in sizes), "")
    curricula = trials["order_id"][trials["order_source"] == "curriculum"]
    failures = _failures(trials[trials["status"] != "ok"])
    return _filled(
        "page.html",
        stored,
        analysis=analysis,
        sections={name: each for name, each in analysis.sections.items() if each.findings or each.tables or each.plots},
        explanations=explanations(analysis, {name.rpartition("/")[2] for name in curricula}),
        warnings=stored.warnings[:_MOST_MESSAGES],
        pictures={picture.plot.name: picture for picture in pictures},
        links={name: data_link(name, content) for name, content in files.items() if not name.endswith(".png")},
        loading_line=loading_line(stored.folder.location, analysis.summary("", [])),
        lacks_letters=style.lacks_letters([*manifest.classes, *manifest.domains, *manifest.configs]),
        report_command=shlex.join(["sweeps", "report", stored.folder.location]),
        classes=classes,
        settings=_settings(manifest.spec),
        failures=failures[:_MOST_MESSAGES],
        other_failures=failures[_MOST_MESSAGES:],
    ).encode()


def data_link(name: str, content: bytes) -> str | None:
    """An address that holds the file itself. None for a large one."""
    if len(content) > _MOST_HELD_BYTES:
        return None
    media_type = "application/pdf" if name.endswith(".pdf") else "text/plain"
    return f"data:{media_type};base64,{base64.b64encode(content).decode()}"


def as_notebook_output(stored: Stored, summary: Summary) -> str:
    """The answers and the table, without a style of their own."""
    return _filled("notebook.html", stored, analysis=summary)


def _filled(template: str, stored: Stored, **values: Any) -> str:
    n_ok = int((stored.trials["status"] == "ok").sum())
    return from_template(template, manifest=stored.manifest, n_ok=n_ok, n_failed=len(stored.trials) - n_ok, **values)


def from_template(template: str, **values: Any) -> str:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("sweeps.reports"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(
        printable=printable,
        pieces=_UNBROKEN.split,
        by_direction=RIGHT_TO_LEFT.split,
        shown_columns=shown_columns,
        text_rows=text_rows,
        thousands="{:,}".format,
        base64=lambda content: base64.b64encode(content).decode(),
    )
    return environment.get_template(template).render(**values)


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
