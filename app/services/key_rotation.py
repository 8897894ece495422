"""Replacing the encryption key while the site serves."""

from sqlalchemy import select, update

from app.db.tables import Employee
from app.policy.roles import HOST
from app.services.audit import record_change
from app.services.secret_files import create_master, successor
from app.services.site import Site


def rotate_encryption_key(site: Site) -> None:
    """The new key is on disk before the commit, and takes the old one's place at the next write."""
    with site.writing() as write:
        old, new = site.vault.master, create_master(successor(site.settings.key_file))
        people = write.db.execute(select(Employee.uid, Employee.wrapped_key))
        if keys := [{"uid": uid, "wrapped_key": old.rewrap(key, uid, new)} for uid, key in people]:
            write.db.execute(update(Employee), keys)
        write.state.wrapped_secret = old.rewrap(write.state.wrapped_secret, "site", new)
        write.mark_for_scrub()
        record_change(write, HOST, "encryption_key_rotated")
    site.scrub()
