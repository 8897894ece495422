"""Replacing the encryption key while the site serves."""

from contextlib import suppress

from sqlalchemy import select, update

from app.db.crypto import DAMAGED
from app.db.tables.people import Employee
from app.policy.roles import HOST
from app.services.audit.chain import record_change
from app.services.storage.secret_files import create_master, successor
from app.services.storage.store import Store


def rotate_encryption_key(store: Store) -> None:
    """Write the new key to disk, then commit. The next write renames it over the old file."""
    with store.writing() as write:
        old, new = write.vault.master, create_master(successor(store.settings.key_file))
        keys = []
        for uid, key in write.db.execute(select(Employee.uid, Employee.wrapped_key)):
            with suppress(*DAMAGED):  # it opens nothing under either key, and doctor names it
                keys.append({"uid": uid, "wrapped_key": old.rewrap(key, uid, new)})
        if keys:
            write.db.execute(update(Employee), keys)
        write.state.wrapped_secret = old.rewrap(write.state.wrapped_secret, "site", new)
        write.mark_for_scrub()
        record_change(write, HOST, "encryption_key_rotated")
    store.scrub(at_any_size=True)
