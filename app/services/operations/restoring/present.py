"""Working out the site's rights as they were just before the restore."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from itertools import dropwhile
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ValidationError
from sqlalchemy import select
from sqlalchemy.orm import Session

from app.db.tables.audit import Event
from app.services.storage.journal.file import Entry, Journal
from app.services.storage.journal.tables import Key, Row, Values, read_all
from app.services.storage.store import Write

Rows = defaultdict[str, dict[Key, Values]]  # by table and primary key

BACKUP_MADE = "backup_made"
_CLOCK_SKEW = timedelta(minutes=5)  # between replicas
_FACE_REMOVALS = ("consent_withdrawn", "face_expired", "face_replaced", "visitor_left")


@dataclass
class Present:
    rows: Rows
    known_until: datetime | None  # None if nothing is known of the time since the backup
    has_gap: bool = False  # something was changed, and it is not known what
    erased: set[str] = field(default_factory=set)  # people, by uid
    in_doubt: set[str] = field(default_factory=set)


class _LoggedEvent(BaseModel):
    id: str
    time: datetime
    reason: str
    employee_uid: str | None
    details: dict[str, Any]


def rows_of(*batches: Iterable[Row]) -> Rows:
    found = Rows(dict)
    for table, key, values in (row for batch in batches for row in batch):
        if values is None:
            found[table].pop(key, None)
        else:
            found[table][key] = values
    return found


def find_present(
    backup: Write, files: Sequence[Path], replaced: tuple[str, Entry] | None
) -> Present:
    """From the journals or, where they fall short, from the database that is being `replaced`."""
    db, secret, own = backup.db, backup.secret, backup.state.generation
    stored = dict([replaced] if replaced else [])
    generations = {one for file in files for one in Journal(file, secret, own).generations()}
    made = db.scalar(select(Event.time).order_by(Event.number.desc()).limit(1))
    found = []
    for one in generations | stored.keys():
        journals = [Journal(file, secret, one) for file in files]
        known = _of_generation(backup, journals, stored.get(one), is_own=one == own)
        # A generation that ended before the backup was made says nothing new.
        if known.known_until and (one in (own, *stored) or not made or known.known_until > made):
            found.append(known)
    present = _merged(rows_of(read_all(db.connection())), found)
    for file in files:
        for event in _events_since(db, Journal(file, secret, own).event_lines()):
            if event.reason == "employee_erased" and event.employee_uid:
                present.erased.add(event.employee_uid)
            elif not found:
                _follow_event(present, event)
    return present


def _of_generation(
    backup: Write, journals: list[Journal], stored: Entry | None, *, is_own: bool
) -> Present:
    entries = sorted((one for each in journals for one in each.entries()), key=lambda one: one.time)
    changes = {one.number: one for one in entries if not one.is_whole}
    # The changes can follow on from the backup itself, unless it is from before schema 0012.
    first = backup.state.journal_number if is_own else 0
    last = max([first, *(number for each in journals for number in each.numbers())])
    wholes = [one for one in entries if one.is_whole and (one.number > first or not first)]
    base = max(wholes, key=lambda one: one.number, default=None)
    start = base.number if base else first
    is_short = not (base or first) or not all(n in changes for n in range(start + 1, last + 1))
    if stored and stored.number >= start and (is_short or stored.number > last):
        base, start, last = stored, stored.number, max(last, stored.number)
    later = [changes[n] for n in range(start + 1, last + 1) if n in changes]
    changed = [row for one in later for row in one.rows]
    rows = rows_of(base.rows if base else read_all(backup.db.connection()), changed)
    times = [one.time for one in (*entries, *filter(None, [stored])) if one.number >= first]
    has_gap = len(later) < last - start or not (base or first)
    erased = {key[0] for table, key, values in changed if table == "employees" and not values}
    return Present(rows, max(times, default=backup.now if last > first else None), has_gap, erased)


def _merged(backup: Rows, generations: list[Present]) -> Present:
    """Each generation's differences from the backup. The newest counts, but a deletion always."""
    generations.sort(key=lambda one: one.known_until or datetime.min)
    merged, deleted = Present(Rows(dict, {k: dict(rows) for k, rows in backup.items()}), None), []
    for one in generations:
        merged.known_until, merged.has_gap = one.known_until, merged.has_gap or one.has_gap
        merged.erased |= one.erased
        for table in {*backup, *one.rows}:
            old, new = backup[table], one.rows[table]
            merged.rows[table] |= {key: row for key, row in new.items() if row != old.get(key)}
            deleted += [(table, key) for key in old.keys() - new.keys()]
    for table, key in deleted:
        merged.rows[table].pop(key, None)
    return merged


def _events_since(db: Session, lines: list[bytes]) -> list[_LoggedEvent]:
    events = []
    for line in lines:
        try:
            events.append(_LoggedEvent.model_validate_json(line))
        except ValidationError:
            continue
    latest = select(Event).order_by(Event.number.desc()).limit(1)
    newest, mark = db.scalar(latest), db.scalar(latest.filter_by(reason=BACKUP_MADE))
    # What the file lists after the backup came after it, whatever the clock said.
    after = list(dropwhile(lambda one: not mark or one.id != mark.id, events))
    after = after or [one for one in events if not newest or one.time > newest.time - _CLOCK_SKEW]
    is_new = (one for one in after if not db.scalar(select(Event.number).filter_by(id=one.id)))
    return [*after[:1] * bool(mark and after and after[0].id == mark.id), *is_new]


def _follow_event(present: Present, event: _LoggedEvent) -> None:
    """An event from before schema 0012 says whose rights changed, but not always to what."""
    rows, uid, details = present.rows, event.employee_uid, event.details
    present.known_until = max(event.time, present.known_until or event.time)
    if event.reason in _FACE_REMOVALS or "photos" in details:
        theirs = [key[0] for key, one in rows["photos"].items() if one["employee_uid"] == uid]
        for photo in details.get("photos", theirs):
            rows["photos"].pop((photo,), None)
    elif uid:
        present.in_doubt.add(uid)
    elif event.reason in ("key_revoked", "key_rotated"):
        rows["keys"].get((details["key"],), {})["revoked_at"] = event.time.isoformat()
    elif event.reason.startswith("subject"):
        for face in details.get("faces", [key[0] for key in rows["subject_faces"]]):
            rows["subject_faces"].pop((face,), None)
    elif event.reason not in (BACKUP_MADE, "settings_changed"):
        present.has_gap = True
