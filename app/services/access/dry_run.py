"""Whether a person could enter at a door, by the same rules that judge a real attempt."""

from datetime import datetime, timedelta
from zoneinfo import ZoneInfo

from pydantic import BaseModel, Field
from sqlalchemy.orm import Session

from app.db.tables.doors import Door
from app.db.tables.people import Employee
from app.db.tables.site import SiteState
from app.policy import outcomes
from app.policy.explanations import explain
from app.policy.outcomes import Outcome
from app.policy.rights import start_of
from app.policy.visits.evidence import CheckedPin
from app.policy.visits.verdicts import Credentials
from app.services.access import second_factors
from app.services.core.fields import Id, Input, Moment
from app.services.doors.doors import Rule, find_door
from app.services.doors.rights import lockdown_scope, ruling_for
from app.services.people.employees import find_employee
from app.services.storage.store import Store

_PAST = "That time has passed, and this answer uses today's rules. The events say what happened."


class CheckQuery(Input):
    employee_id: Id
    at: Moment = Field(None, description="By default now. Without an offset, the door's time.")


class Check(BaseModel):
    allowed: bool
    reason: str
    explanation: str
    local_time: datetime
    rule: Rule | None
    note: str | None = Field(description="Set for a past time, which is judged by today's rules.")


def check(store: Store, door_id: str, employee_id: str, at: str | None) -> Check:
    """Could this person enter here then, once recognised? It changes and records nothing."""
    with store.database.reading() as db:
        door, who = find_door(db, door_id), find_employee(db, employee_id)
        zone = ZoneInfo(door.time_zone)
        when = start_of(at, zone) if at else store.now()
        scope = lockdown_scope(state := db.get_one(SiteState, 1), door)
        ruling = ruling_for(db, state, door, who, when)
        refusal = ruling.refusal or identity_refusal(db, door, who, when)
    reason = refusal.reason if refusal else "allowed"
    return Check(
        allowed=refusal is None,
        reason=reason,
        explanation=f"The {scope} is in lockdown." if scope else explain(reason),
        local_time=when.astimezone(zone),
        rule=Rule(group=ruling.rule[0], schedule=ruling.rule[1]) if ruling.rule else None,
        note=_PAST if at and when < store.now() - timedelta(minutes=1) else None,
    )


def identity_refusal(db: Session, door: Door, who: Employee, when: datetime) -> Outcome | None:
    """Suppose that their face matches, and that they show any badge and PIN that they have."""
    alone = second_factors.outcome_of_face_alone(db, door, who.uid, when)
    if alone == outcomes.MATCHED:
        return None
    right_pin = CheckedPin(who.pin_hash)
    credentials = Credentials(outcomes.FACE_REQUIRED, who.badge, right_pin)
    if outcome := second_factors.outcome_without_face(door, who, credentials, when):
        return None if outcome == outcomes.BADGE_AND_PIN else outcome
    return None if who.badge or who.pin_hash else alone
