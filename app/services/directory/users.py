"""Creating, changing and erasing people as the directory says."""

from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from sqlalchemy import select
from sqlalchemy.orm import Session

from app.db.folding import caseless
from app.db.tables.base import new_uid
from app.db.tables.directory import DirectoryUser
from app.db.tables.invitations import Invitation
from app.db.tables.people import Employee
from app.policy.roles import Caller
from app.services.audit.chain import record_change
from app.services.auth.single_sign_on import remove_leaver
from app.services.core.errors import Conflict, Invalid, NotFound
from app.services.core.fields import parse_fields
from app.services.directory.matching import find_earlier, free_id
from app.services.people.changes import EmployeeChanges, add_person, apply_changes
from app.services.people.directory_fields import owned_groups
from app.services.people.erased_ids import forget_id
from app.services.people.erasure import finish_erasure, remove_face
from app.services.people.invitations.links import add_invitation
from app.services.recognition.engine import Engine
from app.services.storage.store import Store, Write


class Outdated(Exception):
    """Another request changed the user since this one read them."""


@dataclass(frozen=True)
class SentUser:
    document: dict[str, Any]
    user_name: str
    external_id: str | None
    employee_number: str | None
    work_email: str | None
    active: bool | None  # None leaves them as they are
    name: str | None
    email: str | None

    @property
    def ids(self) -> list[str]:
        """What their id in Postern may be, the likeliest first."""
        ids = (self.employee_number, self.user_name, self.external_id)
        return [id for id in ids if id and id.strip()]


def find_user(db: Session, uid: str) -> DirectoryUser:
    if user := db.get(DirectoryUser, uid):
        return user
    raise NotFound("user_not_found", "No user has this id.")


def create_user(store: Store, caller: Caller, sent: SentUser) -> DirectoryUser:
    with store.writing() as write:
        _require_free(write.db, DirectoryUser.user_name, sent.user_name, "userName")
        _require_free(
            write.db, DirectoryUser.employee_number, sent.employee_number, "employeeNumber"
        )
        user = DirectoryUser(uid=new_uid(), created_at=write.now, version=0, owned=[])
        user.is_active, user.has_suspended = True, False
        if who := find_earlier(write.db, sent.ids):
            record_change(write, caller, "linked_to_directory", employee=who)
        else:
            who = _add_person(write, caller, sent)
        _apply(write, caller, user, who, sent)
        if store.settings.scim_invite:
            _invite(write, caller, who)
        return user


def update_user(
    store: Store, caller: Caller, uid: str, version: int, sent: SentUser
) -> DirectoryUser:
    with store.writing() as write:
        if (user := find_user(write.db, uid)).version != version:
            raise Outdated
        if caseless(sent.user_name) != user.user_name:
            _require_free(write.db, DirectoryUser.user_name, sent.user_name, "userName")
        who = write.db.get_one(Employee, user.employee_uid)
        if sent.employee_number and caseless(sent.employee_number) != user.employee_number:
            who = _join_earlier(write, caller, user, who, sent.employee_number)
        could_be_invited = user.is_active and who.email
        _apply(write, caller, user, who, sent)
        if store.settings.scim_invite and not could_be_invited:
            _invite(write, caller, who)
        return user


def delete_user(engine: Engine, caller: Caller, uid: str) -> None:
    with engine.store.writing() as write:
        user = find_user(write.db, uid)
        remove_leaver(write, user.user_name)
        who = write.db.get_one(Employee, user.employee_uid)
        forget_id(write, who.id)
        _erase(write, caller, who)
    finish_erasure(engine)


def _erase(write: Write, caller: Caller, who: Employee) -> None:
    remove_face(write, who)
    write.db.delete(who)
    record_change(write, caller, "employee_erased", employee=who)


def _require_free(db: Session, column: Any, value: str | None, name: str) -> None:
    if value and caseless(value) and db.scalar(select(column).where(column == caseless(value))):
        raise Conflict("user_exists", f"Another user has this {name}.")


def _add_person(write: Write, caller: Caller, sent: SentUser) -> Employee:
    id = free_id(write.db, sent.ids)
    details = {"name": id} | _usable(sent)
    who = add_person(write, id, details["name"])
    apply_changes(write, caller, who, EmployeeChanges(**details), None, "employee_enrolled")
    return who


def _invite(write: Write, caller: Caller, who: Employee) -> None:
    """Only someone who has no way in, has not said no, and has no invitation yet."""
    has_chosen = who.consented_at or who.pin_hash or who.withdrawn_at or who.declined_at
    earlier = select(Invitation.uid).filter_by(employee_uid=who.uid)
    if not (has_chosen or write.db.scalar(earlier)):
        with suppress(Conflict):  # they are not active yet, or have no email
            add_invitation(write, caller, who, send=True)


def _join_earlier(
    write: Write, caller: Caller, user: DirectoryUser, who: Employee, number: str
) -> Employee:
    """An employee number that comes late can show that `who` is an empty copy of someone."""
    if who.consented_at or who.pin_hash or who.badge:
        return who
    try:
        if not (earlier := find_earlier(write.db, [number])):
            return who
    except Conflict:  # the same request may be shutting them out, which must not fail
        return who
    theirs = owned_groups(write.db)
    groups = [one.group_id for one in earlier.memberships if one.group_id not in theirs]
    groups += [one.group_id for one in who.memberships if one.group_id in theirs]
    record_change(write, caller, "linked_to_directory", employee=earlier)
    _change(write, caller, earlier, groups=groups)
    user.employee_uid, user.has_suspended = earlier.uid, False
    write.db.flush()
    _erase(write, caller, who)
    return earlier


def _usable(sent: SentUser) -> dict[str, Any]:
    """A value that Postern cannot take is left out, so that it never keeps a leaver's door open."""
    usable = {}
    for field, value in (("name", sent.name), ("email", sent.email)):
        try:
            if value and (checked := getattr(parse_fields({field: value}, EmployeeChanges), field)):
                usable[field] = checked
        except Invalid:
            continue
    return usable


def _apply(
    write: Write, caller: Caller, user: DirectoryUser, who: Employee, sent: SentUser
) -> None:
    details = _usable(sent)
    gone = {"email": None} if "email" in user.owned else {}
    _change(
        write, caller, who, **{k: v for k, v in (gone | details).items() if v != getattr(who, k)}
    )
    was_active = user.is_active
    user.is_active = was_active if sent.active is None else sent.active
    if user.is_active:
        if user.has_suspended and who.suspended:
            _change(write, caller, who, suspended=False)
        user.has_suspended = False
    elif was_active or not who.suspended:
        user.has_suspended = not who.suspended
        _change(write, caller, who, suspended=True)
        # The same request may rename them.
        for name in {user.user_name, sent.user_name} - {None}:
            remove_leaver(write, name)
    user.employee_uid, user.document, user.owned = who.uid, sent.document, sorted(details)
    user.user_name = caseless(sent.user_name)
    user.external_id, user.employee_number, user.email = (
        one and caseless(one) for one in (sent.external_id, sent.employee_number, sent.work_email)
    )
    user.version, user.changed_at = user.version + 1, write.now
    write.db.flush()  # the person first, as the row refers to them
    write.db.add(user)


def _change(write: Write, caller: Caller, who: Employee, **fields: Any) -> None:
    if fields:
        changes = EmployeeChanges.model_construct(**fields)
        apply_changes(write, caller, who, changes, None, "employee_changed")
