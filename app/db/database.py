"""Connections, transactions and migration."""

import sqlite3
import threading
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from alembic import command
from alembic.config import Config
from sqlalchemy import create_engine, event
from sqlalchemy.orm import Session

_APP = Path(__file__).resolve().parent.parent
_PRAGMAS = (
    "busy_timeout = 10000",
    "journal_mode = WAL",
    "synchronous = FULL",
    "foreign_keys = ON",
    "secure_delete = ON",
    "temp_store = MEMORY",
)
_PERSONAL_TABLES = ("employees", "lost_badges")


class Database:
    def __init__(self, url: str) -> None:
        # Parameters hold names and ciphertexts, which must not reach a log through an error.
        self.engine = create_engine(url, hide_parameters=True, max_overflow=40)
        self._is_sqlite = self.engine.dialect.name == "sqlite"
        # SQLite makes a second writer poll; a lock hands over at once.
        self._writer = threading.Lock()
        if self._is_sqlite:
            event.listen(self.engine, "connect", _configure_sqlite)

    def reading(self) -> Session:
        return Session(self.engine, expire_on_commit=False)

    @contextmanager
    def writing(self) -> Iterator[Session]:
        """Commits on leaving, so nothing is answered before it is stored."""
        with self._writer, self.reading() as session, session.begin():
            if self._is_sqlite:
                session.connection().exec_driver_sql("BEGIN IMMEDIATE")
            yield session

    def scrub(self) -> bool:
        """Leave nothing of deleted rows in SQLite's files. False if a reader is in the way.

        secure_delete misses the stale copies that rebalancing leaves in a page's unused space,
        so the tables with names and wrapped keys are written afresh.
        """
        if not self._is_sqlite:
            return True
        with self._writer, closing(self.engine.raw_connection()) as pooled:
            pooled.detach()  # it will have foreign keys off
            cursor = pooled.cursor()
            for statement in ("PRAGMA foreign_keys = OFF", "BEGIN IMMEDIATE"):
                cursor.execute(statement)
            for table in _PERSONAL_TABLES:
                cursor.execute(f"CREATE TEMP TABLE kept AS SELECT * FROM {table}")
                cursor.execute(f"DELETE FROM {table}")
                cursor.execute(f"INSERT INTO {table} SELECT * FROM kept")
                cursor.execute("DROP TABLE kept")
            pooled.commit()
            cursor.execute("PRAGMA busy_timeout = 250")  # doors wait meanwhile
            cursor.execute("PRAGMA wal_checkpoint(TRUNCATE)")
            return cursor.fetchall()[0][0] == 0

    def migrate(self) -> None:
        packaged, config = _APP / "migrations", Config()
        folder = packaged if packaged.is_dir() else _APP.parent / "migrations"
        config.set_main_option("script_location", str(folder).replace("%", "%%"))
        with self.writing() as session:
            config.attributes["connection"] = session.connection()
            command.upgrade(config, "head")


def _configure_sqlite(connection: sqlite3.Connection, _: object) -> None:
    for pragma in _PRAGMAS:
        connection.execute(f"PRAGMA {pragma}")
