"""Running a site's background jobs."""

import logging
import threading
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from functools import partial

from app.services.access.recording import end_abandoned
from app.services.audit.integrity import Checkpoints
from app.services.auth.single_sign_on import recheck_accounts
from app.services.doors.health import SilenceWatch
from app.services.doors.visits import forget_old_ids
from app.services.imports.running.reports import forget_old_reports
from app.services.notifications.outbox import Outbox
from app.services.operations.alarms import current_alarms
from app.services.operations.repairs import Repairs
from app.services.operations.retention import apply_retention, forget_expired
from app.services.operations.scrubs import Scrubs
from app.services.people.invitations.sending import Sender
from app.services.people.visitors import erase_ended
from app.services.recognition.engine import Engine

_log = logging.getLogger("postern")


@contextmanager
def background_jobs(engine: Engine) -> Iterator[None]:
    stop, checkpoints = threading.Event(), Checkpoints(engine.store)
    outbox = Outbox(engine.store, current_alarms)
    every: dict[str, tuple[float, Callable[[], object]]] = {
        "notifications": (0.2, outbox.poll),
        "invitations": (1, Sender(engine.store, stop).run),
        "visitors": (10, partial(erase_ended, engine)),
        "gallery": (5, Repairs(engine).run),  # also keeps an idle process up to date
        "templates": (0.2, engine.store_templates),
        "expiry": (30, partial(forget_expired, engine.store)),
        "single sign-on": (30, partial(recheck_accounts, engine.store)),
        "visits": (1, partial(end_abandoned, engine)),
        "visit ids": (3600, partial(forget_old_ids, engine.store)),
        "silent doors": (5, SilenceWatch(engine.store).run),
        "checkpoint": (60, checkpoints.write),
        "database check": (24 * 3600, engine.store.database.find_damage),
        "retention": (3600, partial(apply_retention, engine)),
        "scrub": (10, Scrubs(engine.store).run),
        "import reports": (3600, partial(forget_old_reports, engine.store)),
    }
    threads = [
        threading.Thread(target=_repeat, args=(stop, *job), name=name, daemon=True)
        for name, job in every.items()
    ]
    for thread in threads:
        thread.start()
    try:
        yield
    finally:
        stop.set()
        for thread in threads:
            thread.join()
        with closing(outbox):  # last, because a slow receiver may outlast the time to stop
            checkpoints.write()


def _repeat(stop: threading.Event, seconds: float, job: Callable[[], object]) -> None:
    while not stop.is_set():
        try:
            job()
        except Exception:
            _log.exception("The %s job failed.", threading.current_thread().name)
            stop.wait(5)
        stop.wait(seconds)
