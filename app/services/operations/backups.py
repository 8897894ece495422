"""Backup and restore. A backup is a SQLite file of the site's tables, whatever the site runs on."""

import shutil
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from sqlalchemy import delete, insert, select
from sqlalchemy.exc import DatabaseError, OperationalError, SQLAlchemyError
from sqlalchemy.orm import Session

from app.db.crypto import DAMAGED
from app.db.database import Database, sqlite_url
from app.db.schema import migrating
from app.db.tables.auth import Ticket
from app.db.tables.base import Base, new_uid
from app.db.tables.site import SiteState
from app.policy.roles import HOST
from app.services.audit.chain import record_change
from app.services.audit.integrity import rewind_checkpoints
from app.services.doors.visits import forget_faces
from app.services.operations.restoring.present import BACKUP_MADE, find_present
from app.services.operations.restoring.reconcile import Reconciled, reconcile
from app.services.storage.journal.file import Entry
from app.services.storage.journal.tables import read_all
from app.services.storage.store import Store, opening_database
from app.settings import Settings
from ml.progress import track
from ml.types import InputError

_ROWS_AT_ONCE = 200  # a photo's row is about 200 kB


@dataclass(frozen=True)
class Restored:
    events: int
    reconciled: Reconciled


def back_up(store: Store, file: Path) -> None:
    """Write a consistent snapshot while the site serves. The file appears only once complete."""
    if file.exists():
        raise InputError(f"{file} exists already.")
    with _writing_to(file.parent), tempfile.TemporaryDirectory(dir=file.parent) as folder:
        (partial := Path(folder, "backup")).touch(0o600)
        with (
            closing(Database(sqlite_url(partial))) as copy,
            migrating(copy) as target,
            store.database.snapshot() as source,
        ):
            _copy(source, target)
        partial.replace(file)
    with _writing_to(store.settings.data_dir), store.writing() as write:
        record_change(write, HOST, BACKUP_MADE)


def restore(settings: Settings, file: Path, later: Sequence[Path], *, replace: bool) -> Restored:
    """Bring a copy of the backup up to the journals in `later`, then load it in one commit."""
    settings.data_dir.mkdir(mode=0o700, parents=True, exist_ok=True)
    with (
        _writing_to(settings.data_dir),
        tempfile.TemporaryDirectory(dir=settings.data_dir) as folder,
    ):
        staging = Settings(data_dir=Path(folder), database_url=None, checkpoint_file=None)
        staging = staging.model_copy(update={"encryption_key_file": settings.key_file})
        shutil.copyfile(file, staging.database_file)
        _require_whole(staging.database_file, file)
        with closing(Store(staging)) as store:  # this migrates it, and checks the encryption key
            restored = _prepare(store, later, _present_site(settings, store) if replace else None)
            with (
                opening_database(settings) as (database, target),
                store.database.snapshot() as source,
            ):
                if target.get(SiteState, 1, with_for_update=True) and not replace:
                    raise InputError("This database holds a site. --replace overwrites it.")
                _copy(source, target)
    database.close()
    rewind_checkpoints(settings.checkpoints, restored.events)
    with closing(Store(settings)) as store:
        store.scrub(at_any_size=True)
        store.compact_journal()
    return restored


@contextmanager
def _writing_to(folder: Path) -> Iterator[None]:
    try:
        yield
    except OperationalError as error:
        free = f"{shutil.disk_usage(folder).free / 2**20:,.0f} MB are free in {folder}"
        raise InputError(f"The database could not be written: {error.orig}. {free}.") from None


def _present_site(settings: Settings, backup: Store) -> tuple[str, Entry] | None:
    """The generation and rows of the database, if it opens and holds the backup's site."""
    if not (settings.database_url or settings.database_file.exists()):
        return None
    with (
        suppress(InputError, SQLAlchemyError),
        opening_database(settings) as (database, db),
        closing(database),
    ):
        if state := db.get(SiteState, 1):
            with suppress(*DAMAGED):
                secret = backup.vault.master.unwrap(state.wrapped_secret, "site")
                if secret.digest(b"site") == backup.secret.digest(b"site"):
                    return state.generation, Entry(
                        state.journal_number, backup.now(), True, list(read_all(db.connection()))
                    )
    return None


def _require_whole(copy: Path, original: Path) -> None:
    try:
        with closing(Database(sqlite_url(copy))) as database, database.reading() as db:
            if not database.find_damage() and db.scalar(select(SiteState.id)):
                return
    except DatabaseError:
        pass
    raise InputError(f"{original} is not a whole Postern backup.")


def _prepare(store: Store, later: Sequence[Path], replaced: tuple[str, Entry] | None) -> Restored:
    with store.writing() as write:
        events, present = write.state.head_number, find_present(write, later, replaced)
        write.state.generation = new_uid()
        write.db.execute(delete(Ticket))
        forget_faces(write.db)
        reconciled = reconcile(write, present)
        record_change(write, HOST, "backup_restored", through=events)
    return Restored(events, reconciled)


def _copy(source: Session, target: Session) -> None:
    for table in reversed(Base.metadata.sorted_tables):
        target.execute(delete(table))
    for table in track(Base.metadata.sorted_tables, "Copying tables"):
        rows = source.execute(select(table).execution_options(yield_per=_ROWS_AT_ONCE))
        for batch in rows.partitions():
            target.execute(insert(table), [row._asdict() for row in batch])
