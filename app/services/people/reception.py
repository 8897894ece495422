"""Whom an enroller may give a face, a badge or a PIN without a second person.

A credential opens all of its holder's doors. So an enroller may finish the records that
reception made, but must never be able to step into someone else's rights.
"""

from collections.abc import Mapping

from sqlalchemy import select
from sqlalchemy.orm import Session

from app.db.tables.column_types import is_unreadable
from app.db.tables.people import Employee, Group
from app.policy.roles import Caller, Role
from app.services.core.errors import Forbidden
from app.services.people.employees import find_employee
from app.services.storage.store import Store

ShownTo = Mapping[str, str] | None  # each caller's role, by their id


def is_own(db: Session, caller: Caller, who: Employee) -> bool:
    """Whether this is a visitor of reception's, or this enroller's new hire with no way in yet."""
    if who.is_visitor and who.added_by:
        held = Group.id.in_([one.group_id for one in who.memberships])
        return not db.scalar(select(Group.id).where(held, ~Group.for_visitors).limit(1))
    is_finished = who.consented_at or (who.badge and who.pin_hash)
    return who.added_by == caller.id and not (is_finished or who.withdrawn_at)


def may_equip(store: Store, caller: Caller, employee_id: str) -> bool:
    with store.database.reading() as db:
        is_enroller = caller.role is Role.ENROLLER
        return caller.role is Role.ADMIN or (
            is_enroller and is_own(db, caller, find_employee(db, employee_id))
        )


def require_own(db: Session, caller: Caller, who: Employee, what: str) -> None:
    if caller.role is not Role.ADMIN and not is_own(db, caller, who):
        detail = f"Only an admin may {what}, except for reception's own visitors and new hires."
        raise Forbidden("forbidden", detail)


def needs_second_person(
    db: Session, who: Employee, shown_to: ShownTo, approver: Caller | None
) -> bool:
    """Whether what came through a link must be approved by someone who could not have sent it.

    With no `approver`, it asks whether the answer may count at once.
    """
    if approver and approver.role is Role.ADMIN or _holds_nothing(who):
        return False
    if shown_to is None or is_unreadable(shown_to):
        return True
    if approver:
        suspects = shown_to.keys() & {approver.id}
    else:
        suspects = {id for id, role in shown_to.items() if role != Role.ADMIN}
    return not all(_may_finish(db, Caller(id, Role.ENROLLER), who) for id in suspects)


def _may_finish(db: Session, enroller: Caller, who: Employee) -> bool:
    return is_own(db, enroller, who) and not who.declined_at


def _holds_nothing(who: Employee) -> bool:
    has_refused = who.declined_at or who.withdrawn_at
    return not (who.badge or who.pin_hash or who.memberships or has_refused)
