"""All that we use of MLflow beyond its documented interface. Imported in the tracking process only."""

from pathlib import Path

import mlflow.store.db_migrations
import mlflow.store.tracking.sqlalchemy_workspace_store  # slow, and so loaded here, before any call is timed
from alembic.script import ScriptDirectory
from mlflow.store.artifact.artifact_repository_registry import get_artifact_repository
from mlflow.store.tracking.sqlalchemy_store import SqlAlchemyStore

__all__ = ["create_tables", "get_artifact_repository", "schema_revisions"]


def schema_revisions() -> list[str]:
    """Every revision of the database schema that this MLflow knows, its own first."""
    migrations = ScriptDirectory(Path(mlflow.store.db_migrations.__file__).parent)
    return [script.revision for script in migrations.walk_revisions()]


def create_tables(uri: str, artifact_location: str | None) -> None:
    SqlAlchemyStore(uri, artifact_location)
