"""Which staff are stopped most often, where, and why."""

from collections import Counter, defaultdict
from datetime import timedelta

from pydantic import BaseModel, Field
from sqlalchemy import func, or_, select

from app.db.tables.audit import Event
from app.db.tables.doors import Door
from app.db.tables.people import Employee
from app.policy import outcomes
from app.policy.explanations import explain
from app.policy.roles import Caller
from app.policy.visit_results import LoggedVisit
from app.services.audit.identification import IDENTIFIED
from app.services.audit.oversight import record_view
from app.services.audit.visits import REPORT_DAYS
from app.services.doors.building_limits import only_building
from app.services.storage.store import Store

# Added to everyone's attempts for the ranking, so that 1 of 1 does not come before 19 of 20.
_BENEFIT_OF_DOUBT = 2


class Stopped(BaseModel):
    employee_id: str
    employee_name: str
    email: str | None
    attempts: int
    rate: float = Field(description="The share of their attempts that were stopped.")
    not_recognised: int = Field(description="Their face failed, or needed a badge or PIN to pass.")
    other: int = Field(description="Denials by the rules, or for a PIN.")
    door_id: str = Field(description="With `cause`, the pair that stopped them most often.")
    door_name: str
    cause: str
    explanation: str


def most_stopped(store: Store, caller: Caller, building: str | None, limit: int) -> list[Stopped]:
    with only_building(store, building):
        found = sorted(_stopped(store), key=_rank)[:limit]
    if found:
        record_view(store, caller, "stopped_list_viewed", building=building)
    return found


def _stopped(store: Store) -> list[Stopped]:
    """Only attempts that are known to be theirs: not those of strangers who resembled them."""
    is_recent = Event.time >= store.now() - timedelta(REPORT_DAYS)
    theirs = (
        is_recent,
        Event.kind == "decision",
        Event.reason != outcomes.LOCKDOWN.reason,
        IDENTIFIED,
    )
    had_trouble = or_(
        Event.reason != outcomes.MATCHED.reason,
        Event.details[("visit", "challenge")].as_string().is_not(None),
        Event.details["proof"].as_string().in_(["badge", "pin"]),
    )
    columns = Event.employee_uid, Event.door_id, Event.decision, Event.reason, Event.details
    staff = select(Employee.uid, Employee.id, Employee.name, Employee.email)
    # concat() makes SQLite use the index of times, and not read the whole log.
    counts = select(person := Event.employee_uid.concat(""), func.count()).group_by(person)
    stops = defaultdict[str, list[tuple[str, LoggedVisit]]](list)
    with store.database.reading() as db:
        for row in db.execute(select(*columns).where(had_trouble, *theirs)):
            visit = LoggedVisit(row.decision, row.reason, row.details)
            if visit.cause and visit.reason not in ("badge_required", "pin_required"):
                stops[row.employee_uid].append((row.door_id, visit))
        totals = dict(db.execute(counts.where(*theirs)).all())
        people = db.execute(staff.where(~Employee.is_visitor, ~Employee.suspended)).all()
        doors = dict(db.execute(select(Door.id, Door.name)).all())
    found = []
    for uid, id, name, email in people:
        if not (own := stops[uid]):
            continue
        attempts = totals.get(uid, len(own))
        door_id, cause = Counter((door, str(one.cause)) for door, one in own).most_common(1)[0][0]
        by_face = sum(visit.face_failed for _, visit in own)
        found.append(
            Stopped(
                employee_id=id,
                employee_name=name,
                email=email,
                attempts=attempts,
                rate=len(own) / attempts,
                not_recognised=by_face,
                other=len(own) - by_face,
                door_id=door_id,
                door_name=doors.get(door_id, f"{door_id} (deleted)"),
                cause=cause,
                explanation=explain(cause),
            )
        )
    return found


def _rank(one: Stopped) -> tuple[float, str]:
    return -one.rate * one.attempts / (one.attempts + _BENEFIT_OF_DOUBT), one.employee_id
