"""Creating, changing and erasing people as the directory says."""

from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from pydantic import Field
from sqlalchemy import select
from sqlalchemy.orm import Session

from app.db.folding import caseless
from app.db.tables.base import new_uid
from app.db.tables.directory import DirectoryUser
from app.db.tables.invitations import Invitation
from app.db.tables.people import Employee
from app.policy.roles import Caller, Role
from app.services.audit.chain import record_change
from app.services.auth import leavers
from app.services.core.errors import Conflict, Invalid, NotFound
from app.services.core.fields import Input, parse_fields
from app.services.directory.matching import disagrees, find_earlier, find_former, free_id
from app.services.people.changes import EmployeeChanges, add_person, apply_changes
from app.services.people.directory_fields import owned_groups
from app.services.people.employees import Profile, find_employee, profiles
from app.services.people.erasure import finish_erasure, remove_person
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


class Match(Input):
    same_person: bool = Field(description="If so, the newer record is erased.")


def find_user(db: Session, uid: str) -> DirectoryUser:
    if user := db.get(DirectoryUser, uid):
        return user
    raise NotFound("user_not_found", "No user has this id.")


def create_user(store: Store, caller: Caller, sent: SentUser) -> DirectoryUser:
    with store.writing() as write:
        db = write.db
        _require_free(db, DirectoryUser.user_name, sent.user_name, "userName")
        active_numbers = (DirectoryUser.employee_number, sent.employee_number, "employeeNumber")
        _require_free(db, *active_numbers, DirectoryUser.is_active.is_(True))
        user = DirectoryUser(uid=new_uid(), created_at=write.now, version=0, owned=[])
        user.is_active, user.has_suspended = True, False
        former = find_former(db, sent.employee_number)
        who, details = former or find_earlier(db, sent.ids), _usable(sent)
        # A rehire gets a new address from the same directory, so only their name must agree.
        if who and disagrees(who, details.get("name"), None if former else details.get("email")):
            user.may_be_uid, who = who.uid, None
        if who:
            _take_over(write, caller, user, who, [])
        _apply(write, caller, user, who := who or _add_person(write, caller, sent), sent)
        if store.settings.scim_invite and not user.may_be_uid:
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
            who = _join_earlier(write, caller, user, who, sent)
        could_be_invited = user.is_active and who.email
        _apply(write, caller, user, who, sent)
        if store.settings.scim_invite and not (could_be_invited or user.may_be_uid):
            _invite(write, caller, who)
        return user


def deactivate_user(store: Store, caller: Caller, uid: str) -> None:
    """Change nothing else. A request that is refused must still shut a leaver out."""
    with store.writing() as write:
        if user := write.db.get(DirectoryUser, uid):
            _set_active(write, caller, user, write.db.get_one(Employee, user.employee_uid), False)
            user.document = user.document | {"active": False}
            user.version, user.changed_at = user.version + 1, write.now


def delete_user(engine: Engine, caller: Caller, uid: str) -> None:
    with engine.store.writing() as write:
        user = find_user(write.db, uid)
        leavers.shut_out(write, user)
        remove_person(write, caller, write.db.get_one(Employee, user.employee_uid))
    finish_erasure(engine)


def decide_match(engine: Engine, caller: Caller, employee_id: str, match: Match) -> Profile:
    """An admin says whether the directory's new person is the earlier one who has their id."""
    with engine.store.writing() as write:
        db, who = write.db, find_employee(write.db, employee_id)
        user = db.scalar(select(DirectoryUser).filter_by(employee_uid=who.uid))
        if not (user and user.may_be_uid and (earlier := db.get(Employee, user.may_be_uid))):
            raise Conflict("no_match_to_decide", "Nobody else may be this person.")
        user.may_be_uid = None
        if not match.same_person:
            record_change(write, caller, "directory_match_refused", employee=who)
            if engine.store.settings.scim_invite:
                _invite(write, caller, who)
            return profiles(db, [who])[0]
        if db.scalar(select(DirectoryUser).filter_by(employee_uid=earlier.uid, is_active=True)):
            raise Conflict("user_exists", f"{earlier.id} is now another user of the directory.")
        details = {name: getattr(who, name) for name in user.owned}
        # These changes are the directory's to make, and the admin answers for them.
        for_directory = Caller(caller.id, Role.SCIM)
        _merge(write, for_directory, user, who, earlier)
        _change(write, for_directory, earlier, **details)
        _set_active(write, for_directory, user, earlier, user.is_active)
        user.version += 1
        merged = profiles(db, [earlier])[0]
    finish_erasure(engine)
    return merged


def _require_free(db: Session, column: Any, value: str | None, name: str, *among: Any) -> None:
    if (
        value
        and caseless(value)
        and db.scalar(select(column).where(column == caseless(value), *among))
    ):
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
    write: Write, caller: Caller, user: DirectoryUser, who: Employee, sent: SentUser
) -> Employee:
    """An employee number that comes late can show that `who` is a copy of someone."""
    try:
        former = find_former(write.db, sent.employee_number)
        if not (earlier := former or find_earlier(write.db, [sent.employee_number or ""])):
            return who
    except Conflict:  # the same request may be shutting them out, which must not fail
        return who
    details, is_empty = _usable(sent), not (who.consented_at or who.pin_hash or who.badge)
    email = None if former else details.get("email")
    if not is_empty or disagrees(earlier, details.get("name"), email):
        user.may_be_uid = earlier.uid
        return who
    _merge(write, caller, user, who, earlier)
    return earlier


def _merge(
    write: Write, caller: Caller, user: DirectoryUser, copy: Employee, earlier: Employee
) -> None:
    """Move a user from a second record of someone to their first, and erase the second."""
    is_barred = copy.suspended and not user.has_suspended
    _take_over(write, caller, user, earlier, [one.group_id for one in copy.memberships])
    if is_barred:  # an admin's suspension follows them
        _change(write, caller, earlier, suspended=True)
        user.has_suspended = False
    user.employee_uid, user.may_be_uid = earlier.uid, None
    write.db.flush()
    remove_person(write, caller, copy, is_copy=True)


def _take_over(
    write: Write, caller: Caller, user: DirectoryUser, who: Employee, groups: list[str]
) -> None:
    """Make `who` this user's person, in place of any deactivated user's."""
    record_change(write, caller, "linked_to_directory", employee=who)
    former = write.db.scalar(select(DirectoryUser).filter_by(employee_uid=who.uid))
    user.has_suspended, kept = (
        bool(former and former.has_suspended),
        {one.group_id for one in who.memberships},
    )
    if former:
        leavers.shut_out(write, former)
        write.db.delete(former)
        write.db.flush()
    if former or user.employee_uid:
        theirs = owned_groups(write.db)
        _change(write, caller, who, groups=sorted((kept - theirs) | (theirs & set(groups))))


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
    if not (is_active := user.is_active if sent.active is None else sent.active):
        leavers.shut_out(write, user)  # under their old names, as this request may rename them
    user.employee_uid, user.document, user.owned = who.uid, sent.document, sorted(details)
    user.user_name = caseless(sent.user_name)
    user.external_id, user.employee_number, user.email = (
        one and caseless(one) for one in (sent.external_id, sent.employee_number, sent.work_email)
    )
    _set_active(write, caller, user, who, is_active)
    user.version, user.changed_at = user.version + 1, write.now
    write.db.flush()  # the person first, as the row refers to them
    write.db.add(user)


def _set_active(
    write: Write, caller: Caller, user: DirectoryUser, who: Employee, is_active: bool
) -> None:
    """It lifts only its own suspension, never an admin's."""
    if is_active:
        if user.has_suspended:
            _change(write, caller, who, suspended=False)
        user.has_suspended = False
    else:
        if not who.suspended:
            _change(write, caller, who, suspended=True)
            user.has_suspended = True
        leavers.shut_out(write, user)
    user.is_active = is_active


def _change(write: Write, caller: Caller, who: Employee, **fields: Any) -> None:
    if fields:
        changes = EmployeeChanges.model_construct(**fields)
        apply_changes(write, caller, who, changes, None, "employee_changed")
