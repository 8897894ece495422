"""The storage side of a site: its settings, database, encryption keys and clock."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cache

from sqlalchemy import URL, Table, Update, bindparam, inspect, make_url, select, update
from sqlalchemy.exc import SQLAlchemyError
from sqlalchemy.orm import Session
from sqlalchemy.orm.attributes import set_committed_value

from app.db.crypto import Cipher
from app.db.database import Database, sqlite_url
from app.db.schema import MigrationError, migrating
from app.db.scrubbing import scrub
from app.db.tables.base import Base
from app.db.tables.site import SiteState
from app.services.storage.journal import capture, tables
from app.services.storage.journal.file import Journal
from app.services.storage.models import checksum_of
from app.services.storage.secret_files import create_master, open_master
from app.services.storage.vault import Vault
from app.settings import Settings
from ml.models.shipped import SHIPPED_MODEL
from ml.types import InputError

Clock = Callable[[], datetime]
_LOCKED_STATE = select(SiteState).with_for_update()


@dataclass(frozen=True)
class Write:
    """A transaction that holds the site's lock."""

    db: Session
    state: SiteState
    secret: Cipher
    vault: Vault
    now: datetime

    def next_revision(self) -> int:
        self.state.revision += 1
        return self.state.revision

    def update_quickly(self, row: Base, **values: object) -> None:
        """Set columns that the journal leaves out. A flush takes several times as long."""
        state, table = inspect(row), Base.metadata.tables[row.__tablename__]
        assert state.identity and values.keys().isdisjoint(tables.columns_of(table))
        self.db.connection().execute(_update_by_key(table), values | {"key": state.identity[0]})
        for name, value in values.items():
            set_committed_value(row, name, value)

    def mark_for_scrub(self) -> None:
        self.state.needs_scrub = True
        self.next_revision()


@cache
def _update_by_key(table: Table) -> Update:
    (key,) = table.primary_key
    return update(table).where(key == bindparam("key"))


def database_url(settings: Settings) -> URL:
    url = make_url(settings.database_url or sqlite_url(settings.database_file))
    if (file := settings.database_password_file) and url.get_backend_name() != "sqlite":
        return url.set(password=url.password or file.read_text().rstrip("\r\n"))
    return url


def database_fault(error: Exception) -> InputError:
    hint = ". PostgreSQL needs Postern's `postgres` extra." * isinstance(error, ImportError)
    return InputError(f"Cannot open the database: {error}{hint}")


@contextmanager
def opening_database(settings: Settings) -> Iterator[tuple[Database, Session]]:
    """Open and migrate the database, and yield it with the migration's transaction."""
    try:
        database = Database(database_url(settings))
        with migrating(database) as db:
            yield database, db
    except (SQLAlchemyError, MigrationError, ImportError) as error:
        raise database_fault(error) from error


class Store:
    def __init__(self, settings: Settings, clock: Clock = lambda: datetime.now(UTC)) -> None:
        self.settings, self.now = settings, clock
        settings.data_dir.mkdir(mode=0o700, parents=True, exist_ok=True)
        with opening_database(settings) as (self.database, db):
            self._unlock(db)

    def _unlock(self, db: Session) -> None:
        path = self.settings.key_file
        if (state := db.get(SiteState, 1, with_for_update=True)) is None:
            secret = create_master(path).new_wrapped_key("site")
            checksum = checksum_of(SHIPPED_MODEL.read_bytes())
            state = SiteState(id=1, wrapped_secret=secret, revision=0, model_checksum=checksum)
            db.add(state)
            db.flush()
        self._generation, self._wrapped_secret = state.generation, state.wrapped_secret
        self.vault = Vault(open_master(path, state.wrapped_secret))
        self.secret = self.vault.master.unwrap(state.wrapped_secret, "site")
        self.journal = Journal(self.settings.removals, self.secret, state.generation)

    def close(self) -> None:
        self.database.close()

    @contextmanager
    def writing(self) -> Iterator[Write]:
        withdrawal = None
        try:
            with self.database.writing() as db:
                state = db.scalars(_LOCKED_STATE).one()
                if state.generation != self._generation:
                    raise InputError("A backup was restored under this process. Restart it.")
                if state.wrapped_secret != self._wrapped_secret:  # the encryption key was rotated
                    self.vault.master = open_master(self.settings.key_file, state.wrapped_secret)
                    self._wrapped_secret = state.wrapped_secret
                self.journal.catch_up()
                capture.watch(db)
                yield (write := Write(db, state, self.secret, self.vault, self.now()))
                if db.in_transaction() and (rows := list(capture.changed_rows(db))):
                    state.journal_number = number = state.journal_number + 1
                    self.journal.append(number, self.journal.line(number, write.now, rows))
                    withdrawal = number, self.journal.line(number, write.now, [])
        except BaseException:
            if withdrawal:  # the commit failed, so the entry must not count
                self.journal.append(*withdrawal)
            raise

    def compact_journal(self) -> None:
        """Rewrite it from the database: without erased people, and with other hosts' changes."""
        with self.database.snapshot() as db:
            number = db.scalars(select(SiteState.journal_number)).one()
            entries = self.journal.entries(with_rows=False)
            if [(one.number, one.is_whole) for one in entries] == [(number, True)]:
                return
            rows = tables.read_all(db.connection())
            whole = self.journal.line(number, self.now(), rows, whole=True)
        with self.writing():
            self.journal.replace(number, whole)

    def scrub(self, *, at_any_size: bool = False) -> None:
        """Overwrite deleted data, if `mark_for_scrub` asked. The mark stays until that succeeds."""
        with self.writing() as write:
            is_needed, revision = write.state.needs_scrub, write.state.revision
        if is_needed and scrub(self.database, at_any_size=at_any_size):
            with self.writing() as write:
                write.state.needs_scrub &= write.state.revision != revision
