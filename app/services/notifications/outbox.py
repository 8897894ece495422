"""Delivering audit events to receivers, in order and at least once, on background threads."""

import logging
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from datetime import timedelta

from sqlalchemy import select, update

from app.db.tables.doors import Door
from app.db.tables.notifications import Receiver
from app.db.tables.site import SiteState
from app.notify.messages import DoorState, Gone, Message, Undelivered
from app.notify.mqtt import Broker
from app.notify.webhook import Webhook
from app.policy.alarms import Alarm
from app.policy.clock import is_running
from app.policy.outcomes import Decision
from app.services.audit.events import Entry, EventFilter, events_after
from app.services.doors.remote_unlock import GRANT_WINDOW
from app.services.doors.rights import is_locked_down
from app.services.notifications import alarm_mail
from app.services.notifications.receivers import MAX_RECEIVERS, TESTED, url_of
from app.services.storage.store import Store

_LONGEST_WAIT, _LONGEST_RETRY_AFTER = 60, 24 * 3600  # seconds
_LEASE = timedelta(seconds=25)  # outlasts one delivery, and expires if its replica dies
_ALARM_POLL = timedelta(seconds=10)


class Outbox:
    def __init__(self, store: Store, alarms: Callable[[Store], list[Alarm]]) -> None:
        self._alarms = alarms
        self._store, self._closing = store, threading.Event()
        self._pool = ThreadPoolExecutor(MAX_RECEIVERS, "outbox")  # one thread for each receiver
        self._running: dict[str, Future[None]] = {}
        self._connections: dict[str, Webhook | Broker] = {}

    def poll(self) -> None:
        self._running = {uid: job for uid, job in self._running.items() if not job.done()}
        with self._store.database.reading() as db:
            receivers = db.scalars(select(Receiver).filter_by(disabled=False)).all()
            head = db.scalars(select(SiteState.head_number)).one() if receivers else 0
        for uid in set(self._connections) - {one.uid for one in receivers} - set(self._running):
            self._connections.pop(uid).close()
        for one in receivers:
            if one.uid not in self._running and self._is_due(one, head) and self._lease(one):
                self._running[one.uid] = self._pool.submit(self._attempt, one)

    def close(self) -> None:
        self._closing.set()
        self._pool.shutdown()
        for connection in self._connections.values():
            connection.close()

    def _is_due(self, receiver: Receiver, head: int) -> bool:
        # Connect even with nothing to send, so that a broker shows the site as online.
        connection = self._connections.get(receiver.uid)
        if receiver.delivered_through >= head and connection and connection.is_connected:
            return False
        since = receiver.scheduled_at or receiver.next_attempt_at - _LEASE
        return not is_running(since, receiver.next_attempt_at - since, self._store.now())

    def _after(self, wait: timedelta) -> dict[str, object]:
        now = self._store.now()
        return {"scheduled_at": now, "next_attempt_at": now + wait}

    def _lease(self, receiver: Receiver) -> bool:
        """Claim a receiver for one delivery. False if another replica claimed it first."""
        unchanged = update(Receiver).filter_by(
            uid=receiver.uid,
            next_attempt_at=receiver.next_attempt_at,
            delivered_through=receiver.delivered_through,
        )
        taken = unchanged.values(self._after(_LEASE)).returning(Receiver.uid)
        with self._store.database.writing() as db:
            return db.scalar(taken) is not None

    def _attempt(self, receiver: Receiver) -> None:
        try:
            url = url_of(self._store, receiver)
            is_mailbox = url.startswith(alarm_mail.SCHEME)
            (self._mail_alarms if is_mailbox else self._deliver)(receiver, url)
            rest = _ALARM_POLL if is_mailbox else timedelta()
            self._save(receiver, failures=0, last_error=None, **self._after(rest))
        except Exception as error:
            if not isinstance(error, Undelivered):
                logging.getLogger("postern").exception("Could not notify a receiver.")
            if connection := self._connections.pop(receiver.uid, None):
                connection.close()
            wait = min(2 ** min(receiver.failures, 10) / 2, _LONGEST_WAIT)
            why = "See the server's log."
            if isinstance(error, Undelivered):
                why, wait = str(error), max(wait, min(error.retry_after, _LONGEST_RETRY_AFTER))
            failed = {"failures": receiver.failures + 1, "disabled": isinstance(error, Gone)}
            self._save(receiver, last_error=why, **failed, **self._after(timedelta(seconds=wait)))

    def _mail_alarms(self, receiver: Receiver, url: str) -> None:
        store, door_id = self._store, receiver.wants["door_id"]
        tested = EventFilter(kind="change", reason=TESTED)
        tests, through = events_after(store, tested, receiver.delivered_through)
        receiver.mailed_alarms = alarm_mail.mail_changes(
            store.settings,
            url,
            [alarm for alarm in self._alarms(store) if door_id in (None, alarm.door_id)],
            receiver.mailed_alarms or [],
            is_test=any(one.details["receiver"] == receiver.uid for one in tests),
        )
        receiver.delivered_through = through

    def _deliver(self, receiver: Receiver, url: str) -> None:
        store, start = self._store, receiver.delivered_through
        entries, through = events_after(store, EventFilter(kind="all"), start)
        if (old := self._connections.get(receiver.uid)) and not old.is_connected:
            self._connections.pop(receiver.uid).close()
        if receiver.uid not in self._connections:
            secret = store.secret.open(receiver.sealed_secret, "secret", receiver.uid)
            is_mqtt = url.startswith("mqtt")
            self._connections[receiver.uid] = Broker(url) if is_mqtt else Webhook(url, secret)
        connection = self._connections[receiver.uid]
        if isinstance(connection, Broker):
            deleted = {str(one.door_id) for one in entries if one.reason == "door_deleted"}
            connection.announce(self._doors(receiver), deleted)
        wants = {name: value for name, value in receiver.wants.items() if value}
        if wants["kind"] == "all":
            del wants["kind"]
        began = time.monotonic()
        for entry in entries:
            # Stop after two seconds and read again, so that an erasure also applies to a backlog.
            if self._closing.is_set() or time.monotonic() - began > 2:
                return
            if entry.reason == TESTED and entry.details["receiver"] == receiver.uid:
                # Late, so that a receiver which expects only grants does not unlock for it.
                connection.send({**self._message(entry), "late": True})
            elif all(getattr(entry, name) == value for name, value in wants.items()):
                connection.send(self._message(entry))
            receiver.delivered_through = entry.number
        receiver.delivered_through = through

    def _message(self, entry: Entry) -> Message:
        """Only grants and changes name the employee, so no receiver learns of a near match."""
        is_named = entry.decision in (None, Decision.GRANT)
        fields = {"id", "number", "time", "kind", "actor", "door_id", "decision", "reason"}
        message = entry.model_dump(mode="json", include=fields | {"employee", "building"})
        is_late = not is_running(entry.time, GRANT_WINDOW, self._store.now())
        return message | {"late": is_late} | ({} if is_named else {"employee": None})

    def _doors(self, receiver: Receiver) -> list[DoorState]:
        with self._store.database.reading() as db:
            state = db.get_one(SiteState, 1)
            doors = [
                DoorState(door.id, door.name, is_locked_down(state, door), frozenset(door.faults))
                for door in db.scalars(select(Door)).all()
            ]
        return [door for door in doors if receiver.wants["door_id"] in (None, door.id)]

    def _save(self, receiver: Receiver, **values: object) -> None:
        values["delivered_through"] = receiver.delivered_through
        values["mailed_alarms"] = receiver.mailed_alarms
        with self._store.database.writing() as db:
            db.execute(update(Receiver).filter_by(uid=receiver.uid).values(values))
