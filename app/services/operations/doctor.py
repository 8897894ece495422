"""The health checks of `postern doctor`. They neither migrate nor create a site."""

import shutil
from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass
from datetime import timedelta
from typing import Literal

from sqlalchemy import select
from sqlalchemy.exc import SQLAlchemyError

from app.db.database import Database
from app.db.schema import schema_versions
from app.db.tables.audit import Event
from app.db.tables.auth import Key
from app.db.tables.directory import DirectoryUser
from app.db.tables.people import Employee
from app.db.tables.site import SiteState
from app.policy.roles import Role
from app.services.doors.doors import all_doors
from app.services.doors.liveness import missing_weights
from app.services.operations.alarms import current_alarms
from app.services.operations.damage import damaged_rows
from app.services.operations.restoring.present import BACKUP_MADE
from app.services.operations.retention import get_retention
from app.services.people.employees import HAS_NAMESAKE
from app.services.recognition.engine import Engine
from app.services.storage.models import upgrade_advice
from app.services.storage.store import Store, database_fault, database_url
from app.settings import Settings
from ml.types import InputError

_ENOUGH_DISK = 2**30
_BACKUP_AGE = timedelta(days=7)


@dataclass(frozen=True)
class Finding:
    level: Literal["ok", "warning", "fault"]
    text: str


def diagnose(settings: Settings) -> Iterator[Finding]:
    try:
        if not (settings.database_url or settings.database_file.exists()):
            raise InputError(f"{settings.data_dir} holds no site. `postern serve` makes one.")
        with closing(Database(database_url(settings))) as database:
            if damage := database.find_damage(thorough=True):
                raise InputError(f"The database is damaged ({damage}). Restore a backup.")
            stored, newest = schema_versions(database)
        if stored != newest:
            found = f"has schema {stored}" if stored else "is empty"
            raise InputError(f"The database {found}, and this release's `serve` needs {newest}.")
        yield Finding("ok", f"The database answers, at schema {stored}.")
        with closing(Store(settings)) as store, closing(Engine(store)) as engine:
            yield Finding("ok", "The encryption key opens it.")
            yield from _host(engine)
            yield from _left_to_an_admin(engine)
            yield from (Finding("warning", text) for text in damaged_rows(store))
            yield from _doors(store)
    except (SQLAlchemyError, ImportError) as error:
        yield Finding("fault", str(database_fault(error)))
    except (InputError, OSError) as error:
        yield Finding("fault", str(error))


def _host(engine: Engine) -> Iterator[Finding]:
    settings, loaded = engine.store.settings, engine.refresh()
    device, faces = loaded.recogniser.device, len(loaded.gallery)
    yield Finding("ok", f"Model {loaded.model.id} runs on {device}, and {faces:,} templates open.")
    with engine.store.database.reading() as db:
        if advice := upgrade_advice(db.get_one(SiteState, 1)):
            yield Finding("warning", advice)
    yield from (Finding("warning", one) for one in missing_weights(engine.store))
    for secret in (settings.key_file, settings.admin_key_file):
        if secret.exists() and secret.stat().st_mode & 0o077:
            yield Finding("warning", f"Other users can read {secret}. Run chmod 600 on it.")
    free = shutil.disk_usage(settings.data_dir).free
    level: Literal["ok", "warning"] = "ok" if free >= _ENOUGH_DISK else "warning"
    yield Finding(level, f"{free / 2**30:.1f} GB are free in {settings.data_dir}.")
    newest = select(Event.time).order_by(Event.number.desc()).limit(1)
    with engine.store.database.reading() as db:
        last, backup = db.scalar(newest), db.scalar(newest.filter_by(reason=BACKUP_MADE))
    if last and last - engine.store.now() > timedelta(seconds=5):
        yield Finding("warning", "The newest event is in the future. Check this host's clock.")
    if not backup or engine.store.now() - backup > _BACKUP_AGE:
        yield Finding("warning", "`postern backup` has not run in the last week.")


def _left_to_an_admin(engine: Engine) -> Iterator[Finding]:
    with engine.transaction() as tx:
        damaged = sorted(tx.db.get_one(Employee, uid).id for uid in tx.loaded.damaged)
    for id in damaged:
        advice = "The server embeds it again if their photos open; if not, replace their face."
        yield Finding("warning", f"The template of employee {id} is damaged. {advice}")
    with engine.store.database.reading() as db:
        undecided = db.scalars(select(Employee.id).join(DirectoryUser).where(HAS_NAMESAKE)).all()
        has_directory = db.scalar(select(Key.uid).filter_by(role=Role.SCIM, revoked_at=None))
        number = db.get_one(SiteState, 1).journal_number
    for id in undecided:
        yield Finding("warning", f"The directory's {id} may be someone else. Decide on their page.")
    if has_directory and not engine.store.settings.scim:
        yield Finding("warning", "There is a SCIM key, but POSTERN_SCIM is off: leavers stay in.")
    journal = engine.store.journal
    written = {entry.number for entry in journal.entries(with_rows=False)}
    if any(max(written, default=0) < lacking <= number for lacking in journal.numbers()):
        yield Finding("fault", f"{journal.path} cannot be written. A restore would need it.")
    if held := get_retention(engine.store).held:
        yield Finding("warning", f"{held} Confirm it under Settings, Retention.")


def _doors(store: Store) -> Iterator[Finding]:
    for door in all_doors(store):
        for text in door.warnings:
            yield Finding("warning", f"Door {door.id}: {text}")
    for alarm in current_alarms(store):
        yield Finding("fault", str(alarm))
