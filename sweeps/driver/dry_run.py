"""What `--dry-run` prints: how the data was read, and how much work, time and space the sweep needs."""

from typing import TYPE_CHECKING

from sweeps.common.wording import counted
from sweeps.driver.forecast import Forecast
from sweeps.execution.executors import Executors
from sweeps.store import manifest
from sweeps.store.folder import Folder
from sweeps.store.reader import Stored

if TYPE_CHECKING:
    from sweeps.driver.sweep import Sweep

# Compressed sizes, measured on curves of 30 to 2,000 scores.
_BYTES_PER_ROW = 2.4
_BYTES_PER_TRIAL = 50


def describe(sweep: "Sweep", folder: Folder, executors: Executors, rerun: bool) -> list[str]:
    facts, trials = sweep.manifest.data, sweep.trials
    stored: set[str] = set()
    if folder.has(manifest.FILE) and not rerun:
        results = Stored(folder)
        stored = {
            each for runs in (results.trials, results.reruns) for each in runs["trial_id"][runs["status"] == "ok"]
        }
    n_stored = sum(trial.id in stored for trial in trials)
    pending = [trial for trial in (*trials, *sweep.reruns) if trial.id not in stored]
    n_rows = sum(map(sweep.plan.count_rows, trials))
    megabytes = (n_rows * _BYTES_PER_ROW + len(trials) * _BYTES_PER_TRIAL) / 1e6
    counts = ", ".join(f"{label} ({n:,})" for label, n in zip(sweep.manifest.classes, facts.class_counts, strict=True))
    data = [
        f"Data: {facts.name}, {facts.n_rows:,} rows, {counted(facts.n_features, 'feature')}, "
        f"{len(facts.class_counts)} classes",
        f"Classes: {counts}",
        *facts.notes,
        *(f"Features{each.name and ' ' + each.name}: {each.describe()}" for each in sweep.plan.settings),
    ]
    domains = sweep.manifest.domains
    units = f"{len(domains):,} domains" if domains else f"{len(facts.class_counts):,} classes"
    return [
        *(data if facts.n_rows else [f"Data: none, but {units}"]),
        *sweep.plan.describe(trials),
        *(
            [f"Reruns: {len(sweep.reruns):,} runs besides the trials, to tell order from chance"]
            if sweep.reruns
            else []
        ),
        f"Plan: {len(trials):,} trials of {len(sweep.manifest.configs):,} configurations; {n_stored:,} already stored",
        *([f"Outdated: {note}"] if not rerun and (note := sweep.outdated_note(folder)) else []),
        f"Results: about {n_rows + len(trials):,} rows and {max(megabytes, 0.1):,.1f} MB, in {folder.location}",
        *(Forecast(sweep.plan, pending, executors, thorough=True).lines() if n_stored < len(trials) else ()),
    ]
