"""What would stop this host serving, or make it serve badly. It migrates and creates no site."""

import shutil
from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass
from datetime import timedelta
from typing import Literal

from sqlalchemy import select
from sqlalchemy.exc import SQLAlchemyError

from app.db.database import Database
from app.db.tables import Event
from app.services.doors import INSTALL_LIVENESS, all_doors
from app.services.overview import is_silent
from app.services.receivers import list_receivers
from app.services.removals import BACKUP_MADE
from app.services.site import Site, database_fault, database_url
from app.settings import Settings
from ml.types import InputError

_ENOUGH_DISK = 2**30
_BACKUP_AGE = timedelta(days=7)


@dataclass(frozen=True)
class Sign:
    level: Literal["ok", "warning", "fault"]
    text: str


def diagnose(settings: Settings) -> Iterator[Sign]:
    try:
        if not (settings.database_url or settings.database_file.exists()):
            raise InputError(f"{settings.data_dir} holds no site. `postern serve` makes one.")
        with closing(Database(database_url(settings))) as database:
            stored, newest = database.schema_versions()
        if stored != newest:
            found = f"has schema {stored}" if stored else "is empty"
            raise InputError(f"The database {found}, and this release's `serve` needs {newest}.")
        yield Sign("ok", f"The database answers, at schema {stored}.")
        with closing(Site(settings)) as site:
            yield Sign("ok", "The encryption key opens it.")
            yield from _host(site)
            yield from _building(site)
    except (SQLAlchemyError, ImportError) as error:
        yield Sign("fault", str(database_fault(error)))
    except (InputError, OSError) as error:
        yield Sign("fault", str(error))


def _host(site: Site) -> Iterator[Sign]:
    settings, memory = site.settings, site.in_transaction(lambda tx: tx.memory)
    device, faces = memory.recogniser.device, len(memory.gallery)
    yield Sign("ok", f"Model {memory.model.id} runs on {device}, and {faces:,} templates open.")
    if not site.liveness:
        yield Sign("warning", f"Liveness is not installed. {INSTALL_LIVENESS}")
    for secret in (settings.key_file, settings.admin_key_file):
        if secret.exists() and secret.stat().st_mode & 0o077:
            yield Sign("warning", f"Other users can read {secret}. Run chmod 600 on it.")
    free = shutil.disk_usage(settings.data_dir).free
    level: Literal["ok", "warning"] = "ok" if free >= _ENOUGH_DISK else "warning"
    yield Sign(level, f"{free / 2**30:.1f} GB are free in {settings.data_dir}.")
    newest = select(Event.time).order_by(Event.number.desc()).limit(1)
    with site.database.reading() as db:
        last, backup = db.scalar(newest), db.scalar(newest.filter_by(reason=BACKUP_MADE))
    if last and last - site.now() > timedelta(seconds=5):
        yield Sign("warning", "The newest event is in the future. Check this host's clock.")
    if not backup or site.now() - backup > _BACKUP_AGE:
        yield Sign("warning", "`postern backup` has not run in the last week.")


def _building(site: Site) -> Iterator[Sign]:
    for door in all_doors(site):
        silence = ["Its heartbeats have stopped."] * is_silent(door, site.now())
        for text in door.warnings + silence:
            yield Sign("warning", f"Door {door.id}: {text}")
    for receiver in list_receivers(site):
        if receiver.last_error:
            yield Sign("warning", f"{receiver.address} fails: {receiver.last_error}")
