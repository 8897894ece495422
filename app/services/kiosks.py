"""Pairing a tablet with one door. It ends up with an ordinary door key, which can be revoked."""

import re
import secrets

from app.db.tables import Door
from app.policy.roles import HOST, Caller, Role
from app.services import tickets
from app.services.audit import record_change
from app.services.doors import find_door
from app.services.errors import Invalid
from app.services.keys import NewKey, issue_key
from app.services.site import Site
from app.services.tickets import Purpose

_LETTERS = "ABCDEFGHJKMNPQRSTUVWXYZ23456789"  # none that look alike


def pairing_code(site: Site, caller: Caller, door_id: str) -> str:
    code = "".join(secrets.choice(_LETTERS) for _ in range(10))
    with site.writing() as write:
        tickets.issue(write, Purpose.KIOSK, code, door_uid=find_door(write.db, door_id).uid)
        record_change(write, caller, "kiosk_code_issued", door_id=door_id)
    return f"{code[:5]}-{code[5:]}"


def pair(site: Site, code: str) -> str:
    """A code works once. Returns the kiosk's key."""
    with site.writing() as write:
        ticket = tickets.find(site, write.db, re.sub(r"\W", "", code).upper(), Purpose.KIOSK)
        if not ticket:
            raise Invalid("wrong_code", "This code is wrong, was used, or has expired.")
        write.db.delete(ticket)
        door_id = write.db.get_one(Door, ticket.door_uid).id
        return issue_key(write, HOST, NewKey(name="Kiosk", role=Role.DOOR, door_id=door_id)).key
