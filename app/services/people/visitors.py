"""Visitors: people with a host and an end time, who are not in Everyone."""

from datetime import UTC, datetime, timedelta

from pydantic import Field
from sqlalchemy import or_, select
from sqlalchemy.orm import Session

from app.db.folding import caseless
from app.db.tables.base import new_uid
from app.db.tables.column_types import is_unreadable
from app.db.tables.invitations import Submission
from app.db.tables.people import Employee, Group
from app.db.tables.site import SiteState
from app.policy.rights import end_of, start_of
from app.policy.roles import Caller
from app.services.audit.chain import record_change
from app.services.core.errors import Conflict, Invalid
from app.services.core.fields import Email, Id, Moment, Name, OptionalBadge, OptionalId, Pin
from app.services.core.uploads import Upload
from app.services.doors.building_limits import require_visible
from app.services.doors.rights import has_ended
from app.services.people import employees, enrolment
from app.services.people.changes import EmployeeChanges, add_person, apply_changes
from app.services.people.employees import as_enrolled
from app.services.people.erasure import finish_erasure, record_expiry, remove_face
from app.services.people.photo_checks import CheckedPhotos, check_photos
from app.services.recognition.engine import Engine, retry_on_model_switch
from app.services.storage.store import Store, Write

_LONGEST_VISIT = timedelta(days=366)


class NewVisitor(enrolment.NewFace):
    id: OptionalId = Field(None, description="A returning visitor's. By default a new one.")
    name: Name = Field(examples=["Visitor"])
    email: Email = Field(None, examples=[None])
    host: Id = Field(description="An employee's id.", examples=["e17"])
    group: Id = Field(description="One that is open to visitors.", examples=["guests"])
    valid_from: Moment = Field(None, examples=[None])
    valid_until: Moment = Field(description="Without an offset, each door's own time.")
    badge: OptionalBadge = Field(None, examples=[None])
    pin: Pin = Field(None, examples=[None])


@retry_on_model_switch
def register(
    engine: Engine, caller: Caller, visitor: NewVisitor, photos: list[Upload]
) -> enrolment.Enrolment:
    named = {"group_id": visitor.group, "employee_id": as_enrolled(engine.store, visitor.host)}
    require_visible(engine.store, caller, named)
    enrolment.require_photos_with_consent(visitor, photos)
    pin_hash = engine.hasher.hash(visitor.pin) if visitor.pin else None
    loaded = engine.loaded
    found = check_photos(engine, loaded.recogniser, photos) if photos else CheckedPhotos([], [])
    erase_ended(engine)  # or a returning visitor would be their own lookalike
    with engine.transaction(loaded) as tx:
        _require_open_group(tx.db, visitor.group)
        _require_end(tx, visitor.valid_from, visitor.valid_until)
        host, who = _host(tx.db, visitor.host), _record_for(tx, visitor)
        if who.is_visitor:  # a returning one
            require_visible(engine.store, caller, {"visitor_id": who.id})
        who.is_visitor, who.host_uid = True, host.uid
        fields = visitor.model_dump(include=set(EmployeeChanges.model_fields))
        changes = EmployeeChanges(**fields, groups=[visitor.group])
        apply_changes(tx, caller, who, changes, pin_hash, "visitor_registered")
        if photos:
            enrolment.record_consent(tx, caller, who, visitor)
            enrolment.begin_face(tx, caller, who, found, visitor)
        return enrolment.store_photos(tx, who, found)


def end_visit(engine: Engine, caller: Caller, visitor_id: str) -> None:
    with engine.store.writing() as write:
        who = employees.find_employee(write.db, visitor_id)
        if not who.is_visitor:
            raise Conflict("not_a_visitor", "This person is on the staff.")
        close_visit(write, who, write.now)
        record_change(write, caller, "visitor_left", employee=who)
    finish_erasure(engine)


def visit_is_over(store: Store, valid_until: str | None) -> bool:
    with store.database.reading() as db:
        return has_ended(db, valid_until, store.now())


def close_visit(write: Write, who: Employee, at: datetime) -> None:
    """Take their face and PIN, and free their badge for the next visitor."""
    remove_face(write, who)
    who.badge = who.pin_hash = None
    if is_unreadable(who.valid_until) or not has_ended(write.db, who.valid_until, at):
        who.valid_from, who.valid_until = None, at.isoformat(timespec="seconds")


def ended(db: Session, now: datetime) -> list[Employee]:
    """Visitors whose visit is over, and who still have something to erase."""
    holds = [c.is_not(None) for c in (Employee.consented_at, Employee.badge, Employee.pin_hash)]
    holds_any = or_(*holds, Employee.uid.in_(select(Submission.employee_uid)))
    visitors = db.scalars(select(Employee).filter_by(is_visitor=True).where(holds_any))
    whole = (who for who in visitors.all() if not is_unreadable(who.valid_until))
    return [who for who in whole if has_ended(db, who.valid_until, now)]


def erase_ended(engine: Engine) -> None:
    """Erase the faces of visits that have ended, unless the clock is in doubt."""
    with engine.store.database.reading() as db:
        now = engine.store.now()
        uids = (
            [] if db.get_one(SiteState, 1).clock_leap(now) else [one.uid for one in ended(db, now)]
        )
    for uid in uids:
        with engine.store.writing() as write:
            if (who := write.db.get(Employee, uid)) and _is_surely_over(write, who):
                close_visit(write, who, write.now)
                record_expiry(write, who)
    if uids:
        finish_erasure(engine)


def _is_surely_over(write: Write, who: Employee) -> bool:
    """After a leap of the clock, a visit is over only if it was before the leap."""
    now = write.now - (write.state.clock_leap(write.now) or timedelta())
    is_closed = not (who.consented_at or who.badge or who.pin_hash)
    return has_ended(write.db, who.valid_until, write.now if is_closed else now)


def _record_for(write: Write, visitor: NewVisitor) -> Employee:
    id = visitor.id or f"v-{new_uid()[:8]}"
    earlier = select(Employee).filter_by(caseless_id=caseless(id), is_visitor=True)
    if not (who := write.db.scalar(earlier)):
        return add_person(write, id, visitor.name)
    if who.suspended:
        raise Conflict("not_active", "an admin has suspended this visitor.", field="id")
    if not _is_surely_over(write, who):
        raise Conflict("visit_under_way", "this visit is not over. End it first.", field="id")
    close_visit(write, who, write.now)  # a link from the last visit must not work again
    who.failures, who.face_locked, who.declined_at = 0, False, None
    return who


def _host(db: Session, id: str) -> Employee:
    staff = select(Employee).filter_by(caseless_id=caseless(id), is_visitor=False, suspended=False)
    if host := db.scalar(staff.order_by(Employee.id != id)):
        return host
    raise Invalid("unknown_host", "this is nobody on the active staff.", field="host")


def _require_open_group(db: Session, id: str) -> None:
    if not ((group := db.get(Group, id)) and group.for_visitors):
        raise Invalid("unknown_group", "no group with this id is open to visitors.", field="group")


def _require_end(write: Write, start: str | None, end: str | None) -> None:
    if not end or has_ended(write.db, end, write.now):
        raise Invalid("invalid_field", "give a time that is still to come.", field="valid_until")
    if start and start_of(start, UTC) >= end_of(end, UTC):
        raise Invalid("invalid_field", "this is before its start.", field="valid_until")
    if end_of(end, UTC) - write.now > _LONGEST_VISIT:
        raise Invalid("invalid_field", "a visit lasts a year at most.", field="valid_until")
