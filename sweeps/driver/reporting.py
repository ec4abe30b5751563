"""From stored trials to their kind's analysis and the report."""

import pkgutil

from sweeps.analysis.summary import Summary
from sweeps.reports.saved import read_summary
from sweeps.spec.kinds import KINDS
from sweeps.store.reader import Stored


def rebuild_report(stored: Stored) -> Summary:
    from sweeps.reports.build import write_report

    kind = pkgutil.resolve_name(KINDS[stored.manifest.kind].path)
    return write_report(stored, pkgutil.resolve_name(kind.analysis)(stored))


def current_summary(stored: Stored) -> Summary:
    """The saved summary, unless the trials have changed since or a file of the report is gone."""
    saved = read_summary(stored.folder)
    if saved and saved.state == stored.state and all(map(stored.folder.has, saved.files)):
        return saved
    return rebuild_report(stored)
