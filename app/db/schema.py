"""Migrating a database to this release's schema."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from alembic import command
from alembic.config import Config
from alembic.migration import MigrationContext
from alembic.script import ScriptDirectory
from sqlalchemy.orm import Session

from app.db.database import Database

_APP = Path(__file__).resolve().parent.parent
_MIGRATION_LOCK = 0x706F7374


@contextmanager
def migrating(database: Database, to: str = "head") -> Iterator[Session]:
    """Migrate, one process at a time, and yield that transaction. A failure undoes both."""
    with database.writing() as session:
        config = _alembic()
        config.attributes["connection"] = connection = session.connection()
        if not database.is_sqlite:
            connection.exec_driver_sql("SET LOCAL lock_timeout = 0")
            connection.exec_driver_sql(f"SELECT pg_advisory_xact_lock({_MIGRATION_LOCK})")
        command.upgrade(config, to)
        yield session


def schema_versions(database: Database) -> tuple[str | None, str | None]:
    """The database's schema version (None if it is empty), and this release's."""
    with database.engine.connect() as connection:
        stored = MigrationContext.configure(connection).get_current_revision()
    return stored, ScriptDirectory.from_config(_alembic()).get_current_head()


def _alembic() -> Config:
    packaged, config = _APP / "migrations", Config()
    folder = packaged if packaged.is_dir() else _APP.parent / "migrations"
    config.set_main_option("script_location", str(folder).replace("%", "%%"))
    return config
