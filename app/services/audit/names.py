"""The names of events' actors and doors. Once one is deleted, the event of that has its name."""

from collections import defaultdict
from collections.abc import Sequence

from sqlalchemy import ScalarSelect, func, select
from sqlalchemy.orm import Session, aliased

from app.db.tables.audit import Event
from app.db.tables.auth import Account, Key
from app.db.tables.doors import Door
from app.policy.roles import HOST
from app.services.storage.store import Store

_CREATED = aliased(Event)  # made once, as that costs more than the query


def key_name(key: Key) -> str:
    return f"{key.name} ({key.role} key)"


def first_event_of(door_id: str) -> ScalarSelect[int]:
    """The number at which the latest door with this id began. Earlier ones are another door's."""
    number = select(func.coalesce(func.max(_CREATED.number), 0))
    # concat() makes SQLite use the index of reasons, and not read all of the door's events.
    is_its_creation = (_CREATED.reason == "door_created") & (_CREATED.door_id.concat("") == door_id)
    return number.where(is_its_creation).scalar_subquery()


def deleted_doors(store: Store) -> list[Event]:
    """The event of each deletion that the log still has."""
    with store.database.reading() as db:
        return list(
            db.scalars(select(Event).filter_by(reason="door_deleted").order_by(Event.number))
        )


class Names:
    def __init__(self, db: Session, events: Sequence[Event]) -> None:
        actors, doors = {one.actor for one in events}, {one.door_id for one in events}
        accounts = select(Account.uid, Account.username).where(Account.uid.in_(actors))
        keys = db.scalars(select(Key).where(Key.uid.in_(actors)))
        self._actors = {HOST.id: "The server", "invitee": "Their invitation"}
        self._actors |= {key.uid: key_name(key) for key in keys}
        self._actors |= dict(db.execute(accounts).all())
        self._doors = dict(db.execute(select(Door.id, Door.name).where(Door.id.in_(doors))).all())
        self._ends = defaultdict[str | None, list[tuple[int, str | None]]](list)
        deletions = select(Event).where(
            Event.reason.in_(["account_deleted", "door_deleted", "door_created"]),
            Event.number >= min(one.number for one in events),
        )
        for one in sorted(db.scalars(deletions), key=lambda one: one.number):
            name = one.details.get("name")
            if one.reason == "door_created":  # any earlier door with its id had ended by then
                self._ends[one.door_id].append((one.number - 1, None))
            elif one.reason == "door_deleted":
                self._ends[one.door_id].append((one.number, name))
                self._actors |= one.details.get("keys", {})
            elif name:
                self._actors[one.details["account"]] = name

    def of(self, event: Event) -> dict[str, object]:
        ends = [name for last, name in self._ends[event.door_id] if last >= event.number]
        return {
            "actor_name": self._actors.get(event.actor),
            "door_name": ends[0] if ends else self._doors.get(event.door_id or ""),
            "door_deleted": bool(ends),
        }
