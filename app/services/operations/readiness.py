"""Whether this process could record a decision now."""

import shutil

from sqlalchemy import delete
from sqlalchemy.exc import OperationalError

from app.db.tables.audit import KeptFrame
from app.services.core.errors import Busy
from app.services.storage.store import Store

_LEAST_FREE, _PROBE_BYTES = 2**20, 2**15


def require_ready(store: Store) -> None:
    if store.database.damage:
        raise Busy("database_damaged", "The database is damaged. Run `postern doctor`.")
    if shutil.disk_usage(store.settings.data_dir).free < _LEAST_FREE:
        raise Busy("disk_full", "The disk of the data folder is full.")
    try:
        # A transaction that changes nothing succeeds on a full disk, so add a row and remove it.
        with store.writing() as write:
            write.db.add(KeptFrame(event_id="", seen_at=write.now, sealed=bytes(_PROBE_BYTES)))
            write.db.execute(delete(KeptFrame).filter_by(event_id=""))
    except OperationalError:
        raise Busy(
            "database_unwritable", "The database takes no writes. Is its disk full?"
        ) from None
