"""Read access to a results folder, for the analyses, the tracker and `sweeps.load`."""

import hashlib
import logging
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from functools import cached_property

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from sweeps.common.arrays import Floats
from sweeps.common.named_scores import NamedScores
from sweeps.common.wording import counted
from sweeps.errors import RunError
from sweeps.store import set_aside
from sweeps.store.batches import BatchStore, Survey
from sweeps.store.folder import RERUNS, SET_ASIDE, Folder
from sweeps.store.manifest import read_manifest
from sweeps.store.schemas import SCHEMAS

CLASS_IMAGES = "class_images.parquet"
_ATTEMPTS = 5  # at reading files that a running sweep keeps replacing
log = logging.getLogger(__name__)


class Stored:
    """The trials that were committed when this was opened. They stay readable when a later run moves their rows."""

    def __init__(self, folder: Folder) -> None:
        self.folder = folder
        owner = set_aside.owner_of(folder)
        self.manifest = set_aside.manifest_of(folder, owner) if owner else read_manifest(folder)
        self._store = BatchStore(folder, self.manifest.tables)
        survey, trial_rows = _with_trials(self._store)
        self._batches, self._trial_rows = survey.batches, _each_once(trial_rows)
        reruns = owner / RERUNS / SET_ASIDE if owner else folder / RERUNS
        self._rerun_rows = _each_once(_with_trials(BatchStore(reruns, ()))[1])
        if owner:
            self.manifest, self._trial_rows = set_aside.told_apart(self.manifest, self._batches, self._trial_rows)
        for file in survey.damaged:
            log.warning("%s/%s is damaged: its trials are left out until a rerun redoes them.", folder.location, file)

    @cached_property
    def state(self) -> str:
        """Changes whenever the manifest or the stored trials do."""
        names = [*self._trial_rows, *self._rerun_rows]
        manifest = self.manifest.model_dump_json(exclude_unset=True)  # a later release's new keys change nothing
        return hashlib.sha256("".join([manifest, *names]).encode()).hexdigest()[:20]

    @cached_property
    def trials(self) -> pd.DataFrame:
        """All trials, failed too, by configuration as in the spec, then by order (`random-2` before `random-10`)."""
        trials = _as_frame("trials", self._trial_rows.values())
        rank = {config: position for position, config in enumerate(self.manifest.configs)}
        order_ids = sorted(trials["order_id"].unique(), key=lambda order_id: (len(order_id), order_id))
        keys = pd.DataFrame(
            {
                "config": trials["config"].map(rank),
                "start": trials["start"],
                "source": trials["order_source"],
                "order": trials["order_id"].map({order_id: position for position, order_id in enumerate(order_ids)}),
                "repeat": trials["repeat"],
            }
        )
        return trials.loc[keys.sort_values(list(keys)).index].reset_index(drop=True)

    @cached_property
    def reruns(self) -> pd.DataFrame:
        """The runs that repeat an order under another seed and shuffle, with the columns of `trials`."""
        reruns = _as_frame("trials", self._rerun_rows.values())
        return reruns.sort_values(["config", "start", "order_id"], ignore_index=True)

    @property
    def warnings(self) -> list[str]:
        """What finished trials noticed about their learners, once for each configuration."""
        noted = self.trials[(self.trials["status"] == "ok") & (self.trials["message"].fillna("") != "")]
        counts = noted.groupby(["config", "message"], sort=False).size()
        return [f"{config}, in {counted(count, 'trial')}: {message}" for (config, message), count in counts.items()]

    @property
    def has_tasks(self) -> bool:
        """Whether classes arrive step by step."""
        return bool(self.trials["task_sizes"].notna().any())

    @property
    def curve_columns(self) -> tuple[str, str]:
        """The two that are drawn as a trial's curve. A user's function does not say how many rows it has taught."""
        progress = "n_samples"
        if self.manifest.own_training:
            progress = "step" if self.manifest.domains else "n_classes"
        scoring = self.manifest.spec.get("scoring", {})
        if not NamedScores.of(self.manifest.domains, scoring).are_accuracies:
            return progress, "score"
        if scoring.get("prequential"):
            return progress, "error_prequential"
        return progress, "error_seen" if self.has_tasks else "error_all"

    def rows_of(self, table: str, trial_ids: Iterable[str]) -> "pd.DataFrame":
        """Those trials' rows of a table that may be too large to read whole."""
        wanted = pa.array(list(trial_ids), pa.string())
        chunks = [each.filter(pc.is_in(each["trial_id"].cast(pa.string()), wanted)) for each in self.stream(table)]
        return (pa.concat_tables(chunks) if chunks else SCHEMAS[table].empty_table()).to_pandas()

    def stream(self, table: str, columns: Sequence[str] | None = None) -> Iterator[pa.Table]:
        """A table in chunks of bounded size. Each holds whole trials, and a trial's rows are together and in order."""
        moved: set[tuple[str, float]] = set()
        for batch in self._batches:
            try:
                parts, own = self._store.read([batch], table, columns), self._trial_rows[batch.name]
                yield from parts if own.num_rows == batch.rows["trials"] else _only(parts, own["trial_id"].to_pylist())
            except FileNotFoundError:
                moved |= _finished(self._trial_rows[batch.name])
        for _ in range(_ATTEMPTS if moved else 0):
            with suppress(FileNotFoundError):
                yield from self._found_again(moved, table, columns)
            if not moved:
                return
        if moved:
            raise RunError(f"{len(moved):,} trials are gone from {self.folder.location}. Load it again.")

    def _found_again(
        self, moved: set[tuple[str, float]], table: str, columns: Sequence[str] | None
    ) -> Iterator[pa.Table]:
        """The rows of trials that were compacted or set aside since. Each one found leaves `moved`."""
        for store in (self._store, BatchStore(self.folder / SET_ASIDE, self.manifest.tables)):
            survey, trial_rows = _with_trials(store)
            for batch in survey.batches:
                if held := moved & _finished(trial_rows[batch.name]):
                    yield from _only(store.read([batch], table, columns), [trial_id for trial_id, _ in held])
                    moved -= held

    def frame(self, table: str) -> pd.DataFrame:
        """A whole table in memory."""
        return _as_frame(table, self.stream(table))


def _with_trials(store: BatchStore) -> tuple[Survey, dict[str, pa.Table]]:
    """A survey, and the table `trials` of each of its batches."""

    def attempt() -> tuple[Survey, dict[str, pa.Table]]:
        survey = store.survey()
        return survey, {batch.name: pa.concat_tables(store.read([batch], "trials")) for batch in survey.batches}

    for _ in range(_ATTEMPTS):
        with suppress(FileNotFoundError):
            survey, trial_rows = attempt()
            if not survey.damaged:  # as a batch seems while it is being replaced
                return survey, trial_rows
    return attempt()


def _each_once(trial_rows: dict[str, pa.Table]) -> dict[str, pa.Table]:
    """Folders that were merged by copying may hold a trial twice. The first that did not fail counts."""
    if len(trial_rows) < 2:
        return trial_rows
    rows = pa.concat_tables(each.select(["trial_id", "status"]) for each in trial_rows.values()).to_pandas()
    is_kept = ~rows.sort_values("status", ascending=False, kind="stable").duplicated("trial_id").sort_index().to_numpy()
    masks = np.split(is_kept, np.cumsum([each.num_rows for each in trial_rows.values()])[:-1])
    return {name: each.filter(mask) for (name, each), mask in zip(trial_rows.items(), masks, strict=True)}


def _only(parts: Iterable[pa.Table], trial_ids: list[str]) -> Iterator[pa.Table]:
    kept = (part.filter(pc.is_in(part["trial_id"], pa.array(trial_ids, pa.string()))) for part in parts)
    return (part for part in kept if part.num_rows)


def _finished(trials: pa.Table) -> set[tuple[str, float]]:
    """Each one's id and time. The time tells it from a later run of the same trial."""
    rows = trials.filter(pc.equal(trials["status"], "ok"))
    return set(zip(rows["trial_id"].to_pylist(), rows["seconds"].to_pylist(), strict=True))


def _as_frame(table: str, parts: Iterable[pa.Table]) -> pd.DataFrame:
    schema = SCHEMAS[table]
    return pa.concat_tables([schema.empty_table(), *(part.cast(schema) for part in parts)]).to_pandas()


def read_class_images(folder: Folder) -> Floats | None:
    """The mean training image of each class, where the rows are images and the file is sound."""
    with suppress(FileNotFoundError, pa.ArrowInvalid), folder.open(CLASS_IMAGES) as source:
        return np.array(pq.read_table(source, columns=["pixels"])["pixels"].to_pylist())
    return None
