"""Backup and restore. A backup is a SQLite file of the site's tables, whatever the site runs on."""

import shutil
import tempfile
from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

from sqlalchemy import delete, insert, select
from sqlalchemy.exc import DatabaseError
from sqlalchemy.orm import Session

from app.db.database import Database, sqlite_url
from app.db.schema import migrating
from app.db.scrubbing import scrub
from app.db.tables.auth import Ticket
from app.db.tables.base import Base, new_uid
from app.db.tables.site import SiteState
from app.policy.roles import HOST
from app.services.audit.chain import record_change
from app.services.audit.integrity import rewind_checkpoints
from app.services.doors.visits import forget_faces
from app.services.operations.removal_replay import Replayed, replay_removals
from app.services.storage import removals
from app.services.storage.store import Store, opening_database
from app.settings import Settings
from ml.progress import track
from ml.types import InputError

_ROWS_AT_ONCE = 200  # a photo's row is about 200 kB


@dataclass(frozen=True)
class Restored:
    events: int
    replayed: Replayed


def back_up(store: Store, file: Path) -> None:
    """Write a consistent snapshot while the site serves. The file appears only once complete."""
    if file.exists():
        raise InputError(f"{file} exists already.")
    with store.writing() as write:
        record_change(write, HOST, removals.BACKUP_MADE)
    with tempfile.TemporaryDirectory(dir=file.parent) as folder:
        (partial := Path(folder, "backup")).touch(0o600)
        with (
            closing(Database(sqlite_url(partial))) as copy,
            migrating(copy) as target,
            store.database.snapshot() as source,
        ):
            _copy(source, target)
        partial.replace(file)


def restore(settings: Settings, file: Path, later: Sequence[Path], *, replace: bool) -> Restored:
    """Replay the removal logs in `later` on a copy of the backup, then load it in one commit."""
    settings.data_dir.mkdir(mode=0o700, parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=settings.data_dir) as folder:
        staging = Settings(data_dir=Path(folder), database_url=None, checkpoint_file=None)
        staging = staging.model_copy(update={"encryption_key_file": settings.key_file})
        shutil.copyfile(file, staging.database_file)
        _require_whole(staging.database_file, file)
        with closing(Store(staging)) as store:  # this migrates it, and checks the encryption key
            restored = _prepare(store, later)
            with (
                opening_database(settings) as (database, target),
                store.database.snapshot() as source,
            ):
                if target.get(SiteState, 1, with_for_update=True) and not replace:
                    raise InputError("This database holds a site. --replace overwrites it.")
                _copy(source, target)
    with closing(database):
        scrub(database)
    rewind_checkpoints(settings.checkpoints, restored.events)
    return restored


def _require_whole(copy: Path, original: Path) -> None:
    try:
        with closing(Database(sqlite_url(copy))) as database, database.reading() as db:
            if not database.find_damage() and db.scalar(select(SiteState.id)):
                return
    except DatabaseError:
        pass
    raise InputError(f"{original} is not a whole Postern backup.")


def _prepare(store: Store, later: Sequence[Path]) -> Restored:
    with store.writing() as write:
        events, write.state.generation = write.state.head_number, new_uid()
        write.db.execute(delete(Ticket))
        forget_faces(write.db)
        replayed = replay_removals(write, [list(removals.read(path)) for path in later])
        record_change(write, HOST, "backup_restored", through=events)
    return Restored(events, replayed)


def _copy(source: Session, target: Session) -> None:
    for table in reversed(Base.metadata.sorted_tables):
        target.execute(delete(table))
    for table in track(Base.metadata.sorted_tables, "Copying tables"):
        rows = source.execute(select(table).execution_options(yield_per=_ROWS_AT_ONCE))
        for batch in rows.partitions():
            target.execute(insert(table), [row._asdict() for row in batch])
