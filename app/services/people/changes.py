"""Adding people and changing their records. `enrolment` handles their faces."""

from datetime import UTC

from pydantic import Field
from sqlalchemy import ColumnElement, delete, select, update

from app.db.folding import caseless
from app.db.tables.base import new_uid
from app.db.tables.directory import DirectoryUser
from app.db.tables.invitations import Invitation
from app.db.tables.people import Employee, LostBadge
from app.policy.rights import end_of, start_of
from app.policy.roles import Caller, Role
from app.services.audit.chain import record_change
from app.services.core.edits import FormDigests, merge
from app.services.core.errors import Conflict, Invalid
from app.services.core.fields import Email, Id, Input, Moment, Name, OptionalBadge, Pin
from app.services.core.hashing import SecretHasher
from app.services.people import reception
from app.services.people.directory_fields import require_not_owned
from app.services.people.employees import Profile, find_employee, profiles, require_admin
from app.services.people.erased_ids import was_lost
from app.services.people.groups import set_groups
from app.services.storage.store import Store, Write

_RIGHTS = {"groups", "suspended", "valid_from", "valid_until", "face_exempt_until"}
_CREDENTIALS = {"badge", "pin"}


class EmployeeChanges(Input):
    """A field that is left out stays as it is, and null removes it."""

    name: Name = Field("", examples=["Employee 17"])
    email: Email = Field(None, description="For invitations.", examples=[None])
    badge: OptionalBadge = Field(None, examples=["40112"])
    pin: Pin = Field(None, description="4 to 12 digits, as text.", examples=[None])
    groups: list[Id] = Field([], max_length=200, examples=[[]])
    suspended: bool = False
    valid_from: Moment = Field(None, description="An ISO date or time.", examples=[None])
    valid_until: Moment = Field(None, description="A date includes its day.", examples=[None])


class RecordChanges(EmployeeChanges):
    face_exempt_until: Moment = Field(
        None,
        description="Until then, their badge and PIN admit them without a face check.",
        examples=[None],
    )


def add_person(write: Write, id: str, name: str) -> Employee:
    """A record with no way in. Follow it with `apply_changes`, which logs it."""
    if taken := write.db.scalar(select(Employee.id).filter_by(caseless_id=caseless(id))):
        spelling = "" if taken == id else f", written '{taken}'"
        raise Conflict("employee_exists", f"an employee already has this id{spelling}.", field="id")
    who = Employee(uid=new_uid(), id=id, name=name, revision=0)
    who.wrapped_key = write.vault.master.new_wrapped_key(who.uid)
    write.db.add(who)
    return who


def close_invitations(write: Write, who: Employee, why: str, *only: ColumnElement[bool]) -> int:
    theirs = update(Invitation).filter_by(employee_uid=who.uid, closed_as=None).where(*only)
    return len(write.db.scalars(theirs.values(closed_as=why).returning(Invitation.uid)).all())


def update_employee(
    store: Store,
    hasher: SecretHasher,
    caller: Caller,
    employee_id: str,
    changes: EmployeeChanges,
    seen: FormDigests | None = None,
) -> Profile:
    if others := sorted(changes.model_fields_set - {"name", "email", *_CREDENTIALS}):
        require_admin(caller, f"change {', '.join(others)}")
    pin_hash = hasher.hash(changes.pin) if changes.pin else None
    with store.writing() as write:
        employee = find_employee(write.db, employee_id)
        if changes.model_fields_set & _CREDENTIALS:
            reception.require_own(write.db, caller, employee, "change a badge or a PIN")
        changes = merge(changes, seen, _editable(employee))
        # An admin who gives them a lost badge again marks it as found.
        if "badge" in changes.model_fields_set and caller.role is Role.ADMIN:
            found = delete(LostBadge).filter_by(badge=changes.badge, employee_uid=employee.uid)
            write.db.execute(found)
        apply_changes(write, caller, employee, changes, pin_hash, "employee_changed")
        return profiles(write.db, [employee])[0]


def _editable(who: Employee) -> dict[str, object]:
    stored = {
        name: getattr(who, name) for name in ("name", "email", "badge", *_RIGHTS - {"groups"})
    }
    return stored | {"groups": [one.group_id for one in who.memberships]}


def apply_changes(
    write: Write,
    caller: Caller,
    who: Employee,
    changes: EmployeeChanges,
    pin_hash: str | None,
    what: str,
) -> None:
    given = changes.model_fields_set & set(RecordChanges.model_fields)
    require_not_owned(write.db, caller, who, changes.model_dump(include=given))
    held = _editable(who)
    if "badge" in given and changes.badge != who.badge:
        _require_free_badge(write, changes.badge)
    # The old address may have been someone else's.
    is_moved = "email" in given and who.email not in (None, changes.email)
    if is_moved and close_invitations(write, who, "revoked", Invitation.delivery.is_not(None)):
        record_change(write, caller, "invitation_revoked", employee=who)
    for name in given - {"pin", "groups", "suspended"}:
        setattr(who, name, getattr(changes, name))
    if "suspended" in given:
        who.set_suspended(changes.suspended, write.now)
        if caller.role is not Role.SCIM:  # the directory lifts only its own suspension
            its_own = update(DirectoryUser).filter_by(employee_uid=who.uid, has_suspended=True)
            write.db.execute(its_own.values(has_suspended=False))
    if "pin" in given:
        who.pin_hash = pin_hash
    if "groups" in given:
        set_groups(write, who, changes.groups)
    first, last = who.valid_from, who.valid_until
    if who.is_visitor and not last:
        raise Invalid("invalid_field", "a visit needs an end.", field="valid_until")
    if first and last and start_of(first, UTC) >= end_of(last, UTC):
        raise Invalid("invalid_field", "it is before valid_from.", field="valid_until")
    _record(write, caller, who, what, given, held)


def _record(
    write: Write, caller: Caller, who: Employee, what: str, given: set[str], held: dict[str, object]
) -> None:
    """Note who made the change, and log the fields that differ."""
    now, is_new = _editable(who), what in ("employee_enrolled", "visitor_registered")
    changed = {name for name in given if name == "pin" or now[name] != held[name]}
    if "email" in changed:
        who.email_set_by = {caller.id: caller.role}
    if caller.role is Role.ENROLLER and is_new:
        who.added_by = caller.id
    elif caller.role is not Role.ENROLLER and (is_new or changed & {"groups", *_CREDENTIALS}):
        who.added_by = None
    # Suspending someone again counts: an import or the directory can then no longer lift it.
    if who.suspended and "suspended" in given:
        changed.add("suspended")
    logged = given if is_new else changed
    values = {"to": now} if is_new else {"to": now, "was": held}
    rights = {side: {name: of[name] for name in logged & _RIGHTS} for side, of in values.items()}
    if logged or is_new:
        record_change(
            write, caller, what, employee=who, door_id=None, fields=sorted(logged), **rights
        )


def report_badge_lost(
    store: Store, caller: Caller, employee_id: str, meant: str | None = None
) -> Profile:
    """`meant` is the badge that the caller believes them to have."""
    with store.writing() as write:
        employee = find_employee(write.db, employee_id)
        if (badge := employee.badge) is None:
            raise Conflict("no_badge", "This employee has no badge.")
        if meant not in (None, badge):
            raise Conflict("badge_changed", f"Their badge is now {badge}, so nothing was reported.")
        write.db.add(LostBadge(badge=badge, employee_uid=employee.uid))
        apply_changes(write, caller, employee, EmployeeChanges(badge=None), None, "badge_reported")
        return profiles(write.db, [employee])[0]


def reset_lockout(store: Store, caller: Caller, employee_id: str) -> None:
    with store.writing() as write:
        employee = find_employee(write.db, employee_id)
        employee.failures, employee.face_locked = 0, False
        record_change(write, caller, "lockout_reset", employee=employee)


def _require_free_badge(write: Write, badge: str | None) -> None:
    if badge and write.db.scalar(select(Employee.uid).where(Employee.badge == badge)):
        raise Conflict("badge_taken", "another employee has this badge.", field="badge")
    if badge and (write.db.get(LostBadge, badge) or was_lost(write, badge)):
        raise Conflict("badge_lost", "this badge was reported lost.", field="badge")
