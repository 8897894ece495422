"""Connections and transactions, on SQLite or PostgreSQL."""

import logging
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager, nullcontext
from pathlib import Path
from typing import Any

from sqlalchemy import URL, Connection, create_engine, event, make_url
from sqlalchemy.engine import ExceptionContext
from sqlalchemy.orm import Session
from sqlalchemy.pool import PoolProxiedConnection

from app.db.fair_lock import FairLock
from app.db.visibility import restricted
from ml.types import InputError

_PRAGMAS = (
    "PRAGMA busy_timeout = 10000",
    "PRAGMA journal_mode = WAL",
    "PRAGMA synchronous = FULL",
    "PRAGMA foreign_keys = ON",
    "PRAGMA secure_delete = ON",
    "PRAGMA temp_store = MEMORY",
)
_POSTGRES_SETTINGS = (
    "SET lock_timeout = '10s'",
    # A replica that froze, or whose host vanished, must not keep the site's lock.
    "SET idle_in_transaction_session_timeout = '30s'",
)
_POSTGRES_ENGINE: dict[str, Any] = {
    "pool_pre_ping": True,  # so that no request fails on a connection that a restart broke
    "connect_args": {"connect_timeout": 5, "tcp_user_timeout": 15_000},
}
_OLDEST_SQLITE = (3, 35)  # the first with RETURNING


def sqlite_url(path: Path) -> URL:
    return URL.create("sqlite", database=str(path))


class Database:
    def __init__(self, url: str | URL) -> None:
        self.is_sqlite = make_url(url).get_backend_name() == "sqlite"
        if self.is_sqlite and sqlite3.sqlite_version_info < _OLDEST_SQLITE:
            found = ".".join(map(str, sqlite3.sqlite_version_info))
            raise InputError(f"Postern needs SQLite 3.35 or later, and this Python has {found}.")
        self.damage: str | None = None  # what SQLite has found wrong with its file
        self.engine = create_engine(
            url,
            hide_parameters=True,  # they hold names and ciphertexts, which must not reach a log
            pool_size=10,
            pool_timeout=10,
            pool_use_lifo=True,  # the latest connection has the latest pages in its cache
            **({} if self.is_sqlite else _POSTGRES_ENGINE),
        )
        # SQLite makes a waiting writer poll. Waiting on this lock is faster.
        self._writer = FairLock()
        event.listen(self.engine, "connect", self._configure)
        event.listen(self.engine, "handle_error", self._on_error)

    def _configure(self, connection: sqlite3.Connection, _: object) -> None:
        for statement in _PRAGMAS if self.is_sqlite else _POSTGRES_SETTINGS:
            connection.execute(statement)
        connection.commit()

    def _on_error(self, context: ExceptionContext) -> None:
        if _is_corruption(context.original_exception):
            self.damage = str(context.original_exception)

    def find_damage(self, *, thorough: bool = False) -> str | None:
        """Read all of a SQLite file, and return its first fault. `thorough` checks indexes too."""
        if not self.is_sqlite:
            return None
        check = "integrity_check" if thorough else "quick_check"
        try:
            # A new connection, because one from the pool would answer from its cache.
            with closing(sqlite3.connect(str(self.engine.url.database))) as connection:
                found = connection.execute(f"PRAGMA {check}(1)").fetchone()[0]
        except sqlite3.DatabaseError as error:
            if not _is_corruption(error):
                raise
            found = str(error)
        if found != "ok":
            self.damage = found.splitlines()[-1]
            logging.getLogger("postern").error("The database is damaged: %s", self.damage)
        return self.damage

    def close(self) -> None:
        self.engine.dispose()

    def reading(self) -> Session:
        return restricted(self._session())

    def _session(self) -> Session:
        return Session(self.engine, expire_on_commit=False)

    @contextmanager
    def snapshot(self) -> Iterator[Session]:
        """A consistent read of the whole database, which blocks no writer."""
        begin = "BEGIN" if self.is_sqlite else "SET TRANSACTION ISOLATION LEVEL REPEATABLE READ"
        with self._session() as session:
            session.connection().exec_driver_sql(begin)
            yield session

    @contextmanager
    def writing(self) -> Iterator[Session]:
        """A write transaction, committed when the block ends."""
        with self._writer, self._session() as session, session.begin():
            if self.is_sqlite:
                session.connection().exec_driver_sql("BEGIN IMMEDIATE")
            yield session

    @contextmanager
    def writing_lightly(self) -> Iterator[Connection]:
        """A write that does not wait for the disk, for state that a power cut may lose."""
        with self._writer if self.is_sqlite else nullcontext(), self.engine.connect() as connection:
            if not self.is_sqlite:
                with connection.begin():
                    connection.exec_driver_sql("SET LOCAL synchronous_commit = off")
                    yield connection
                return
            driver = connection.connection.cursor()
            driver.execute("PRAGMA synchronous = NORMAL")
            try:
                with connection.begin():
                    yield connection
            finally:
                driver.execute("PRAGMA synchronous = FULL")

    @contextmanager
    def raw_writer(self) -> Iterator[PoolProxiedConnection]:
        """A driver's connection for one writer at a time. It is closed, never pooled again."""
        with self._writer, closing(self.engine.raw_connection()) as connection:
            connection.detach()
            yield connection


def _is_corruption(error: BaseException) -> bool:
    primary_code = getattr(error, "sqlite_errorcode", 0) & 0xFF
    return primary_code in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB)
