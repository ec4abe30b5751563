"""Our calls to MLflow. This runs in the tracking process, and takes and returns plain values."""

import shlex
import sqlite3
import tempfile
from collections.abc import Callable
from contextlib import closing, suppress
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import Any

from sweeps.common.uris import without_credentials
from sweeps.errors import RunError
from sweeps.tracking.address import artifact_location, sqlite_file

_PAGE = 200  # runs; a busy server still answers within a second or two


@dataclass(frozen=True)
class Experiment:
    id: str
    deleted: bool
    tags: dict[str, str]


@dataclass(frozen=True)
class LiveRun:
    id: str
    started: int  # milliseconds
    status: str
    tags: dict[str, str]


class Client:
    """Each method makes few requests, so that a long wait for one means a silent store."""

    _client: Any

    def load(self, uri: str) -> None:
        """The slow imports, which say nothing about the store's health."""
        import mlflow

        from sweeps.tracking import mlflow_private

        self._uri, self._mlflow, self._private = uri, mlflow, mlflow_private
        mlflow.set_tracking_uri(uri)

    def check_database(self) -> None:
        """Fail at once where `open` would retry for minutes, or would migrate a store that is not ours to change."""
        import sqlalchemy
        from alembic.migration import MigrationContext

        if file := sqlite_file(self._uri):
            file.parent.mkdir(parents=True, exist_ok=True)
        with sqlalchemy.create_engine(self._uri, poolclass=sqlalchemy.NullPool).connect() as connection:
            tables = sqlalchemy.inspect(connection).get_table_names()
            revision = MigrationContext.configure(connection).get_current_revision()
        # A database on a server may be shared with other programs.
        if not (revision or "experiments" in tables or (file and tables)):
            return
        own, *older = self._private.schema_revisions()
        if revision == own:
            return
        cause, cure = "holds other tables than those of", ""
        if revision in older:
            command = f"mlflow db upgrade {shlex.quote(without_credentials(self._uri))}"
            cause, cure = "is older than", f", or back it up and run `{command}`, after which older versions refuse it"
        elif revision:
            cause, cure = "is newer than", ", or install the MLflow that wrote it"
        raise RunError(
            f"it {cause} MLflow {self._mlflow.__version__}, and is left untouched. "
            f"Log elsewhere with --tracking-uri{cure}"
        )

    def open(self) -> None:
        if file := sqlite_file(self._uri):
            self._create_if_empty(file)
        self._client = self._mlflow.MlflowClient(self._uri)

    def _create_if_empty(self, file: Path) -> None:
        """Make the tables in memory and copy them in one transaction.

        MLflow's migrations leave a store unusable if they are killed or if two processes run them at once.
        """
        any_table = "SELECT 1 FROM sqlite_master"
        name = "file:draft?mode=memory&cache=shared"
        with closing(sqlite3.connect(file, timeout=20, isolation_level=None)) as store:
            if store.execute(any_table).fetchall():
                return
            with closing(sqlite3.connect(name, uri=True)) as draft:
                self._private.create_tables(f"sqlite:///{name}&uri=true", artifact_location(self._uri))
                statements = list(draft.iterdump())[1:-1]  # without its own BEGIN and COMMIT
            store.execute("BEGIN EXCLUSIVE")
            if not store.execute(any_table).fetchall():
                for statement in statements:
                    store.execute(statement)
            store.execute("COMMIT")

    def _write_shared(self, write: Callable[..., None], *args: object) -> None:
        """MLflow looks a row up and then inserts it, which fails if another sweep inserts it in between."""
        try:
            write(*args)
        except self._mlflow.MlflowException:
            write(*args)

    def find_experiment(self, name: str) -> Experiment | None:
        found = self._client.get_experiment_by_name(name)
        return found and Experiment(found.experiment_id, found.lifecycle_stage == "deleted", found.tags)

    def ensure_experiment(self, name: str) -> Experiment:
        while (experiment := self.find_experiment(name)) is None:
            try:
                tags = {"mlflow.experimentKind": "custom_model_development"}
                return Experiment(self._client.create_experiment(name, artifact_location(self._uri), tags), False, tags)
            except self._mlflow.MlflowException:
                if self.find_experiment(name) is None:  # otherwise another sweep made it first
                    raise
        return experiment

    def tag_experiment(self, experiment_id: str, key: str, value: str) -> None:
        self._write_shared(self._client.set_experiment_tag, experiment_id, key, value)

    def untag_experiment(self, experiment_id: str, key: str) -> None:
        try:
            self._client.delete_experiment_tag(experiment_id, key)
        except self._mlflow.MlflowException as error:
            if error.error_code != "RESOURCE_DOES_NOT_EXIST":  # otherwise another sweep removed it first
                raise

    def search(self, experiment_id: str, where: str, token: str | None) -> tuple[list[LiveRun], str | None]:
        """A page of runs, and the token of the next."""
        page = self._client.search_runs([experiment_id], where, max_results=_PAGE, page_token=token)
        return [_live(run) for run in page], page.token

    def create_run(self, experiment_id: str, name: str, started: int, tags: dict[str, str]) -> LiveRun:
        return _live(self._client.create_run(experiment_id, started, tags, name))

    def log_values(self, run: LiveRun, params: dict[str, str], points: list[tuple[str, int, float]]) -> None:
        """Safe to repeat: MLflow stores a point once if its timestamp is the same, so that is the run's start."""
        entities = self._mlflow.entities
        metrics = [entities.Metric(key, value, run.started, step) for key, step, value in points]
        self._client.log_batch(run.id, metrics, [entities.Param(*param) for param in params.items()], synchronous=True)

    def log_dataset(self, run_id: str, dataset: dict[str, str]) -> None:
        entities = self._mlflow.entities
        self._write_shared(self._client.log_inputs, run_id, [entities.DatasetInput(entities.Dataset(**dataset))])

    def log_file(self, run_id: str, name: str, content: bytes) -> None:
        path = PurePosixPath(name)
        with tempfile.TemporaryDirectory() as folder:
            file = Path(folder, path.name)
            file.write_bytes(content)
            self._client.log_artifact(run_id, str(file), "/".join(path.parts[:-1]) or None)

    def delete_other_files(self, run_id: str, folder: str, kept: list[str]) -> None:
        self._delete_files(run_id, folder, lambda path: path not in kept)

    def delete_file(self, run_id: str, name: str) -> None:
        """If the run has it, outside any folder."""
        self._delete_files(run_id, None, lambda path: path == name)

    def _delete_files(self, run_id: str, folder: str | None, is_unwanted: Callable[[str], bool]) -> None:
        files = self._private.get_artifact_repository(self._client.get_run(run_id).info.artifact_uri)
        for file in files.list_artifacts(folder):
            if not file.is_dir and is_unwanted(file.path):
                with suppress(NotImplementedError, self._mlflow.MlflowException):  # Databricks deletes none
                    files.delete_artifacts(file.path)

    def tag_run(self, run_id: str, tags: dict[str, str]) -> None:
        run_tags = [self._mlflow.entities.RunTag(*tag) for tag in tags.items()]
        self._client.log_batch(run_id, tags=run_tags, synchronous=True)

    def untag_run(self, run_id: str, key: str) -> None:
        self._client.delete_tag(run_id, key)

    def end_run(self, run_id: str, status: str) -> None:
        self._client.set_terminated(run_id, status)

    def delete_run(self, run_id: str) -> None:
        self._client.delete_run(run_id)


def _live(run: Any) -> LiveRun:
    return LiveRun(run.info.run_id, run.info.start_time, run.info.status, run.data.tags)
