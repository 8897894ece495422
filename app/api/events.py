"""/v1/events"""

from datetime import datetime
from typing import Annotated, Literal, Self

from fastapi import APIRouter, Query
from pydantic import BaseModel, Field

from app.api.access import Person
from app.api.callers import Admin, TheSite
from app.api.fields import Id, Input, Listing, Time
from app.policy.outcomes import Decision
from app.services import audit

router = APIRouter(prefix="/v1/events", tags=["Events"])


class EventQuery(Input):
    kind: Literal["decision", "change", "all"] = "decision"
    door_id: Id | None = None
    employee_id: Id | None = None
    decision: Decision | None = None
    reason: Id | None = None
    since: Time | None = None
    until: Time | None = None
    cursor: str | None = Field(None, max_length=1000)
    limit: int = Field(100, ge=1, le=1000)


class EventOut(BaseModel):
    id: str
    time: datetime
    kind: Literal["decision", "change"]
    actor: str = Field(description="The id of the key that asked.")
    door_id: str | None
    decision: Decision | None
    reason: str
    employee: Person | None = Field(description="The closest match, whatever the decision.")
    probability: float | None
    score: float | None
    threshold: float | None
    liveness: float | None
    model_id: str | None
    challenge_id: str | None

    @classmethod
    def of(cls, entry: audit.Entry) -> Self:
        stored = {name: getattr(entry.event, name, None) for name in cls.model_fields}
        return cls.model_validate(stored | {"employee": entry.employee}, from_attributes=True)


@router.get("")
def list_events(
    site: TheSite, _: Admin, query: Annotated[EventQuery, Query()]
) -> Listing[EventOut]:
    """The audit log, newest first."""
    wanted = audit.EventFilter(**query.model_dump(exclude={"cursor", "limit"}))
    page = audit.list_events(site, wanted, query.cursor, query.limit)
    return Listing(items=[EventOut.of(entry) for entry in page.items], next=page.next)
