"""The suspensions that an import or a restore makes, and the way back from them."""

from sqlalchemy import select
from sqlalchemy.orm import Session

from app.db.tables.audit import Event
from app.db.tables.people import Employee
from app.policy.roles import Caller
from app.services.audit.chain import record_change
from app.services.people.changes import EmployeeChanges, apply_changes
from app.services.storage.store import Store, Write

BY_RESTORE = "restore"  # in place of an import's id
_REASONS = ("suspended_by_import", "suspended_by_restore")
_AT_ONCE = 100  # doors wait while a batch is written


def suspend(write: Write, caller: Caller, who: Employee, import_id: str) -> None:
    who.set_suspended(True, write.now)
    reason = _REASONS[import_id == BY_RESTORE]
    record_change(write, caller, reason, employee=who, import_id=import_id)


def still_suspended(db: Session, import_id: str, among: list[str] | None = None) -> list[str]:
    """The uids of those whom it suspended, unless somebody has decided about them since."""
    changes = select(Event.employee_uid, Event.reason, Event.details).order_by(Event.number)
    changes = changes.join(Employee, Employee.uid == Event.employee_uid).where(Employee.suspended)
    changes = changes.where(Event.reason.in_((*_REASONS, "employee_changed")))
    causes = {
        str(uid): details.get("import_id")
        for uid, reason, details in db.execute(
            changes if among is None else changes.where(Employee.uid.in_(among))
        )
        if reason in _REASONS or "suspended" in details.get("to", {})
    }
    return [uid for uid, cause in causes.items() if cause == import_id]


def reinstate(store: Store, caller: Caller, import_id: str) -> int:
    """Lift its suspensions, and return how many."""
    with store.database.reading() as db:
        uids = still_suspended(db, import_id)
    count, lifted = 0, EmployeeChanges(suspended=False)
    for at in range(0, len(uids), _AT_ONCE):
        with store.writing() as write:
            for uid in still_suspended(write.db, import_id, uids[at : at + _AT_ONCE]):
                who = write.db.get_one(Employee, uid)
                apply_changes(write, caller, who, lifted, None, "employee_changed")
                count += 1
    return count
