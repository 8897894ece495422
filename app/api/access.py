"""Asking at a door."""

from dataclasses import asdict
from typing import Annotated, Self

from fastapi import APIRouter, Header, Query, Request, Response
from fastapi.concurrency import run_in_threadpool
from pydantic import BaseModel, Field

from app.api.callers import ThisDoor
from app.policy.outcomes import Decision
from app.policy.visits.state import VisitState
from app.services.access import decisions
from app.services.audit.events import Person
from app.services.core.fields import Input, parse_fields
from app.web import attempts
from app.web.bodies import Json, Route, documented
from app.web.dependencies import TheEngine
from app.web.queues import DoorQueued
from ml.matching.uncertainty import Belief, Uncertainty

router = APIRouter(prefix="/v1", tags=["Access"], route_class=Route)
_IdempotencyKey = Annotated[
    str | None, Header(max_length=255, description="Repeat a request safely for 10 seconds.")
]
_Strict = Annotated[bool, Query(description="Answer 403 to anything but a grant.")]


_EXAMPLE = {
    "decision": "grant",
    "reason": "matched",
    "event_id": "6f1c0c0e5a7b4d0c9d3f2b8e41a7c655",
    "employee": {"id": "e17", "name": "Employee 17", "badge": "40112"},
    "probability": 0.9993,
    "uncertainty": asdict(Uncertainty((0.997, 0.9999), 0.0004, 0.0079, 8)),
}


class Reply(BaseModel, json_schema_extra={"examples": [_EXAMPLE]}):
    decision: Decision
    reason: str
    event_id: str | None = Field(description="Null for a reply that is not logged.")
    employee: Person | None
    probability: float | None
    uncertainty: Uncertainty | None
    visit: VisitState | None = Field(
        None, description="Only in a visit.", exclude_if=lambda state: state is None
    )
    frame_interval: float | None = Field(
        None,
        description="Only in a visit: the seconds from this frame to the next.",
        exclude_if=lambda seconds: seconds is None,
    )

    @classmethod
    def of(cls, answer: decisions.DoorReply) -> Self:
        who = answer.employee
        belief = answer.belief if who else answer.belief and _coarse(answer.belief)
        return cls(
            decision=answer.outcome.decision,
            reason=answer.outcome.reason,
            event_id=answer.event_id,
            employee=Person.model_validate(who) if who else None,
            probability=belief.probability if belief else None,
            uncertainty=belief.uncertainty if belief else None,
            visit=answer.visit,
            frame_interval=answer.frame_interval,
        )


def _coarse(belief: Belief) -> Belief:
    """Round the figures: exact ones would let an attacker tune a photo until it matches."""
    exact = belief.uncertainty
    figures = (belief.probability, *exact.interval, exact.epistemic, exact.aleatoric)
    probability, low, high, epistemic, aleatoric = (round(figure, 2) for figure in figures)
    return Belief(probability, Uncertainty((low, high), epistemic, aleatoric, exact.samples))


def _reply(answer: decisions.DoorReply, response: Response, strict: bool) -> Reply:
    if strict and answer.outcome.decision is not Decision.GRANT:
        response.status_code = 403
    return Reply.of(answer)


@router.post("/doors/{door_id}/access", openapi_extra=documented(attempts.CONTENT))
async def request_access(
    request: Request,
    response: Response,
    engine: TheEngine,
    caller: ThisDoor,
    _: DoorQueued,
    door_id: str,
    strict: _Strict = False,
    x_badge: Annotated[str | None, Header()] = None,
    x_captured_at: Annotated[str | None, Header()] = None,
    x_visit: Annotated[str | None, Header()] = None,
    x_near: Annotated[str | None, Header()] = None,
    idempotency_key: _IdempotencyKey = None,
) -> Reply:
    """One attempt, of 1 to 5 frames. Anything but a 200 `grant` keeps the door locked."""
    headers = {"badge": x_badge and x_badge.encode("latin-1"), "captured_at": x_captured_at}
    headers |= {"visit": x_visit and x_visit.encode("latin-1"), "near": x_near}
    # A badge in the query must not be ignored, or the face would silently be checked alone.
    sent = {**request.query_params, **{name: value for name, value in headers.items() if value}}
    sent.pop("strict", None)
    outer = parse_fields(sent, attempts.OuterFields)
    attempt = await attempts.read_attempt(request, outer, idempotency_key)
    answer = await run_in_threadpool(decisions.request_access, engine, caller, door_id, attempt)
    return _reply(answer, response, strict)


@router.post("/doors/{door_id}/challenges/{event_id}")
def answer_challenge(
    request: Request,
    response: Response,
    engine: TheEngine,
    caller: ThisDoor,
    door_id: str,
    event_id: str,
    body: Json[attempts.ChallengeAnswer],
    strict: _Strict = False,
    idempotency_key: _IdempotencyKey = None,
) -> Reply:
    """Complete a challenge with a badge or a PIN: once, within 20 seconds."""
    # Refuse unknown parameters: with `strict` misspelt, a relay would take a denial for a grant.
    parse_fields({k: v for k, v in request.query_params.items() if k != "strict"}, Input)
    attempt = body.attempt(event_id, idempotency_key)
    answer = decisions.request_access(engine, caller, door_id, attempt)
    return _reply(answer, response, strict)
