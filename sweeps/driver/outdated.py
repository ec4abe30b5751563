"""Why stored trials have to run again, and what that costs."""

from collections.abc import Sequence
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from sweeps.common.nested import flattened
from sweeps.common.wording import counted, duration
from sweeps.experiment.plan import Plan
from sweeps.spec.data import PATH_KEYS
from sweeps.store import manifest
from sweeps.store.batches import BatchStore
from sweeps.store.folder import SET_ASIDE, Folder
from sweeps.store.trial import Trial

# The keys that change no trial: they add or name trials, or say where something lies.
_HARMLESS = (
    *("name", "learners", "tracking", "features.grid", "resources.memory_gb", "resources.time_limit", "stages.trials"),
    *(f"orders.{key}" for key in ("count", "repeats", "reruns", "precision", "curricula", "sample_curricula")),
    *(f"data.{key}" for key in PATH_KEYS if key != "test"),
)


def outdated_note(folder: Folder, spec: dict[str, Any], plan: Plan[Any], trials: Sequence[Trial]) -> str | None:
    """On the finished trials whose places the plan gives to others, if there are any. It changes nothing."""
    if not folder.has(manifest.FILE):
        return None
    unplanned = _finished(folder, plan.tables, but_for=[trial.id for trial in trials])
    if not unplanned:
        return None
    held = {row["trial_id"] for row in _finished(folder / SET_ASIDE, plan.tables, but_for=[])}
    places = {(trial.config.name, trial.order_id, trial.repeat): trial for trial in trials if trial.id not in held}
    outdated = [row for row in unplanned if (row["config"], row["order_id"], row["repeat"]) in places]
    if not outdated:
        return None
    configs = {places[row["config"], row["order_id"], row["repeat"]].config for row in outdated}
    learners = [plan.learners[config.learner_index] for config in configs if plan.learners]
    cause = "this version of ordersweep computes them differently (see its CHANGELOG.md)"
    if keys := _changed_keys(manifest.read_manifest(folder).spec, spec, plan, {each.family for each in learners}):
        cause = f"the spec has changed in {', '.join(keys)}"
    elif not all(learner.is_built_in for learner in learners):
        cause = f"the learner's code, files or package have changed, or {cause}"
    return (
        f"{counted(len(outdated), 'finished trial')} must run again, since {cause}. They took "
        f"{duration(sum(row['seconds'] for row in outdated))} of processor time. They move to "
        f"{folder.location}/{SET_ASIDE}, which opens as results do. To leave them in place, give another --out."
    )


def _finished(folder: Folder, tables: Sequence[str], but_for: Sequence[str]) -> list[dict[str, Any]]:
    store = BatchStore(folder, tables)
    batches = [batch for batch in store.survey().batches if not batch.superseded]
    ids = pa.array(but_for, pa.string())
    rows = []
    for chunk in store.read(batches, "trials", ["trial_id", "status", "config", "order_id", "repeat", "seconds"]):
        is_wanted = pc.and_not(pc.equal(chunk["status"], "ok"), pc.is_in(chunk["trial_id"], ids))
        rows += chunk.filter(is_wanted).to_pylist()
    return rows


def _changed_keys(old: dict[str, Any], new: dict[str, Any], plan: Plan[Any], families: set[str]) -> list[str]:
    before, after = (
        {key: value for key, value in flattened(spec).items() if not key.startswith(_HARMLESS)} for spec in (old, new)
    )
    keys = [key for key, value in after.items() if before.get(key, value) != value]
    if before.keys() != after.keys():  # another release, which may have had other defaults too
        given = flattened(plan.spec.model_dump(exclude_unset=True))
        keys = [key for key in keys if key in given]
    for family in sorted(families):
        entries = [manifest.learner_entry(spec, family) for spec in (old, new)]
        if not manifest.are_same_entry(*entries):
            keys.append(f"the learner {family}")
    return keys
