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
    theirs = (
        select()
        .select_from(Event)
        .join(Employee, Employee.uid == Event.employee_uid)
        .where(Event.time >= store.now() - timedelta(REPORT_DAYS), Event.kind == "decision")
        .where(~Employee.is_visitor, ~Employee.suspended, IDENTIFIED)
        .where(Event.reason != outcomes.LOCKDOWN.reason)
    )
    had_trouble = or_(
        Event.reason != outcomes.MATCHED.reason,
        Event.details[("visit", "challenge")].as_string().is_not(None),
        Event.details["proof"].as_string().in_(["badge", "pin"]),
    )
    columns = Employee.id, Event.door_id, Event.decision, Event.reason, Event.details
    people = Employee.id, Employee.name, Employee.email
    stops = defaultdict[str, list[tuple[str, LoggedVisit]]](list)
    with store.database.reading() as db:
        for id, door_id, *logged in db.execute(theirs.add_columns(*columns).where(had_trouble)):
            visit = LoggedVisit(*logged)
            if visit.cause and visit.reason not in ("badge_required", "pin_required"):
                stops[id].append((door_id, visit))
        totals = db.execute(theirs.add_columns(*people, func.count()).group_by(*people)).all()
        doors = dict(db.execute(select(Door.id, Door.name)).all())
    found = []
    for id, name, email, attempts in totals:
        if not (own := stops[id]):
            continue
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
