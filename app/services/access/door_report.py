"""How a door's real visits went: by result, by cause and by hour."""

from collections import Counter
from datetime import datetime
from zoneinfo import ZoneInfo

from pydantic import BaseModel, Field
from sqlalchemy import select
from sqlalchemy.orm import Session

from app.db.tables.audit import Event
from app.policy.explanations import explain
from app.policy.visit_results import LoggedVisit, Result
from app.services.audit.visits import REPORT_DAYS, latest_visits
from app.services.doors.camera_warnings import camera_warnings
from app.services.doors.doors import find_door
from app.services.storage.store import Store

MOST_VISITS = 20_000
_MEASURED_VISITS = 500
_STRICTNESS = ("mode", "false_accept_rate", "liveness")


class Cause(BaseModel):
    cause: str
    explanation: str
    by_badge: int
    not_granted: int


class DoorReport(BaseModel):
    door_id: str
    days: int
    visits: int = Field(description="At most the latest 20,000.")
    results: dict[Result, int]
    causes: list[Cause] = Field(description="The most frequent first.")
    by_hour: list[dict[Result, int]] = Field(description="From 0 to 23, on the door's clock.")
    camera: dict[str, str] = Field(description="Advice, by the code of each problem.")


def door_report(store: Store, door_id: str, days: int = REPORT_DAYS) -> DoorReport:
    with store.database.reading() as db:
        zone = ZoneInfo(find_door(db, door_id).time_zone)
        visits = latest_visits(db, door_id, store.now(), MOST_VISITS, days=days)
        camera = camera_warnings(db, door_id, store.now())
    by_hour = [dict.fromkeys(Result, 0) for _ in range(24)]
    for at, visit in visits:
        by_hour[at.astimezone(zone).hour][visit.result] += 1
    return DoorReport(
        door_id=door_id,
        days=days,
        visits=len(visits),
        results={result: sum(hour[result] for hour in by_hour) for result in Result},
        causes=_causes([visit for _, visit in visits]),
        by_hour=by_hour,
        camera=camera,
    )


def _causes(visits: list[LoggedVisit]) -> list[Cause]:
    totals = Counter(visit.cause for visit in visits if visit.cause)
    refused = Counter(visit.cause for visit in visits if visit.result is Result.NOT_GRANTED)
    return [
        Cause(
            cause=cause,
            explanation=explain(cause),
            by_badge=total - refused[cause],
            not_granted=refused[cause],
        )
        for cause, total in totals.most_common()
    ]


def face_failures(db: Session, door_id: str, now: datetime) -> tuple[int, int]:
    """How many of the latest staff visits the face check stopped, and how many there were."""
    visits = latest_visits(db, door_id, now, _MEASURED_VISITS, after=_last_retuned(db, door_id))
    of_staff = [visit for _, visit in visits if visit.tests_the_face]
    return sum(visit.face_failed for visit in of_staff), len(of_staff)


def _last_retuned(db: Session, door_id: str) -> int:
    """The number of the last event that made the door more or less strict, or 0."""
    changes = select(Event.number, Event.door_id, Event.details).filter_by(reason="door_changed")
    numbers = (
        number
        for number, door, details in db.execute(changes)
        if door == door_id
        and any(details.get("to", {}).get(n) != details.get("was", {}).get(n) for n in _STRICTNESS)
    )
    return max(numbers, default=0)
