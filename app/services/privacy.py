"""A site's privacy settings, and a person's right to withdraw or be forgotten."""

from typing import Annotated

from pydantic import Field
from sqlalchemy import delete, or_

from app.db.tables import (
    ConfirmedFrame,
    Employee,
    Erasure,
    GrantedFrame,
    KeptFrame,
    Lookalike,
    Photo,
    SiteState,
)
from app.policy.roles import Caller
from app.services.audit import record_change
from app.services.challenges import forget_all_challenges
from app.services.employees import find_employee
from app.services.fields import Id, Input
from app.services.site import Site, Write

_Days = Annotated[int, Field(ge=1, le=36500)]


class Privacy(Input):
    consent_version: Id = Field("1", description="Of the notice that people now agree to.")
    event_days: _Days | None = Field(365, description="Keep events this long; null for ever.")
    frame_days: int = Field(0, ge=0, le=365, description="Keep door frames this long.")
    expired_days: _Days | None = Field(30, description="Keep a face after `valid_until`.")
    inactive_days: _Days | None = Field(1095, description="Keep a face after its last grant.")


def privacy_of(state: SiteState) -> Privacy:
    return Privacy.model_validate(state.privacy)


def get_privacy(site: Site) -> Privacy:
    with site.database.reading() as db:
        return privacy_of(db.get_one(SiteState, 1))


def update_privacy(site: Site, caller: Caller, changes: Privacy) -> Privacy:
    with site.writing() as write:
        given = changes.model_dump(exclude_unset=True)
        write.state.privacy = write.state.privacy | given
        record_change(write, caller, "settings_changed", to=given)
        return privacy_of(write.state)


def withdraw_consent(site: Site, caller: Caller, employee_id: str) -> None:
    """They stay on the staff, and enter with badge and PIN."""
    with site.writing() as write:
        employee = find_employee(write.db, employee_id)
        remove_face(site, write, employee)
        employee.withdrawn_at = write.now
        record_change(write, caller, "consent_withdrawn", employee=employee)
    finish_erasure(site)


def erase_employee(site: Site, caller: Caller, employee_id: str) -> None:
    with site.writing() as write:
        employee = find_employee(write.db, employee_id)
        remove_face(site, write, employee)
        write.db.delete(employee)
        record_change(write, caller, "employee_erased", employee=employee)
    finish_erasure(site)


def remove_face(site: Site, write: Write, employee: Employee) -> None:
    """All their biometrics, and the key that sealed them. Call `finish_erasure` after."""
    db, uid = write.db, employee.uid
    for table in (Photo, ConfirmedFrame, GrantedFrame, KeptFrame):
        db.execute(delete(table).filter_by(employee_uid=uid))
    db.execute(
        delete(Lookalike).where(or_(Lookalike.employee_uid == uid, Lookalike.other_uid == uid))
    )
    db.expire(employee, ["photos"])
    forget_all_challenges(db)  # any waiting face may be theirs, whomever it resembled
    employee.wrapped_key = site.vault.master.new_wrapped_key(uid)
    employee.consented_at, employee.consent_version, employee.struggle = None, None, 0
    db.merge(Erasure(employee_uid=uid, revision=write.next_revision()))
    write.mark_for_scrub()


def finish_erasure(site: Site) -> None:
    site.scrub()
    site.in_transaction(lambda _: None)  # drops the template from this process's memory now
