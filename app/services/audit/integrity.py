"""Verifying the audit chain, and the checkpoint file that reveals a rolled-back database."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

from sqlalchemy import select

from app.db.tables.audit import Event
from app.db.tables.site import SiteState
from app.services.audit.chain import PURGED, link_after, mac_of
from app.services.storage.logs import append_line
from app.services.storage.store import Store

_PAGE = 2000


@dataclass(frozen=True)
class ChainReport:
    events: int
    checkpoints: int
    fault: str | None


class Checkpoints:
    """Appends the newest event's number and mac to a file, whenever they have changed."""

    def __init__(self, store: Store) -> None:
        self._store, self._written = store, 0

    def write(self) -> None:
        with self._store.database.reading() as db:
            newest = db.scalar(select(Event).order_by(Event.number.desc()).limit(1))
        if newest is None or newest.number == self._written:
            return
        line = f"{newest.number} {newest.mac} {newest.time.isoformat()}"
        append_line(self._store.settings.checkpoints, line)
        self._written = newest.number


def rewind_checkpoints(path: Path, through: int) -> None:
    """After a restore, drop the later checkpoints. The original file is kept under a new name."""
    found = _read_checkpoints(path)
    if max(found, default=0) > through:
        path.replace(path.with_name(f"{path.name}.before-{datetime.now(UTC):%Y%m%dT%H%M%S}"))
        kept = (f"{n} {mac} -" for n, macs in found.items() if n <= through for mac in macs)
        append_line(path, "\n".join(kept))


def verify(store: Store, checkpoint_file: Path) -> ChainReport:
    """Verify the chain up to its first fault. Nothing after a broken link can be trusted."""
    checkpoints = _read_checkpoints(checkpoint_file)  # first, so that none is newer than the head
    with store.database.reading() as db:
        state = db.get_one(SiteState, 1)
    number, link, purged, met = state.anchor_number, state.anchor_link, 0, 0
    fault = None
    try:
        for event in _events(store, state.head_number):
            if event.number != number + 1:
                fault = f"Event {number + 1} is missing, or {event.number} was put in."
            elif mac_of(store.secret, link, event) != event.mac:
                fault = f"Event {event.number} was altered."
            elif checkpoints.get(event.number, {event.mac}) != {event.mac}:
                fault = f"Event {event.number} is not the one that a checkpoint recorded."
            if fault:
                break
            number, link = event.number, link_after(store.secret, event.mac)
            met += number in checkpoints
            if (event.kind, event.reason) == ("change", PURGED):
                purged = event.details["through"]
    except (ValueError, TypeError, AttributeError):
        fault = f"An event after {number} was altered, and cannot be read."
    fault = fault or _fault_at_the_ends(store, state, number, link, purged, checkpoints)
    return ChainReport(number - state.anchor_number, met, fault)


def _fault_at_the_ends(
    store: Store, state: SiteState, number: int, link: str, purged: int, marks: dict[int, set[str]]
) -> str | None:
    if (number, link) != (state.head_number, state.head_link):
        return f"The events after {number} were removed."
    if max(marks, default=0) > number:
        return f"A checkpoint records event {max(marks)}, but the log ends at {number}."
    if purged != state.anchor_number:
        return f"The events up to {state.anchor_number} were removed, and not by retention."
    with store.database.reading() as db:
        newest = select(Event.number).where(Event.number > SiteState.head_number, SiteState.id == 1)
        added = db.scalar(newest.limit(1))
    return f"Event {added} was put in." if added else None


def _events(store: Store, through: int) -> Iterator[Event]:
    """Read in pages, since a long read would stop an erasure from truncating SQLite's WAL."""
    query = select(Event).where(Event.number <= through).order_by(Event.number).limit(_PAGE)
    rest = query
    while True:
        with store.database.reading() as db:
            page = db.scalars(rest).all()
        if not page:
            return
        yield from page
        rest = query.where(Event.number > page[-1].number)


def _read_checkpoints(path: Path) -> dict[int, set[str]]:
    found: dict[int, set[str]] = {}
    for line in path.read_text(errors="replace").splitlines() if path.exists() else []:
        if len(words := line.split()) == 3 and words[0].isdecimal():
            found.setdefault(int(words[0]), set()).add(words[1])
    return found
