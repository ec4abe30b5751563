"""Brings a sweep's runs in MLflow in line with its results, from whatever state an earlier attempt left.

A run is created with the id of its content, filled by calls that are safe to repeat, and ended last. So an ended run
is complete, an open one is filled again, and one whose content is no longer wanted is deleted, but not before its
successor has the notes and tags that its user gave it.
"""

import itertools
import json
import logging
import time
from collections.abc import Iterator
from functools import cached_property

from sweeps.analysis.summary import Summary
from sweeps.common.identity import digest
from sweeps.common.progress import with_progress
from sweeps.reports.saved import PAGE, without_links
from sweeps.store.copies import give_own_id, is_copy
from sweeps.store.reader import Stored
from sweeps.tracking import views
from sweeps.tracking.address import is_database
from sweeps.tracking.client import Client, Experiment, LiveRun
from sweeps.tracking.notes import note_tags, users_note
from sweeps.tracking.process import Connection
from sweeps.tracking.records import LONGEST_NAME, Record, dataset, summary_records
from sweeps.tracking.trials import trial_records, with_curves

log = logging.getLogger(__name__)

_CONTENT = "mlflow.ordersweep.content"  # the UI hides tags that start with "mlflow."
_RECORD = "mlflow.ordersweep.record"
_OUR_TAGS = {"sweep_id", "results", "ordersweep_version", "role", "trial_id", "message", views.RANK, views.SUPERSEDED}
_NAME = "mlflow.runName"
_PARENT = "mlflow.parentRunId"
_SECONDS_PER_TRIAL = {"database": 0.08, "server": 0.18}


class Mirror:
    def __init__(self, connection: Connection, stored: Stored, summary: Summary) -> None:
        self._uri, self._call = connection.uri, connection.call
        self._stored, self._manifest, self._summary = stored, stored.manifest, summary
        self._settings = self._manifest.spec["tracking"]
        self._began = time.time_ns() // 1_000_000
        self._title = ""  # known once the experiment's other sweeps are
        self.n_new_runs = 0

    @property
    def view(self) -> str:
        return views.view_key(self._manifest.sweep_id)

    @cached_property
    def experiment(self) -> Experiment:
        """A deleted experiment keeps its name. Restoring it would bring back all its runs, so we take the next name."""
        wanted = self._settings["experiment"]
        names = itertools.chain([wanted], (f"{wanted} ({number})" for number in itertools.count(2)))
        while True:
            name = next(names)
            experiment = self._call(Client.ensure_experiment, name)
            if not experiment.deleted:
                if name != wanted:
                    log.info("The MLflow experiment %r was deleted: logging to %r.", wanted, name)
                return experiment

    def update(self) -> None:
        while True:
            live = list(self._search("tags.role != 'trial'"))
            if not any(is_copy(self._stored, run.tags["results"]) for run in live if run.tags["role"] == "sweep"):
                break
            give_own_id(self._stored)
        all_sweeps = self._search_all("tags.role = 'sweep'")
        others = [run for run in all_sweeps if run.tags.get("sweep_id") != self._manifest.sweep_id]
        self._mark_superseded(live, others)
        self._title = self._free_title(others)
        parent = self._parent([run for run in live if run.tags["role"] == "sweep"])
        records = summary_records(self._stored, self._summary)
        children = [run for run in live if run.tags["role"] != "sweep"]
        missing, unfinished, outdated = self._reconcile(parent, records, children)
        # By default the newest run comes first, so earlier starts put the runs in the summary's order below the parent.
        positions = {id(record): position for position, record in enumerate(records, start=1)}
        for record in with_progress("MLflow runs", missing):
            self._log(parent, record, unfinished, outdated, parent.started - positions[id(record)])
        self._delete(outdated)
        self._save_views(parent, records)

        folder = self._stored.folder
        files = [name for name in self._summary.files if not name.endswith(".pdf") and folder.has(name)]
        content = digest(self._stored.state, self._summary.findings, files, self._shared_tags)
        wanted = content, self._title, self._summary.outcome.status
        if (parent.tags.get(_CONTENT), parent.tags.get(_NAME), parent.status) != wanted:
            self._finish_parent(parent, files, content)

    @cached_property
    def _shared_tags(self) -> dict[str, str]:
        """Tags of every run, which may change without outdating it."""
        return {"sweep_id": self._manifest.sweep_id, "results": self._stored.folder.location}

    @cached_property
    def _version_tag(self) -> dict[str, str]:
        return {"ordersweep_version": self._manifest.versions.get("ordersweep", "unknown")}

    def _name(self, record: Record) -> str:
        """Charts and comparisons show a run's name alone, so it says which sweep it is of."""
        return f"{record.name[: LONGEST_NAME - len(self._title) - 3]} [{self._title}]"

    def _free_title(self, others: list[LiveRun]) -> str:
        """The sweep's name, with its folder's where that is another, and with more of its path where that is taken."""
        place = self._stored.folder.location
        taken = {run.tags.get(_NAME) for run in others if run.tags.get("results") != place}
        name = self._manifest.name[:50]
        parts = place.split("/")
        ends = ("/".join(parts[-depth:])[-50:] for depth in range(1, len(parts) + 1))
        titles = [name if end == name else f"{name} in {end}" for end in ends]
        return next((title for title in titles if title not in taken), f"{titles[0]} {self._manifest.sweep_id[:6]}")

    def _rank_tag(self, rank: int | None) -> dict[str, str]:
        """Tags sort as text. The sweep's own run has rank 0."""
        if rank is None:
            return {}
        width = len(str(max((run.rank or 0 for run in self._summary.runs), default=0)))
        return {views.RANK: str(rank).zfill(width)}

    def _mark_superseded(self, own: list[LiveRun], others: list[LiveRun]) -> None:
        """A sweep that this one has replaced in its folder is marked, and not deleted: it may only have moved."""
        sweep_id, place = self._manifest.sweep_id, self._stored.folder.location
        for run in (run for run in own if views.SUPERSEDED in run.tags):
            self._call(Client.untag_run, run.id, views.SUPERSEDED)
        for other in others:
            old, is_marked = other.tags.get("sweep_id", ""), views.SUPERSEDED in other.tags
            if other.tags.get("results") == place and old.isalnum() and not is_marked:
                runs = self._search_all(f"tags.sweep_id = '{old}' AND tags.role != 'trial'")
                for run in sorted(runs, key=lambda run: run.id == other.id):  # the sweep's own run vouches for all
                    name = f"(superseded) {run.tags[_NAME].removeprefix('(superseded) ')}"[:LONGEST_NAME]
                    self._call(Client.tag_run, run.id, {views.SUPERSEDED: sweep_id, _NAME: name})

    def _search(self, where: str) -> Iterator[LiveRun]:
        return self._search_all(f"tags.sweep_id = '{self._manifest.sweep_id}' AND {where}")

    def _search_all(self, where: str) -> Iterator[LiveRun]:
        token = None
        while True:
            runs, token = self._call(Client.search, self.experiment.id, where, token)
            yield from runs
            if not token:
                return

    def _create(self, name: str, started: int, tags: dict[str, str]) -> LiveRun:
        tags = self._shared_tags | self._version_tag | tags
        return self._call(Client.create_run, self.experiment.id, name[:LONGEST_NAME], started, tags)

    def _parent(self, live: list[LiveRun]) -> LiveRun:
        if not live:
            self.n_new_runs += 1
            return self._create(self._title, self._began, {"role": "sweep"})
        parent, *twins = sorted(live, key=lambda run: (run.started, run.id))
        for twin in twins:
            self._call(Client.delete_run, twin.id)
        return parent

    def _reconcile(
        self, parent: LiveRun, records: list[Record], live: list[LiveRun]
    ) -> tuple[list[Record], dict[str, LiveRun], dict[str, list[LiveRun]]]:
        """Returns the records to log; the runs begun for them, by content; and the unwanted runs, by their names."""
        wanted = {record.content_id(): record for record in records}
        kept: dict[str, LiveRun] = {}
        outdated: dict[str, list[LiveRun]] = {}
        for run in sorted(live, key=lambda run: (run.status == "RUNNING", run.started, run.id)):
            content = run.tags.get(_CONTENT, "")
            if content not in wanted or content in kept:
                outdated.setdefault(_record_name(run), []).append(run)
                continue
            kept[content] = run
            record = wanted[content]
            tags = self._shared_tags | self._rank_tag(record.rank) | {_PARENT: parent.id, _NAME: self._name(record)}
            if not tags.items() <= run.tags.items():
                self._call(Client.tag_run, run.id, tags)
        unfinished = {content: run for content, run in kept.items() if run.status == "RUNNING"}
        missing = [record for content, record in wanted.items() if content not in kept or content in unfinished]
        return missing, unfinished, outdated

    def _log(
        self,
        parent: LiveRun,
        record: Record,
        unfinished: dict[str, LiveRun],
        outdated: dict[str, list[LiveRun]],
        started: int,
    ) -> None:
        content = record.content_id()
        tags = {"role": record.role, _CONTENT: content, _PARENT: parent.id, _RECORD: record.name[:LONGEST_NAME]}
        tags |= record.tags | self._rank_tag(record.rank)
        earlier = outdated.get(tags[_RECORD], [])
        of_user = "\n\n".join(filter(None, dict.fromkeys(users_note(run.tags) for run in earlier)))
        if of_user or record.outcome.sentences:
            tags |= note_tags(of_user, record.outcome.sentences)
        for run in earlier:
            tags = _users_tags(run) | tags
        run = unfinished.get(content) or self._create(self._name(record), started, tags)
        self._call(Client.log_values, run, record.params, record.points())
        self._call(Client.log_dataset, run.id, dataset(self._manifest))
        self._call(Client.end_run, run.id, record.outcome.status)
        self.n_new_runs += 1

    def _delete(self, outdated: dict[str, list[LiveRun]]) -> None:
        for run in itertools.chain(*outdated.values()):
            self._call(Client.delete_run, run.id)

    def _save_views(self, parent: LiveRun, records: list[Record]) -> None:
        ours = {
            views.TAG + self.view: views.sweep_view(self._manifest.sweep_id, self._title, parent.started, records),
            views.TAG + "all-sweeps": views.all_sweeps_view(),
        }
        for key, view in ours.items():
            if self.experiment.tags.get(key) != view:
                self._call(Client.tag_experiment, self.experiment.id, key, view)
        for key in views.surplus_views({key: tag for key, tag in self.experiment.tags.items() if key not in ours}):
            self._call(Client.untag_experiment, self.experiment.id, key)

    def _finish_parent(self, parent: LiveRun, files: list[str], content: str) -> None:
        """The parent's content id is set last: it vouches for the artifacts and the trials' runs."""
        if parent.tags.get(_CONTENT):
            self._call(Client.tag_run, parent.id, {_CONTENT: ""})
        tags = {_NAME: self._title, "kind": self._manifest.kind}
        tags |= self._rank_tag(0)
        tags |= note_tags(users_note(parent.tags), [*self._summary.outcome.sentences, *self._summary.findings])
        self._call(Client.tag_run, parent.id, self._shared_tags | self._version_tag | tags)
        self._call(Client.log_dataset, parent.id, dataset(self._manifest))
        spec = json.dumps(self._manifest.spec, indent=2, ensure_ascii=False)
        self._call(Client.log_file, parent.id, "spec.json", spec.encode())
        for name in files:
            file = self._stored.folder.read(name)
            self._call(Client.log_file, parent.id, name, without_links(file) if name == PAGE else file)
        if parent.started != self._began:  # an earlier report may have had other figures
            for folder in ("figures", "tables", "orders"):
                self._call(Client.delete_other_files, parent.id, folder, files)
            if PAGE not in files:
                self._call(Client.delete_file, parent.id, PAGE)
        self._update_trials(parent)
        self._call(Client.end_run, parent.id, self._summary.outcome.status)
        self._call(Client.tag_run, parent.id, {_CONTENT: content})

    def _update_trials(self, parent: LiveRun) -> None:
        records = trial_records(self._stored) if self._settings["every_trial"] else []
        missing, unfinished, outdated = self._reconcile(parent, records, list(self._search("tags.role = 'trial'")))
        if missing:
            seconds = len(missing) * _SECONDS_PER_TRIAL["database" if is_database(self._uri) else "server"]
            log.warning(
                "tracking.every_trial: logging %s trials as MLflow runs takes about %s. The results are stored.",
                f"{len(missing):,}",
                f"{seconds / 60:.0f} min" if seconds > 90 else f"{max(seconds, 1):.0f} s",
            )
        for record in with_progress("MLflow trials", with_curves(self._stored, missing), len(missing)):
            self._log(parent, record, unfinished, outdated, parent.started - len(self._summary.runs) - 1)
        self._delete(outdated)


def _record_name(run: LiveRun) -> str:
    """The name of the record that it was logged for, which its own name has before the sweep's title."""
    return run.tags.get(_RECORD) or run.tags.get(_NAME, "").rpartition(" [")[0]


def _users_tags(run: LiveRun) -> dict[str, str]:
    return {key: value for key, value in run.tags.items() if not key.startswith("mlflow.") and key not in _OUR_TAGS}
