"""Starting a site, and the chores that keep short-lived biometrics short-lived."""

import logging
import sys

from sqlalchemy import delete

from app.db.tables import Challenge, GrantedFrame
from app.services.doors import INSTALL_LIVENESS
from app.services.keys import ensure_admin_key
from app.services.repeats import FRAME_MEMORY
from app.services.site import Site
from app.services.switching import follow_settings

_log = logging.getLogger("postern")


def start(site: Site) -> None:
    follow_settings(site)
    model = site.in_transaction(lambda tx: tx.memory.model)
    _log.info("Serving model %s.", model.id)
    if generated := ensure_admin_key(site):
        _log.info("The admin key is in %s.", site.settings.admin_key_file)
        if sys.stdout.isatty():  # never into a log
            print(f"Admin key: {generated}", flush=True)
    if not site.liveness:
        _log.warning("No liveness check: a printed photo can open a door. %s", INSTALL_LIVENESS)


def forget_expired(site: Site) -> None:
    with site.database.writing() as db:
        db.execute(delete(Challenge).where(Challenge.expires_at < site.now()))
        db.execute(delete(GrantedFrame).where(GrantedFrame.seen_at < site.now() - FRAME_MEMORY))
