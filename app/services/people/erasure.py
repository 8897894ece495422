"""Erasing a person, or only their biometrics when they withdraw consent."""

from sqlalchemy import delete, select

from app.db.tables.access import ConfirmedFrame, GrantedFrame
from app.db.tables.audit import KeptFrame
from app.db.tables.invitations import Submission
from app.db.tables.people import Employee, Erasure, Lookalike, LostBadge, Photo, Template
from app.policy.roles import HOST, Caller
from app.services.audit.chain import record_change
from app.services.doors.visits import forget_faces
from app.services.people.changes import close_invitations
from app.services.people.employees import find_employee
from app.services.people.erased_ids import forget_id, retire_badge
from app.services.recognition.engine import Engine
from app.services.storage.store import Write


def withdraw_consent(engine: Engine, caller: Caller, employee_id: str) -> None:
    """Erase their biometrics. They stay on the staff, and enter with badge and PIN."""
    with engine.store.writing() as write:
        employee = find_employee(write.db, employee_id)
        remove_face(write, employee)
        employee.withdrawn_at = write.now
        record_change(write, caller, "consent_withdrawn", employee=employee)
    finish_erasure(engine)


def erase_employee(engine: Engine, caller: Caller, employee_id: str) -> None:
    with engine.store.writing() as write:
        remove_person(write, caller, find_employee(write.db, employee_id))
    finish_erasure(engine)


def remove_person(write: Write, caller: Caller, who: Employee, *, is_copy: bool = False) -> None:
    """Call `finish_erasure` afterwards. The id of a mere copy of someone stays usable."""
    remove_face(write, who)
    if not is_copy:
        forget_id(write, who.id)
    for badge in write.db.scalars(select(LostBadge.badge).filter_by(employee_uid=who.uid)).all():
        retire_badge(write, badge)
    write.db.delete(who)
    record_change(write, caller, "employee_erased", employee=who)


def record_expiry(write: Write, who: Employee) -> None:
    """Note that retention has just removed their face."""
    who.face_expired_at = write.now
    record_change(write, HOST, "face_expired", employee=who)


def remove_face(write: Write, employee: Employee) -> None:
    """Delete all their biometrics and replace their key. Call `finish_erasure` afterwards."""
    db, uid = write.db, employee.uid
    for table in (Photo, Template, ConfirmedFrame, GrantedFrame, KeptFrame, Submission):
        db.execute(delete(table).filter_by(employee_uid=uid))
    for column in (Lookalike.employee_uid, Lookalike.other_uid):
        db.execute(delete(Lookalike).where(column == uid))
    db.expire(employee, ["photos"])
    forget_faces(db)  # any face at a door may be theirs, whoever it matched
    employee.wrapped_key = write.vault.master.new_wrapped_key(uid)
    employee.consented_at, employee.consent_version, employee.weak_match_rate = None, None, 0
    employee.notice_digest = employee.consent_recorded_by = employee.face_expired_at = None
    close_invitations(write, employee, "revoked")
    db.merge(Erasure(employee_uid=uid, revision=write.next_revision()))
    write.mark_for_scrub()


def finish_erasure(engine: Engine) -> None:
    engine.store.scrub()
    engine.refresh()  # drops the template from this process's memory now
