"""Starting a site, and the chores that run beside it."""

import logging
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial

from app.policy.roles import HOST
from app.services.audit_check import Checkpoints
from app.services.doors import INSTALL_LIVENESS
from app.services.keys import ensure_admin_key
from app.services.outbox import Outbox
from app.services.retention import apply_retention, forget_expired
from app.services.site import Site
from app.services.switching import follow_settings

_log = logging.getLogger("postern")


def start(site: Site) -> None:
    follow_settings(site)
    model = site.in_transaction(lambda tx: tx.memory.model)
    _log.info("Serving model %s.", model.id)
    if generated := ensure_admin_key(site, HOST):
        _log.info("The admin key is in %s.", site.settings.admin_key_file)
        if sys.stdout.isatty():  # never into a log
            print(f"Admin key: {generated}", flush=True)
    if not site.liveness:
        _log.warning("No liveness check: a printed photo can open a door. %s", INSTALL_LIVENESS)


@contextmanager
def chores(site: Site) -> Iterator[None]:
    stop, outbox, checkpoints = threading.Event(), Outbox(site), Checkpoints(site)
    every: dict[str, tuple[float, Callable[[], None]]] = {
        "notifications": (0.2, outbox.poll),
        "gallery": (5, partial(site.in_transaction, lambda _: None)),  # even with no requests
        "expiry": (30, partial(forget_expired, site)),
        "checkpoint": (60, checkpoints.write),
        "retention": (3600, partial(apply_retention, site)),
    }
    threads = [
        threading.Thread(target=_repeat, args=(stop, *chore), name=name, daemon=True)
        for name, chore in every.items()
    ]
    for thread in threads:
        thread.start()
    try:
        yield
    finally:
        stop.set()
        for thread in threads:
            thread.join()
        outbox.close()
        checkpoints.write()


def _repeat(stop: threading.Event, seconds: float, chore: Callable[[], None]) -> None:
    while not stop.is_set():
        try:
            chore()
        except Exception:
            _log.exception("The %s chore failed.", threading.current_thread().name)
            stop.wait(5)
        stop.wait(seconds)
