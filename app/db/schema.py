"""Migrating a database to this release's schema."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from sqlalchemy import Connection, inspect
from sqlalchemy.orm import Session

from app.db.database import Database

_APP = Path(__file__).resolve().parent.parent
_FOLDER = _APP / "migrations" if (_APP / "migrations").is_dir() else _APP.parent / "migrations"
# A migration's file is named after its version.
_NEWEST = max(path.name.partition("_")[0] for path in _FOLDER.glob("versions/[0-9]*.py"))
_MIGRATION_LOCK = 0x706F7374


class MigrationError(Exception):
    pass


@contextmanager
def migrating(database: Database, to: str = _NEWEST) -> Iterator[Session]:
    """Migrate, one process at a time, and yield that transaction. A failure undoes both."""
    with database.writing() as session:
        connection = session.connection()
        if not database.is_sqlite:
            connection.exec_driver_sql("SET LOCAL lock_timeout = 0")
            connection.exec_driver_sql(f"SELECT pg_advisory_xact_lock({_MIGRATION_LOCK})")
        if _stored_version(connection) != to:
            _upgrade(connection, to)
        yield session


def schema_versions(database: Database) -> tuple[str | None, str]:
    """The database's schema version (None if it is empty), and this release's."""
    with database.engine.connect() as connection:
        return _stored_version(connection), _NEWEST


def _stored_version(connection: Connection) -> str | None:
    if not inspect(connection).has_table("alembic_version"):
        return None
    return connection.exec_driver_sql("SELECT version_num FROM alembic_version").scalar()


def _upgrade(connection: Connection, to: str) -> None:
    # Alembic is slow to import, and most starts have nothing to migrate.
    from alembic import command
    from alembic.config import Config
    from alembic.util import CommandError

    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", str(_FOLDER).replace("%", "%%"))
    try:
        command.upgrade(config, to)
    except CommandError as error:
        raise MigrationError(error) from error
