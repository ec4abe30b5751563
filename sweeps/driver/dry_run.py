"""What `--dry-run` prints: how the data was read, and how much work and space the sweep needs."""

from typing import TYPE_CHECKING

from sweeps.store import manifest
from sweeps.store.folder import Folder
from sweeps.store.reader import Stored

if TYPE_CHECKING:
    from sweeps.driver.sweep import Sweep

# Compressed sizes, measured on curves of 30 to 2,000 scores.
_BYTES_PER_ROW = 2.4
_BYTES_PER_TRIAL = 50


def describe(sweep: "Sweep", folder: Folder, rerun: bool) -> list[str]:
    facts, plan = sweep.manifest.data, sweep.plan
    n_stored = 0
    if folder.has(manifest.FILE) and not rerun:
        trials = Stored(folder).trials
        n_stored = len({trial.id for trial in plan} & set(trials["trial_id"][trials["status"] == "ok"]))
    n_rows = sum(map(sweep.kind.count_rows, plan))
    megabytes = (n_rows * _BYTES_PER_ROW + len(plan) * _BYTES_PER_TRIAL) / 1e6
    counts = ", ".join(f"{label} ({n:,})" for label, n in zip(sweep.manifest.classes, facts.class_counts, strict=True))
    data = [
        f"Data: {facts.name}, {facts.n_rows:,} rows, {facts.n_features:,} features, {len(facts.class_counts)} classes",
        f"Classes: {counts}",
        *facts.notes,
        *(f"Features{each.name and ' ' + each.name}: {each.describe()}" for each in sweep.kind.settings),
    ]
    return [
        *(data if facts.n_rows else [f"Data: none, but {len(facts.class_counts):,} classes"]),
        *sweep.kind.describe(plan),
        *([f"Reruns: {len(sweep.reruns):,} runs besides the trials, to tell order from chance"] * bool(sweep.reruns)),
        f"Plan: {len(plan):,} trials of {len(sweep.manifest.configs):,} configurations; {n_stored:,} already stored",
        f"Results: about {n_rows + len(plan):,} rows and {max(megabytes, 0.1):,.1f} MB, in {folder.location}",
    ]
