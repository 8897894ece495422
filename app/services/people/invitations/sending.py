"""Emailing queued invitations, at least once. A repeat holds the same link, so it does no harm."""

import threading
import time
from collections import defaultdict
from dataclasses import dataclass
from datetime import timedelta

from sqlalchemy import or_, select, update

from app.db.tables.invitations import Invitation
from app.db.tables.people import Employee
from app.notify import mail
from app.notify.messages import Undelivered
from app.services.people.invitations.links import info_of, may_be_invited, url_of
from app.services.storage.store import Store

_BATCH, _BATCH_SECONDS = 50, 10
_LEASE = timedelta(seconds=60)  # renewed while a batch is sent, so it ends if its replica dies
_PATIENCE_AT_STOP = 5  # seconds
_LONGEST_WAIT = timedelta(minutes=10)
_REST = 6  # it rests this many times as long as it computes, to leave the interpreter to the doors
_SUBJECTS = {
    False: "Set up your access to our doors",
    True: "Reminder: set up your access to our doors",
}
_BODY = """Hello {name},

You are invited to set up your access to our doors. Open this link on your phone:

{url}

There you can read how your data is used, and then choose whether to send photos of your face.

The link works once, until {day} (UTC). It is for you alone, so please do not forward it.
"""


@dataclass(frozen=True)
class _Letter:
    uid: str
    to: str
    subject: str
    body: str
    failures: int


class Sender:
    def __init__(self, store: Store, stop: threading.Event) -> None:
        self._store, self._stop = store, stop
        self._outages = 0  # in a row

    def run(self) -> None:
        """Send until nothing is due."""
        while self._store.settings.smtp_host and not self._stop.is_set():
            if (letters := self._claim()) is None:
                return
            if letters:
                self._send(letters)
            if self._outages:  # or it would try the whole queue on a server that is down
                self._stop.wait(min(2 ** min(self._outages, 10) / 2, 60))

    def _claim(self) -> list[_Letter] | None:
        """Lease a batch, so that no other replica sends it. None if nothing is due."""
        store, now, at = self._store, self._store.now(), Invitation.next_attempt_at
        # A time too far ahead was set by a clock that has since gone back.
        is_due = (Invitation.delivery == "queued") & or_(at <= now, at > now + 2 * _LONGEST_WAIT)
        due = select(Invitation, Employee).join(Employee).where(is_due).order_by(at).limit(_BATCH)
        with store.database.reading() as db:
            if not (rows := db.execute(due).all()):
                return None
            letters = {
                one.uid: self._letter(one, who)
                for one, who in rows
                if info_of(one, now).state == "open" and who.email
                if may_be_invited(db, who, now)
            }
        ours = update(Invitation).where(is_due)
        with store.writing() as write:
            db = write.db
            if void := [one.uid for one, _ in rows if one.uid not in letters]:
                why = "It was not sent: the link had stopped working."
                db.execute(
                    ours.where(Invitation.uid.in_(void)).values(delivery="failed", last_error=why)
                )
            ours = ours.where(Invitation.uid.in_(letters), Invitation.closed_as.is_(None))
            leased = ours.values(next_attempt_at=now + _LEASE).returning(Invitation.uid)
            return [letters[uid] for uid in db.scalars(leased)]

    def _letter(self, invitation: Invitation, who: Employee) -> _Letter:
        url = url_of(self._store.secret, self._store.settings.public_url or "", invitation.uid)
        last = invitation.expires_at
        body = _BODY.format(
            name=" ".join(who.name.split()), url=url, day=f"{last.day} {last:%B %Y, %H:%M}"
        )
        subject = _SUBJECTS[invitation.sent_at is not None]
        return _Letter(invitation.uid, who.email or "", subject, body, invitation.failures)

    def _send(self, letters: list[_Letter]) -> None:
        sent: list[str] = []
        faults: dict[_Letter, Exception] = {}
        # In a thread of its own, as a slow mail server must not outlast the lease or delay a stop.
        delivery = threading.Thread(target=self._deliver, args=(letters, sent, faults), daemon=True)
        delivery.start()
        renewed = time.monotonic()
        while delivery.is_alive() and not self._stop.is_set():
            delivery.join(0.2)
            if time.monotonic() - renewed > _LEASE.total_seconds() / 3:
                renewed = time.monotonic()
                with self._store.writing() as write:
                    ours = update(Invitation).where(Invitation.uid.in_(one.uid for one in letters))
                    write.db.execute(ours.values(next_attempt_at=write.now + _LEASE))
        delivery.join(_PATIENCE_AT_STOP)
        left = [one.uid for one in letters if one.uid not in sent and one not in faults]
        self._record(list(sent), dict(faults), left)

    def _deliver(
        self, letters: list[_Letter], sent: list[str], faults: dict[_Letter, Exception]
    ) -> None:
        waiting, deadline = list(letters), time.monotonic() + _BATCH_SECONDS
        try:
            with mail.connected(self._store.settings) as server:
                while waiting and not self._stop.is_set():
                    began, letter = time.thread_time(), waiting[0]
                    try:
                        server.send(letter.to, letter.subject, letter.body)
                        sent.append(letter.uid)
                    except mail.Bounced as bounce:
                        faults[letter] = bounce
                    del waiting[0]
                    self._stop.wait(_REST * (time.thread_time() - began))
                    if time.monotonic() > deadline:
                        break
            self._outages = 0
        except Undelivered as outage:
            self._outages = 1 if sent else self._outages + 1
            faults.update(dict.fromkeys(waiting, outage))

    def _record(self, sent: list[str], faults: dict[_Letter, Exception], left: list[str]) -> None:
        alike = defaultdict(list)
        for letter, fault in faults.items():
            alike[fault, letter.failures].append(letter.uid)
        with self._store.writing() as write:

            def save(uids: list[str], **values: object) -> None:
                if uids:
                    write.db.execute(
                        update(Invitation).where(Invitation.uid.in_(uids)).values(values)
                    )

            save(sent, delivery="sent", sent_at=write.now, failures=0, last_error=None)
            save(left, next_attempt_at=write.now)
            for (fault, failures), uids in alike.items():
                is_final = isinstance(fault, mail.Bounced) and fault.is_final
                wait = min(timedelta(seconds=2 ** min(failures, 10)), _LONGEST_WAIT)
                save(
                    uids,
                    delivery="failed" if is_final else "queued",
                    failures=failures + 1,
                    last_error=str(fault),
                    next_attempt_at=write.now + wait,
                )
