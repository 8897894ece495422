"""Tablets that are paired with a door. Each has an ordinary door key, which can be revoked."""

import re
import secrets
from datetime import datetime, timedelta

from pydantic import BaseModel, Field
from sqlalchemy import select

from app.db.tables.auth import USUAL_NEAR, Key, Kiosk
from app.db.tables.doors import Door
from app.policy.roles import HOST, Caller, Role
from app.services.audit.chain import record_change
from app.services.auth import tickets
from app.services.auth.keys import NewKey, account_behind, issue_key
from app.services.auth.tickets import Purpose
from app.services.core.edits import FormDigests, merge
from app.services.core.errors import Invalid, NotFound
from app.services.core.fields import Input, Name
from app.services.doors.doors import find_door
from app.services.storage.store import Store, Write

_LETTERS = "ABCDEFGHJKMNPQRSTUVWXYZ23456789"  # none that look alike
_SILENT_AFTER = timedelta(minutes=2)  # an open kiosk reports every 20 seconds


class NewKiosk(Input):
    name: Name


class KioskSettings(NewKiosk):
    near: float = Field(ge=0, le=1, description="A face's least size, as a share of the frame.")


class KioskInfo(BaseModel):
    id: str  # its key's
    name: str
    door_id: str
    near: float
    last_seen_at: datetime | None
    has_camera: bool
    is_silent: bool


def pairing_code(store: Store, caller: Caller, door_id: str, kiosk: NewKiosk) -> str:
    code = "".join(secrets.choice(_LETTERS) for _ in range(10))
    with store.writing() as write:
        door, issuer = find_door(write.db, door_id), account_behind(write.db, caller)
        tickets.issue(
            write, Purpose.KIOSK, code, door_uid=door.uid, issued_by=issuer, kiosk_name=kiosk.name
        )
        record_change(write, caller, "kiosk_code_issued", door_id=door_id)
    return f"{code[:5]}-{code[5:]}"


def pair(store: Store, code: str) -> str:
    """A code works once. Returns the kiosk's key."""
    with store.writing() as write:
        ticket = tickets.find(store, write.db, re.sub(r"\W", "", code).upper(), Purpose.KIOSK)
        if not ticket:
            raise Invalid("wrong_code", "This code is wrong, was used, or has expired.")
        write.db.delete(ticket)
        door_id = write.db.get_one(Door, ticket.door_uid).id
        admin = Caller(ticket.issued_by, Role.ADMIN) if ticket.issued_by else HOST
        wanted = NewKey(name=ticket.kiosk_name or "Kiosk", role=Role.DOOR, door_id=door_id)
        issued = issue_key(write, admin, wanted)
        write.db.flush()
        write.db.add(Kiosk(key_uid=issued.id, last_seen_at=write.now))
        return issued.key


def list_kiosks(store: Store) -> list[KioskInfo]:
    paired = select(Kiosk, Key.name, Door.id).join_from(Kiosk, Key).join(Door)
    with store.database.reading() as db:
        rows = db.execute(paired.where(Key.revoked_at.is_(None)).order_by(Key.created_at)).all()
    return [
        KioskInfo(
            **vars(one),
            id=one.key_uid,
            name=name,
            door_id=door_id,
            is_silent=_is_silent(one, store.now()),
        )
        for one, name, door_id in rows
    ]


def update_kiosk(
    store: Store,
    caller: Caller,
    kiosk_id: str,
    wanted: KioskSettings,
    seen: FormDigests | None = None,
) -> None:
    with store.writing() as write:
        kiosk, key = _find(write, kiosk_id), write.db.get_one(Key, kiosk_id)
        wanted = merge(wanted, seen, was := {"name": key.name, "near": kiosk.near})
        key.name, kiosk.near = wanted.name, wanted.near
        door_id = write.db.get_one(Door, key.door_uid).id
        record_change(
            write, caller, "kiosk_changed", door_id=door_id, key=key.uid, to=dict(wanted), was=was
        )


def report_alive(store: Store, kiosk: Caller, *, has_camera: bool) -> None:
    """This also lists a kiosk that was paired before they had rows of their own."""
    with store.writing() as write:
        write.db.merge(Kiosk(key_uid=kiosk.id, last_seen_at=write.now, has_camera=has_camera))


def least_face(store: Store, kiosk: Caller) -> float:
    with store.database.reading() as db:
        found = db.get(Kiosk, kiosk.id)
    return found.near if found else USUAL_NEAR


def _is_silent(kiosk: Kiosk, now: datetime) -> bool:
    return not kiosk.last_seen_at or abs(now - kiosk.last_seen_at) > _SILENT_AFTER


def _find(write: Write, kiosk_id: str) -> Kiosk:
    if kiosk := write.db.get(Kiosk, kiosk_id):
        return kiosk
    raise NotFound("kiosk_not_found", "No kiosk has this id.")
